"""On which builds of TensorFlow a finding shows."""
