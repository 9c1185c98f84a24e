"""What each of Grappler's rewrites matches: a module for each pass, or a folder for a large one."""

import importlib
import pkgutil

from grapfuzz.generators.pattern import Pattern

PATTERNS: tuple[Pattern, ...] = tuple(
    each
    for module in pkgutil.walk_packages(__path__, f"{__name__}.")
    for each in vars(importlib.import_module(module.name)).values()
    if isinstance(each, Pattern)
)
