"""A user's own model: loading it as cases, the verdict on it, and cutting it up for the corpus."""
