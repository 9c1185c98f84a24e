"""Python source for values, and for the blocks that hold it."""

import base64
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from grapfuzz.corpus.case import UNKNOWN, Attr, Shape, Tensor
from grapfuzz.corpus.errors import BadInput

_INFERRED_DTYPES = ("float32", "int32", "bool", "string")
_NOT_IN_NUMPY = {"bfloat16": "tf.bfloat16.as_numpy_dtype", "string": "object", "bool": "bool"}


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [head, *(f"    {line}" if line else line for line in lines)]


def listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def mapping(items: Mapping[str, object]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in items.items()) + "}"


def identifier(name: str) -> str:
    """A case file is a user's text, and must not become code."""
    if not name.isidentifier():
        raise BadInput(f"{name!r} is no name of a type or an option")
    return name


def quoted(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)


def device(name: str) -> str:
    return f"tf.device({quoted('/device:' + name)})"


def shape(sizes: Shape | None) -> str:
    return (
        "None" if sizes is None else listed("None" if size == UNKNOWN else str(int(size)) for size in sizes)
    )


def elements(tensor: Tensor) -> str:
    """Nested lists, or the one element that fills the tensor."""
    array = tensor.array()
    return _nested(array.flat[0] if _is_fill(tensor) else array)


def is_plain(tensor: Tensor) -> bool:
    """Whether `elements` alone gives the tensor's shape and values."""
    return tensor.size > 0 and not isinstance(tensor.values, bytes) and not _is_fill(tensor)


def numpy_array(tensor: Tensor) -> str:
    dtype = _NOT_IN_NUMPY.get(tensor.dtype, f"np.{tensor.dtype}")
    if tensor.size == 0:
        return f"np.zeros({shape(tensor.shape)}, {dtype})"
    if isinstance(tensor.values, bytes):
        data = quoted(base64.b64encode(tensor.values).decode())
        return f"np.frombuffer(base64.b64decode({data}), {dtype}).reshape({shape(tensor.shape)})"
    if _is_fill(tensor):
        return f"np.full({shape(tensor.shape)}, {elements(tensor)}, {dtype})"
    return f"np.array({elements(tensor)}, {dtype})"


def constant(tensor: Tensor) -> str:
    if tensor.size == 0:
        return f"tf.constant([], tf.{tensor.dtype}, shape={shape(tensor.shape)})"
    if isinstance(tensor.values, bytes):
        return f"tf.constant({numpy_array(tensor)})"
    dtype = "" if tensor.dtype in _INFERRED_DTYPES else f", tf.{tensor.dtype}"
    filled = f", shape={shape(tensor.shape)}" if _is_fill(tensor) else ""
    return f"tf.constant({elements(tensor)}{dtype}{filled})"


def attribute(kind: str, value: Attr) -> str:
    """An attribute of the OpDef's type `kind`, as the op's Python wrapper takes it."""
    given: Any = value
    if kind.startswith("list("):
        return listed(attribute(kind[5:-1], item) for item in given)
    match kind:
        case "type":
            return f"tf.{identifier(given)}"
        case "shape":
            return shape(given)
        case "tensor":
            return f"tf.make_tensor_proto({numpy_array(given)})"
        case "float":
            return _real(np.float32(given))
        case "string":
            return quoted(given) if given.isascii() else repr(given.encode("latin-1"))
        case "bool":
            return str(bool(given))
    return str(int(given))


def _is_fill(tensor: Tensor) -> bool:
    return tensor.size > 1 and len(tensor.values) == 1


def _nested(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return listed(map(_nested, value)) if value.ndim else _nested(value[()])
    if isinstance(value, bytes):
        return attribute("string", value.decode("latin-1"))
    if isinstance(value, np.complexfloating):
        return f"complex({_real(value.real)}, {_real(value.imag)})"
    return repr(value.item()) if value.dtype.kind in "biu" else _real(value)


def _real(value: Any) -> str:
    """The fewest digits that give the same number in its own precision."""
    if math.isnan(value):
        return "np.nan"
    if math.isinf(value):
        return "np.inf" if value > 0 else "-np.inf"
    return repr(float(str(value if isinstance(value, np.floating) else np.float32(value))))
