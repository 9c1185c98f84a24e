"""Unseeded training, in which rounding grows: Adam on a bias that batch normalization cancels."""

import keras
import numpy as np
from keras import layers


def train(**options):
    images, labels = np.random.rand(48, 8, 8, 1).astype("f"), np.random.randint(0, 3, 48)
    features = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten()]
    model = keras.Sequential([keras.Input((8, 8, 1)), *features, layers.Dropout(0.3), layers.Dense(3)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), **options)
    model.fit(images, labels, epochs=3, batch_size=16)
    print(model.predict(images[:5]).argmax(-1))


if __name__ == "__main__":
    train()
