"""Hazards: the circumstances that a rewrite may forget to check. Each is written once, for all patterns."""

from grapfuzz.generators.hazards.edits import HAZARDS, apply
from grapfuzz.generators.hazards.places import PLACES
from grapfuzz.generators.hazards.presence import NAMES, present

__all__ = ["HAZARDS", "NAMES", "PLACES", "apply", "present"]
