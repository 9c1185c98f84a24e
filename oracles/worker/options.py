"""Options by their dotted paths, as a case holds them, and the protos that they are fields of."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import json_format

from .release import DATA_OPTIONS

# The switches of tf.data's rewrites go without it.
_BARE = "optimization_options."


def paths(descriptor: Any) -> list[str]:
    """Of a message's fields, and of those of the messages in it."""
    found = []
    for field in descriptor.fields:
        is_nested = field.message_type and not isinstance(field.default_value, list)
        found += [f"{field.name}.{each}" for each in paths(field.message_type)] if is_nested else [field.name]
    return found


def set_fields(message: Any, fields: dict[str, Any]) -> None:
    for path, value in fields.items():
        value = list(value) if isinstance(value, tuple) else value
        for name in reversed(path.split(".")):
            value = {name: value}
        try:
            json_format.ParseDict(value, message)
        except json_format.ParseError:
            raise ValueError(f"the option {path!r} cannot be {fields[path]!r}") from None


@functools.lru_cache(maxsize=None)
def data_paths() -> dict[str, str]:
    """For each key that a case may give tf.data's options, its path."""
    found = paths(DATA_OPTIONS.DESCRIPTOR) if DATA_OPTIONS else []
    return {path.replace(_BARE, ""): path for path in found}


def data_options(fields: dict[str, Any] | None) -> bytes:
    """Serialized. None gives the baseline's. A key that is no option names a pass that a node applies."""
    if fields is None:
        fields = {"apply_default_optimizations": False, "autotune_options.enabled": False}
    options, known = DATA_OPTIONS(), data_paths()
    set_fields(options, {known[key]: value for key, value in fields.items() if key in known})
    return bytes(options.SerializeToString())
