"""Try single ops on guessed operands, and tell which calls are valid and have one result."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import resource
from typing import Any, Iterator

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework.constant_op import convert_to_eager_tensor

from .protos import values
from .protos.registry import signature
from .runtimes.schedule import REFUSALS

_M_PERTURB = -6
_MOST_ELEMENTS = 2048
_LOGGED_ERROR = re.compile(rb"^E\d{4} |: E ", re.MULTILINE)

_objected_to: set[str] = set()


def attempt(calls: list[dict[str, Any]]) -> list[Any]:
    """For each call the types of its outputs, or in words why it will not do."""
    context.context().ensure_initialized()
    return [_outcome(call) for call in calls]


def _outcome(call: dict[str, Any]) -> Any:
    kernel, logged = repr((call["op"], call["attrs"])), os.fstat(2).st_size
    try:
        outcome = _examined(call)
    except (*REFUSALS, UnicodeDecodeError) as error:
        outcome = str(getattr(error, "message", error))
    # A kernel is made once for its attributes, and only then objects to them.
    if _LOGGED_ERROR.search(os.pread(2, 1 << 12, logged)):
        _objected_to.add(kernel)
    return "it logs an error, and goes on" if kernel in _objected_to else outcome


def _examined(call: dict[str, Any]) -> Any:
    operands = _operands(call)
    before = _contents(operands)
    outputs = _run(call, operands, litter=0x55)
    if any(np.prod(each.shape.as_list()) > _MOST_ELEMENTS for each in outputs):
        return "the result is large"
    again = _run(call, operands, litter=0xC1)
    if _contents(operands) != before:
        return "it writes to an operand"
    if _types(again) != _types(outputs):
        return "its shapes vary"
    is_random = signature(call["op"]).stateful and "seed2" in call["attrs"]
    if not is_random and _contents(again) != _contents(outputs):
        return "its result varies"
    return _types(outputs) if all(map(_is_ordinary, outputs)) else "its result is no ordinary value"


def _is_ordinary(tensor: Any) -> bool:
    """No NaN or infinity, and no truth value of other bits than 0 and 1."""
    if tensor.dtype.is_floating or tensor.dtype.is_complex:
        return bool(np.isfinite(tensor.numpy().astype(complex)).all())
    return tensor.dtype != tf.bool or max(tensor.numpy().tobytes(), default=0) <= 1


def _operands(call: dict[str, Any]) -> list[Any]:
    def made(operand: dict[str, Any]) -> Any:
        if "call" in operand:
            return _run(operand["call"], _operands(operand["call"]), litter=0x33)[operand["port"]]
        tensor = convert_to_eager_tensor(
            values.array(operand["value"]), context.context(), operand["value"]["dtype"]
        )
        return tf.bitcast(tensor, operand["quantized"]) if "quantized" in operand else tensor

    return [made(each) for each in call["operands"]]


def _run(call: dict[str, Any], operands: list[Any], litter: int) -> list[Any]:
    op, attrs = signature(call["op"]), call["attrs"]
    flat = [each for name, value in attrs.items() for each in (name, _eager(op.kinds[name], value))]
    count = sum(
        len(attrs[each["type_list_attr"]]) if each["type_list_attr"] else attrs.get(each["number_attr"], 1)
        for each in op.outputs
    )
    with _littered(litter), _sealed():
        return list(
            execute.execute(call["op"].encode(), count, operands, tuple(flat), context.context()) or ()
        )


def _eager(kind: str, value: Any) -> Any:
    if kind == "list(type)":
        return [values.enum(each) for each in value]
    return values.enum(value) if kind == "type" else list(value) if kind.startswith("list") else value


@contextlib.contextmanager
def _littered(byte: int) -> Iterator[None]:
    """With glibc, new memory holds a byte of our choice, so that a result which is never written varies."""
    mallopt = getattr(ctypes.pythonapi, "mallopt", lambda *_: None)
    mallopt(_M_PERTURB, byte)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


@contextlib.contextmanager
def _sealed() -> Iterator[None]:
    """No file or socket can be opened, whatever an op's signature has left unsaid."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def _types(tensors: list[Any]) -> list[Any]:
    return [(each.dtype.name, each.shape.as_list()) for each in tensors]


def _contents(tensors: list[Any]) -> list[Any]:
    arrays = (np.asarray(each.numpy()) for each in tensors if each.dtype != tf.variant)
    return [each.tolist() if each.dtype == object else each.tobytes() for each in arrays]
