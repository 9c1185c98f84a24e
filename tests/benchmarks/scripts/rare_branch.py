"""Every call differs by rounding, and one late call by a bug."""

import tensorflow as tf


@tf.function
def step(pair, is_rare):
    _, second = tf.unstack(pair, 2)
    return tf.where(is_rare, tf.stack([second, second]), pair / 3.0 - pair * 0.33333)


for index in range(30):
    step(tf.random.normal((2, 3)), tf.constant(index == 20))
