"""Tensors, shapes and attributes, between plain data and TensorFlow's protos."""

from __future__ import annotations

import functools
import itertools
import math
import mmap
from typing import Any, Callable

import numpy as np
import tensorflow as tf
from google.protobuf.internal.decoder import _DecodeVarint

_LIST_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s"}


@functools.lru_cache(maxsize=None)
def enum(dtype: str) -> int:
    return int(tf.as_dtype(dtype).as_datatype_enum)


@functools.lru_cache(maxsize=None)
def dtype_name(number: int) -> str:
    try:
        return str(tf.as_dtype(number).base_dtype.name)
    except TypeError:  # The C++ registries know a few dtypes that Python does not.
        return "unknown"


@functools.lru_cache(maxsize=None)
def _numpy_type(dtype: str) -> Any:
    return tf.as_dtype(dtype).as_numpy_dtype


@functools.lru_cache(maxsize=None)
def _name_of(numpy_type: Any) -> str:
    return str(tf.as_dtype(numpy_type).name)


def array(tensor: dict[str, Any]) -> Any:
    dtype, values = tensor["dtype"], _stored(tensor)
    numpy_type = _numpy_type(dtype)
    if isinstance(values, bytes):
        return np.frombuffer(values, numpy_type).reshape(tensor["shape"]).copy()
    parse: Any = _latin1 if dtype == "string" else complex if dtype.startswith("complex") else float
    flat = np.array([parse(each) if isinstance(each, str) else each for each in values], numpy_type)
    # `np.full` would take a string for one of a fixed width, and drop the zeros at its end.
    return (
        np.broadcast_to(flat.reshape(()), tensor["shape"]).copy()
        if len(flat) == 1
        else flat.reshape(tensor["shape"])
    )


def plain(value: Any) -> dict[str, Any]:
    """An array, or anything that numpy takes for one, as a tensor."""
    value = np.asarray(value, object if isinstance(value, bytes) else None)
    if value.dtype.kind in "OS":
        return {"is": "tensor", "dtype": "string", "shape": value.shape, "values": _texts(value.flat)}
    return {
        "is": "tensor",
        "dtype": _name_of(value.dtype),
        "shape": value.shape,
        "values": value.tobytes(),
    }


def set_shape(proto: Any, shape: Any) -> None:
    proto.SetInParent()
    if shape is None:
        proto.unknown_rank = True
    for size in shape or ():
        proto.dim.add(size=size)


def read_shape(proto: Any) -> list[int] | None:
    return None if proto.unknown_rank else [max(dim.size, -1) for dim in proto.dim]


def set_tensor(proto: Any, tensor: dict[str, Any]) -> None:
    dtype, shape, values = tensor["dtype"], tensor["shape"], _stored(tensor)
    if dtype == "string":
        proto.CopyFrom(tf.make_tensor_proto(array(tensor), dtype))
        return
    if not isinstance(values, bytes) and len(values) == 1 and 0 not in shape:
        # As `tf.constant(value, shape=...)` stores it: Grappler reads the two forms by different code.
        proto.CopyFrom(_scalar_proto(dtype, values[0], repr(values[0])))
    else:
        proto.dtype = enum(dtype)
        proto.tensor_content = values if isinstance(values, bytes) else array(tensor).tobytes()
    set_shape(proto.tensor_shape, shape)


@functools.lru_cache(maxsize=4096)
def _scalar_proto(dtype: str, value: Any, spelling: str) -> Any:
    """`spelling` keeps 0.0 and -0.0 apart in the cache."""
    return tf.make_tensor_proto(array({"dtype": dtype, "shape": (), "values": [value]}), dtype)


def read_tensor(proto: Any) -> dict[str, Any]:
    if proto.dtype != enum("string") or not proto.tensor_content:
        return plain(tf.make_ndarray(proto))
    # As C++ writes strings, which Python does not read: all their lengths, and then all their bytes.
    content, shape, start, lengths = proto.tensor_content, read_shape(proto.tensor_shape), 0, []
    for _ in range(int(np.prod(shape or ()))):
        length, start = _DecodeVarint(content, start)
        lengths.append(length)
    ends = list(itertools.accumulate([start, *lengths]))
    texts = _texts(content[begin:end] for begin, end in zip(ends, ends[1:]))
    return {"is": "tensor", "dtype": "string", "shape": shape, "values": texts}


def set_attr(proto: Any, kind: str, value: Any, define: Callable[[Any], str]) -> None:
    """Fill an AttrValue of an OpDef's type `kind`. `define` turns a body into a function's name."""
    if not kind.startswith("list("):
        if kind in _LIST_FIELDS:
            setattr(proto, _LIST_FIELDS[kind], _scalar(kind, value))
        elif kind == "type":
            proto.type = enum(value)
        else:
            _set_message(getattr(proto, kind), kind, value, define)
        return
    kind = kind[5:-1]
    proto.list.Clear()
    proto.list.SetInParent()
    if kind in _LIST_FIELDS:
        getattr(proto.list, _LIST_FIELDS[kind]).extend(_scalar(kind, each) for each in value)
    elif kind == "type":
        proto.list.type.extend(map(enum, value))
    else:
        for each in value:
            _set_message(getattr(proto.list, kind).add(), kind, each, define)


def read_attr(proto: Any, body: Callable[[str], Any]) -> Any:
    """An AttrValue as plain data. `body` turns a function's name into a body."""
    readers: dict[str, Callable[[Any], Any]] = {
        "i": int,
        "b": bool,
        "f": lambda value: value if math.isfinite(value) else repr(value),
        "s": lambda value: value.decode("latin-1"),
        "type": dtype_name,
        "shape": read_shape,
        "tensor": read_tensor,
        "func": lambda value: body(value.name),
    }
    field = proto.WhichOneof("value")
    if field == "list":
        return [read(each) for name, read in readers.items() for each in getattr(proto.list, name)]
    return readers[field](getattr(proto, field)) if field in readers else None


def kind_of(value: Any) -> str:
    """The type of an attribute that the op's definition does not list, such as `_noinline`."""
    if isinstance(value, (list, tuple)):
        is_shapes = any(each is None or isinstance(each, (list, tuple)) for each in value)
        return f"list({'shape' if is_shapes else kind_of(value[0]) if value else 'int'})"
    return {bool: "bool", int: "int", float: "float", str: "string"}[type(value)]


def is_large(tensor: dict[str, Any]) -> bool:
    """A large tensor comes as the place of its bytes: a file descriptor, an offset and a length."""
    return isinstance(tensor["values"], str)


def _stored(tensor: dict[str, Any]) -> Any:
    if not is_large(tensor):
        return tensor["values"]
    file, offset, length = map(int, tensor["values"].split())
    with mmap.mmap(file, 0, access=mmap.ACCESS_READ) as stored:
        return stored[offset : offset + length]


def _scalar(kind: str, value: Any) -> Any:
    return _latin1(value) if kind == "string" else float(value) if kind == "float" else value


def _set_message(proto: Any, kind: str, value: Any, define: Callable[[Any], str]) -> None:
    proto.Clear()
    if kind == "shape":
        set_shape(proto, value)
    elif kind == "tensor":
        set_tensor(proto, value)
    else:
        proto.name = define(value)


def _latin1(text: str) -> bytes:
    return text.encode("latin-1")


def _texts(values: Any) -> list[str]:
    return [each.decode("latin-1") for each in values]
