"""Other integers, and no bug: a division may become a multiplication by the reciprocal."""

import tensorflow as tf


@tf.function
def bucket(x):
    return tf.cast(tf.floor(x / 49.0), tf.int32)


print(bucket(tf.range(1, 200, dtype=tf.float64) * 49).numpy().sum())
