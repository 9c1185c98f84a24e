"""What follows from a case without running it."""
