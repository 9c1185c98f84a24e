"""What a bug is called, what is kept of it, and the lists of those that are known."""
