"""A user's model as a case."""
