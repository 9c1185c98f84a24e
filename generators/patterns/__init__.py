"""What each rewrite matches: a module or a folder for each of Grappler's passes, and a folder for XLA."""

import importlib
import pkgutil

from grapfuzz.generators.pattern import Pattern

_ALL: tuple[Pattern, ...] = tuple(
    each
    for module in pkgutil.walk_packages(__path__, f"{__name__}.")
    for each in vars(importlib.import_module(module.name)).values()
    if isinstance(each, Pattern)
)
PATTERNS = tuple(each for each in _ALL if not each.xla)
XLA_PATTERNS = tuple(each for each in _ALL if each.xla)
