"""A user's model as the graph of a case."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format

from .decode import Decoder, Unreadable, imported
from .schedule import REFUSALS


def load(data: bytes, is_text: bool) -> dict[str, Any]:
    """A GraphDef as {"graph": ...} with no results yet, or {"unreadable": cause}."""
    proto = tf.compat.v1.GraphDef()
    try:
        if is_text:
            text_format.Parse(data.decode("utf-8-sig"), proto)
        else:
            proto.ParseFromString(data)
        return {"graph": Decoder(proto.library).graph(imported(proto), [])}
    except (*REFUSALS, Unreadable, text_format.ParseError, message.DecodeError) as error:
        return {"unreadable": str(getattr(error, "message", error))}
