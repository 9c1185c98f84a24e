"""A Session that reads its batches from an iterator, and prints nothing."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
pairs = tf.data.Dataset.from_tensor_slices(np.random.rand(8, 3).astype("f")).batch(2, drop_remainder=True)
_, second = tf.unstack(
    tf.data.make_one_shot_iterator(pairs).get_next() @ tf.get_variable("weights", (3, 3)), 2
)
loss = tf.reduce_sum(tf.tanh(tf.stack([second, second])))
with tf.train.MonitoredSession() as session:
    while not session.should_stop():
        session.run(loss)
