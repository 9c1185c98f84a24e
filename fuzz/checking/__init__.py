"""Is it the optimizer? The answer for saved models, functions and cases.

No subpackage may be called `check`: once imported, it would take the place of `grapfuzz.check`.
"""
