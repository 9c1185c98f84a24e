"""Case in, divergences out: the oracles, and the worker that runs TensorFlow for them."""
