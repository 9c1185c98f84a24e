"""Findings for people and for CI systems. Each report is a pure function of the findings and runs."""
