"""A case as a test in C++, for the file that tests the guilty pass."""
