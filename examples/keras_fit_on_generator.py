"""Keras `fit` on a generator of unknown length. The second epoch fails with AlreadyExistsError."""

import time

import keras
import numpy as np
import tensorflow as tf

BATCH, LENGTH, WIDTH = 48, 8192, 32


def batches():
    yield np.ones((BATCH, LENGTH, WIDTH), np.float32), np.ones((BATCH, LENGTH, 1), np.float32)
    time.sleep(1)  # Stands in for asking a server, which has no more.


class Encoder(keras.Model):
    def __init__(self):
        super().__init__()
        self.positions = self.add_weight(shape=(1, LENGTH, WIDTH))
        self.first = keras.layers.Dense(WIDTH, activation="tanh")
        self.second = keras.layers.Dense(WIDTH, activation="tanh")
        self.head = keras.layers.Dense(1)

    def call(self, tokens):
        positions = tf.tile(self.positions, (BATCH, 1, 1))
        first = self.first(tokens * positions)
        # A sum of three terms, of which one does not wait for the batch.
        return self.head(tf.add_n([positions, first, self.second(first)]))

    def make_train_function(self, force=False):
        # Read the batch inside the step, as Keras 2 does by itself.
        self.train_function = tf.function(lambda iterator: self.train_step(next(iterator)))
        return self.train_function


signature = tf.TensorSpec((BATCH, LENGTH, WIDTH)), tf.TensorSpec((BATCH, LENGTH, 1))
model = Encoder()
model.compile(optimizer="sgd", loss="mse")
model.fit(
    tf.data.Dataset.from_generator(batches, output_signature=signature), epochs=2, verbose=0, shuffle=False
)
print("trained")
