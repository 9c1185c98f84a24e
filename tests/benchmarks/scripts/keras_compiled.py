"""The same under XLA, whose dropout drops other units."""

from keras_convolution import train

train(jit_compile=True)
