"""A differential fuzzer for Grappler and XLA, TensorFlow's graph optimizers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grapfuzz.api import (
        BadInput,
        Case,
        Fault,
        Finding,
        Inconclusive,
        Kind,
        assert_equivalent,
        cases,
        check,
        options,
    )

__all__ = [
    "BadInput",
    "Case",
    "Fault",
    "Finding",
    "Inconclusive",
    "Kind",
    "assert_equivalent",
    "cases",
    "check",
    "options",
]


def __getattr__(name: str) -> Any:
    """pytest imports this package for its plugin in every run, so the API loads only when it is used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("grapfuzz.api"), name)
