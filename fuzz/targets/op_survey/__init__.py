"""A survey asks TensorFlow for valid calls of the ops that no generator is written for."""
