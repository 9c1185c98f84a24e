"""The driver's side of one TensorFlow: its processes, its switches, and what a run shows."""
