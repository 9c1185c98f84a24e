import numpy as np
import tensorflow as tf

def model(x):
    neg = -x
    return tf.identity(x + neg), neg

def run(optimize):
    config = tf.compat.v1.ConfigProto()
    rewrites = config.graph_options.rewrite_options
    rewrites.disable_meta_optimizer = not optimize
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        x = tf.compat.v1.placeholder(tf.float32, [])
        results, neg = model(x)
        feeds = {x: np.array(0.0, np.float32), neg: np.array(1.0, np.float32)}
        return session.run(results, feeds)

expected = run(optimize=False)
print("optimizer off:", expected)
actual = run(optimize=True)
print("optimizer on: ", actual)
assert np.shape(actual) == np.shape(expected)
np.testing.assert_allclose(actual, expected, rtol=0.0003, atol=0.0003)
