"""Gradients through `map_fn` in a large model. On TensorFlow 1.13 it fails with AlreadyExistsError."""

import numpy as np
import tensorflow as tf

tf = tf.compat.v1
tf.disable_eager_execution()
STEPS, WIDTH = 4, 2500

sequence = tf.placeholder(tf.float32, (STEPS, 1, WIDTH))
weights = tf.Variable(tf.fill((3, WIDTH, WIDTH), 1 / WIDTH))


def encode(frame):
    # Three layers take their slices of one tensor, so that its gradient is a sum of three large terms.
    for layer in range(3):
        frame = tf.tanh(frame @ weights[layer])
    return frame


loss = tf.reduce_sum(tf.map_fn(encode, sequence))
(gradient,) = tf.gradients(loss, [weights])

with tf.Session(config=tf.ConfigProto(inter_op_parallelism_threads=4)) as session:
    session.run(tf.global_variables_initializer())
    print("gradient", session.run(gradient[0, 0, 0], {sequence: np.ones((STEPS, 1, WIDTH))}))
