"""A differential fuzzer for Grappler, TensorFlow's graph optimizer."""
