"""GraphDefs on disk, with a few ordinary layers around what a test is about."""

import numpy as np
import tensorflow as tf

FEEDS = ("--feeds", "feeds.npz")


def write(middle, name="graph.pb", layers=6):
    with tf.Graph().as_default() as graph:
        x = tf.ensure_shape(tf.compat.v1.placeholder(tf.float32, [4, 3], name="secret_input"), [4, 3])
        for _ in range(layers):
            x = tf.tanh(x * 1.37 + 0.41)
        x = middle(x)
        for _ in range(layers):
            x = tf.sin(x - 0.73)
        tf.identity(x, name="secret_output")
    tf.io.write_graph(graph, ".", name, as_text=name.endswith("txt"))
    np.savez("feeds.npz", secret_input=np.linspace(0.11, 0.97, 12, dtype=np.float32).reshape(4, 3))
    return name


def opaque(x, value):
    """The value, in a way that no shape inference sees through."""
    return tf.where(tf.reduce_max(x) < 100, value, np.zeros_like(value))


def bad_lookup(x, row=9):
    return tf.gather(x, opaque(x, np.int32([0, row])), name="secret_lookup")


def aborted(x):
    with tf.control_dependencies([x]):
        stop = tf.raw_ops.Abort(error_msg="secret words")
    with tf.control_dependencies([stop]):
        return tf.identity(x)


def fused_wrongly(x):
    """With oneDNN, the product and the bias become one kernel, which throws for an empty operand."""
    return tf.nn.bias_add(tf.matmul(x[:, :0], tf.transpose(x)[:0, :3]), x[0])


def stacked_wrongly(x):
    half = tf.unstack(tf.reshape(x, [2, 6]))[1]
    return tf.stack([half, half])
