"""The TensorFlow under test."""
