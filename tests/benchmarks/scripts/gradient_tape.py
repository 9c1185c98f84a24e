"""A training loop of its own, which prints nothing that is wrong."""

import tensorflow as tf

weights = tf.Variable(tf.random.normal((3, 3)))


@tf.function
def loss_of(pair):
    _, second = tf.unstack(pair @ weights, 2)
    return tf.reduce_sum(tf.tanh(tf.stack([second, second])))


for _ in range(5):
    with tf.GradientTape() as tape:
        loss = loss_of(tf.random.normal((2, 3)))
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
print("done")
