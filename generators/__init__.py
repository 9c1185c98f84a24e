"""Choices in, case out."""
