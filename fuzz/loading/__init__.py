"""Saved models, graphs, functions and feeds, read from files and turned into cases."""
