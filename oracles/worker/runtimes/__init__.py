"""The two ways to run a case, and the playing of its schedule in either."""
