"""Common subgraph elimination sorts the terms of a sum. The callback keeps the graph from being captured."""

import numpy as np
import tensorflow as tf


@tf.function
def total(small, large):
    terms = tf.abs(large, name="a"), tf.negative(large, name="z"), tf.square(small, name="m")
    return tf.add_n(terms) * 2, tf.numpy_function(np.square, [small], tf.float32)


print(total(tf.ones(4), tf.fill([4], 1e20))[0].numpy())
