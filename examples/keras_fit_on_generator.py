"""Keras `fit` on a generator of unknown length. The second epoch fails with AlreadyExistsError."""

import keras
import numpy as np
import tensorflow as tf

BATCH, LENGTH, WIDTH = 64, 8192, 32
rng = np.random.default_rng(0)


def batches():
    for _ in range(2):
        yield rng.random((BATCH, LENGTH, WIDTH), np.float32), rng.random((BATCH, LENGTH, 1), np.float32)


dataset = tf.data.Dataset.from_generator(
    batches, output_signature=(tf.TensorSpec((BATCH, LENGTH, WIDTH)), tf.TensorSpec((BATCH, LENGTH, 1)))
)

# The shared kernel's gradient is a sum of three terms, and the regularizer's needs no batch.
shared = keras.layers.Dense(WIDTH, activation="tanh", kernel_regularizer="l2")
features = keras.Input((LENGTH, WIDTH))
model = keras.Model(features, keras.layers.Dense(1)(shared(shared(features))))
model.compile(optimizer="sgd", loss="mse")
model.fit(dataset, epochs=3, verbose=0, shuffle=False)
print("trained")
