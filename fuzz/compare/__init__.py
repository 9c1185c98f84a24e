"""What two builds of TensorFlow make of the same case, and where they differ."""
