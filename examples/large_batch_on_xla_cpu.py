"""A residual block on XLA_CPU. It runs with a small batch; with a large one a kernel is missing."""

import os
import sys

os.environ["TF_XLA_FLAGS"] = "--tf_xla_enable_xla_devices"

import tensorflow as tf

BATCH = int(sys.argv[1]) if len(sys.argv) > 1 else 2048


@tf.function
def block(x):
    with tf.device("/device:XLA_CPU:0"):
        first = tf.nn.relu(x)
        attention = tf.nn.softmax(first[:, :, None] * first[:, None, :])
        second = tf.reduce_max(attention, axis=1)
        return tf.add_n([first, second, tf.square(second)])


print("mean", block(tf.ones((BATCH, 128))).numpy().mean())
