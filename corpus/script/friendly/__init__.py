"""A case as a person would write it, in TensorFlow's public API."""
