"""What XLA's passes and lowerings match, in the TensorFlow ops that are lowered to it."""
