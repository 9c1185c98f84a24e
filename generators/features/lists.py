"""Tensor lists, filled in a loop as `map_fn` and gradients do it."""

from collections.abc import Callable

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control

_LIST = Type("variant")
_DTYPES = ("float32", "int32", "float64", "int64")

# Gives another value of the same type.
Change = Callable[[Builder, Value], Value]


def _reader(b: Builder, op: str, inputs: list[Value], element: Value) -> list[Value]:
    """Newer releases want the shape of an element as one more input."""
    if "XLA" in b.runs_on:
        raise Unfit("a list cannot cross XLA's boundary")
    takes_shape = any(each.name == "element_shape" for each in b.target.ops[op].inputs)
    return [*inputs, b.const(element.shape)] if takes_shape else inputs


def mapped_rows(b: Builder, change: Change) -> Value:
    """Change each row of a tensor in a loop, and stack the results."""
    whole = b.varying(_DTYPES, rank=range(1, 4), filled=True)
    count, row = whole.shape[0], Value("", whole.dtype, whole.shape[1:], whole.span)
    if count > 9:
        raise Unfit("too many rows")
    rows = b.emit("TensorListFromTensor", [whole, b.const(row.shape)], _LIST)
    empty = b.emit("TensorListReserve", [b.const(row.shape), b.const(count)], _LIST, element_dtype=row.dtype)
    changed: list[Value] = []

    def body(inner: Builder, counter: Value, done: Value) -> Value:
        inputs = _reader(inner, "TensorListGetItem", [rows, counter], row)
        changed.append(change(inner, inner.emit("TensorListGetItem", inputs, row.type, span=row.span)))
        return inner.emit("TensorListSetItem", [done, counter, changed[0]], _LIST)

    (full,) = control.loop(b, body, [empty], trips=count)
    return b.emit(
        "TensorListStack", _reader(b, "TensorListStack", [full], row), whole.type, span=changed[0].span
    )


def pushed_and_popped(b: Builder, change: Change) -> Value:
    """Push a value in each round of a loop, then take the last one, or the length."""
    value = b.varying(_DTYPES, filled=True)
    empty = b.emit("EmptyTensorList", [b.const(value.shape), b.const(-1)], _LIST, element_dtype=value.dtype)
    full, last = control.loop(
        b,
        lambda inner, _, stack, each: [
            inner.emit("TensorListPushBack", [stack, each], _LIST),
            change(inner, each),
        ],
        [empty, value],
        trips=b.choices.between(1, 3),
    )
    inputs = _reader(b, "TensorListPopBack", [full], value)
    if b.choices.chance(0.3):
        return b.emit("TensorListLength", [full], Type("int32"), span=spans.SMALL)
    return b.identity(b.emit_all("TensorListPopBack", inputs, [_LIST, value.type], span=last.span)[1][1])
