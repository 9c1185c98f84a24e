"""A case, its file, its validation, and the edits on it."""
