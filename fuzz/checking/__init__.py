"""Is it the optimizer? The verdict on one case of a user's, which `check`, `reduce` and `diagnose` share.

No subpackage may be called `check`: once imported, it would take the place of `grapfuzz.check`.
"""
