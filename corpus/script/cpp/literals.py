"""C++ source for values."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from grapfuzz.corpus.case import UNKNOWN, Attr, Shape, Tensor
from grapfuzz.corpus.script.text import identifier

_ENUMS = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}
_TYPES = {"float16": "Eigen::half", "float32": "float", "float64": "double", "string": "tstring"}
_ITEM_TYPES = {
    "type": "DataType",
    "shape": "PartialTensorShape",
    "string": "std::string",
    "tensor": "Tensor",
    "int": "int64_t",
}


def braced(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"


def quoted(text: str | bytes) -> str:
    """Octal escapes end after three digits. A question mark could start a trigraph."""
    data = text if isinstance(text, bytes) else text.encode(errors="backslashreplace")
    plain = range(ord(" "), ord("~") + 1)
    return '"{}"'.format("".join(chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in data))


def strings(items: Iterable[str]) -> str:
    return braced(map(quoted, items))


def raw(text: str, tag: str) -> list[str]:
    """A raw string literal, which nothing in the text can end."""
    while f'){tag}"' in text:
        tag += "x"
    return [f'R"{tag}(', *(f"  {line}" for line in text.splitlines()), f'){tag}"']


def shape(sizes: Shape | None) -> str:
    if sizes is None:
        return "PartialTensorShape()"
    return f"{'Partial' * (UNKNOWN in sizes)}TensorShape({braced(str(int(each)) for each in sizes)})"


def tensor(value: Tensor) -> str:
    name = _TYPES.get(value.dtype, identifier(value.dtype) + "_t" * ("int" in value.dtype))
    items = [_element(each, name) for each in value.array().flat]
    if value.shape == ():
        return f"test::AsScalar<{name}>({items[0]})"
    return f"test::AsTensor<{name}>({braced(items)}, {shape(value.shape)})"


def attribute(kind: str, value: Attr) -> str:
    given: Any = value
    if kind.startswith("list("):
        item = kind[5:-1]
        return f"std::vector<{_ITEM_TYPES.get(item, item)}>{braced(attribute(item, each) for each in given)}"
    match kind:
        case "type":
            return f"DT_{_ENUMS.get(given, identifier(given).upper())}"
        case "shape":
            return shape(given)
        case "tensor":
            return tensor(given)
        case "float":
            return _real(np.float32(given))
        case "string":
            return quoted(given)
        case "bool":
            return str(bool(given)).lower()
    return str(int(given))


def _element(value: Any, name: str) -> str:
    if isinstance(value, bytes):
        return quoted(value)
    if isinstance(value, np.complexfloating):
        return f"{name}({_real(value.real)}, {_real(value.imag)})"
    if value.dtype.kind in "biu":
        # 2**63 is no signed literal, so neither is its negative.
        return "INT64_MIN" if value.item() == -(2**63) else str(value).lower() + "u" * (value.item() >= 2**63)
    return _real(value) if name in ("float", "double") else f"{name}({_real(np.float32(value))})"


def _real(value: Any) -> str:
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return repr(float(str(value))) + ("f" if value.dtype == np.float32 else "")
