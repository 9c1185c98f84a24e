"""A program that XLA gets wrong, and its input."""

import numpy as np
import tensorflow as tf

TABLE = np.arange(128, dtype=np.int32).reshape(8, 16)


def rows_moved_down(x):
    """openxla/xla#49176: XLA reads rows that it has already overwritten."""
    tripled = x * 3
    moved = tf.raw_ops.TensorStridedSliceUpdate(
        input=tripled, begin=[1], end=[8], strides=[1], value=tripled[:-1]
    )
    return tf.reshape(moved, [1, 8, 16])
