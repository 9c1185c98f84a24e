import os
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
import numpy as np
import tensorflow as tf

def model(x, y, z):
    _, part = tf.split(z, 2, 0)
    return part + tf.matmul(x * 2.0, y)

x = tf.constant(1.0, shape=[2, 1, 2, 2])
y = tf.constant(0.0, shape=[1, 2, 1])
z = tf.constant([[[[1.0], [2.0]]], [[[3.0], [4.0]]]])
expected = model(x, y, z)
print("eager:      ", expected.numpy().tolist())
actual = tf.function(model)(x, y, z)
print("tf.function:", actual.numpy().tolist())
assert np.shape(actual) == np.shape(expected)
np.testing.assert_allclose(actual, expected, rtol=0.0003, atol=0.0003)
