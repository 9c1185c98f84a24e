"""A small network trains well, and runs out of memory when it is evaluated on all of its data at once."""

import os

# Stands in for a device with 512 MiB.
os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
os.environ["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = "512"

import tensorflow as tf

tf.random.set_seed(0)
images, labels = tf.random.normal((10_000, 16)), tf.random.normal((10_000, 1))
first = tf.Variable(tf.random.normal((16, 23_000), stddev=0.01))
second = tf.Variable(tf.random.normal((23_000, 1), stddev=0.01))


@tf.function
def loss(x, y):
    hidden = tf.nn.relu(tf.matmul(x, first, name="hidden"))
    return tf.reduce_mean(tf.square(hidden @ second - y))


for start in range(0, 150, 50):
    with tf.GradientTape() as tape:
        value = loss(images[start : start + 50], labels[start : start + 50])
    for variable, gradient in zip((first, second), tape.gradient(value, (first, second)), strict=True):
        variable.assign_sub(0.001 * gradient)

print("evaluation loss", loss(images, labels).numpy())
