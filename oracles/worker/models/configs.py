"""A user's ConfigProto."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from ..protos.decode import Unreadable
from .saved_graphs import parsed


def read(path: str) -> dict[str, Any]:
    """{"fields": the value of each that is set, by its dotted path}, or {"unreadable": cause}."""
    try:
        with open(path, "rb") as file:
            return {"fields": dict(_fields(parsed(file.read(), tf.compat.v1.ConfigProto()), ""))}
    except Unreadable as error:
        return {"unreadable": f"it is not a ConfigProto: {error}"}
    except OSError as error:
        return {"unreadable": error.strerror}


def _fields(message: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """What a case's settings could not hold, such as a list of messages, has the value None."""
    for field, value in message.ListFields():
        path = prefix + field.name
        if hasattr(value, "ListFields"):
            yield from _fields(value, f"{path}.")
        elif isinstance(value, (bool, int, str)):
            known = field.enum_type.values_by_number if field.enum_type else {}
            yield path, known[value].name if value in known else value
        else:
            yield path, tuple(value) if field.type == field.TYPE_STRING else None
