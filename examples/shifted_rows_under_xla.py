"""A history buffer moves down by one row. Under auto-clustering, all rows come out as the first."""

import os

os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1"

import tensorflow as tf


@tf.function
def aged(history):
    history = history * 0.5
    moved = tf.raw_ops.TensorStridedSliceUpdate(
        input=history, begin=[1], end=[8], strides=[1], value=history[:-1]
    )
    return tf.reshape(moved, [1, 8, 16])


print("first column", aged(tf.reshape(tf.range(128.0), (8, 16)))[0, :, 0].numpy())
