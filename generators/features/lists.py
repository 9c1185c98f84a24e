"""Tensor lists and arrays: filled in a loop, as `map_fn` and gradients do it, or row by row."""

import math
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus.case import DTYPES, Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control

_LIST = Type("variant")
_GROWS = "resize_if_index_out_of_bounds"
_DTYPES = ("float32", "int32", "float64", "int64")

# Gives another value of the same type.
Change = Callable[[Builder, Value], Value]


def _dtypes(b: Builder) -> tuple[str, ...]:
    return DTYPES if b.draft.settings.xla else _DTYPES


def _reader(b: Builder, op: str, inputs: list[Value], element: Value) -> list[Value]:
    """Newer releases want the shape of an element as one more input."""
    if "XLA" in b.runs_on:
        raise Unfit("a list cannot cross XLA's boundary")
    takes_shape = any(each.name == "element_shape" for each in b.target.ops[op].inputs)
    return [*inputs, b.const(element.shape)] if takes_shape else inputs


def _read(b: Builder, items: Value, count: int, item: Value) -> Value:
    """Something of a list that holds `count` values like the item."""
    op = b.choices.pick(("Stack", "Stack", "Length", "Gather", "GetItem", "ConcatV2"))
    if op == "ConcatV2":
        if not item.rank:
            raise Unfit("scalars cannot be joined")
        inputs = [items, b.const(item.shape), b.const(0, "int64", (0,))]
        outputs = [Type(item.dtype, (count * item.shape[0], *item.shape[1:])), Type("int64", (count,))]
        return b.emit_all("TensorListConcatV2", inputs, outputs, span=item.span)[1][0]
    if op == "Length":
        return b.emit("TensorListLength", [items], Type("int32"), span=spans.MODEST)
    shape = {"Stack": (count,), "Gather": (2,), "GetItem": ()}[op]
    indices = [] if op == "Stack" else [_indices(b, count, shape)]
    inputs = _reader(b, f"TensorList{op}", [items, *indices], item)
    return b.emit(f"TensorList{op}", inputs, Type(item.dtype, (*shape, *item.shape)), span=item.span)


def _indices(b: Builder, count: int, shape: Shape = ()) -> Value:
    drawn = [b.choices.below(count) for _ in range(math.prod(shape))]
    return b.choices.pick((b.fed, b.const))(drawn, shape=shape)


def edited_rows(b: Builder, change: Change, whole: Value | None = None) -> Value:
    """Write some rows of a tensor from others, with no loop: what XLA lowers to updates of one buffer."""
    whole = whole or b.varying(_dtypes(b), rank=range(1, 4), filled=True)
    if not whole.size or not whole.rank:
        raise Unfit("no rows")
    count, row = whole.shape[0], Value("", whole.dtype, whole.shape[1:], whole.span)
    versions = [b.emit("TensorListFromTensor", [whole, b.const(row.shape)], _LIST)]
    for _ in range(b.choices.between(1, 2)):
        inputs = _reader(b, "TensorListGetItem", [b.choices.pick(versions), _indices(b, count)], row)
        item = change(b, b.emit("TensorListGetItem", inputs, row.type, span=row.span))
        versions.append(b.emit("TensorListSetItem", [versions[-1], _indices(b, count), item], _LIST))
        row = replace(row, span=spans.hull(row.span, item.span))
    return b.emit(
        "TensorListStack", _reader(b, "TensorListStack", [versions[-1]], row), whole.type, span=row.span
    )


def array_of_rows(b: Builder, change: Change) -> Value:
    """A TensorArray as TensorFlow 1 has it: a resource, whose rows are each written once."""
    whole = b.varying(_dtypes(b), rank=range(1, 4), filled=True)
    count, row, flow = whole.shape[0], Type(whole.dtype, whole.shape[1:]), Type("float32")
    if count > 9 or "XLA" in b.runs_on or b.device:
        raise Unfit("no array here")
    options: dict[str, Any] = {"dtype": row.dtype, "element_shape": row.shape, "clear_after_read": False}
    handle, ready = b.effect(
        "TensorArrayV3", [b.const(count + 1)], [Type("resource", (2,)), flow], **options
    )[1]
    *order, last = b.choices.shuffled(range(count + 1))
    (ready,) = b.effect("TensorArrayScatterV3", [handle, b.const(order), whole, ready], [flow])[1]
    inputs = [handle, b.choices.pick((b.const, b.fed))(b.choices.pick(order)), ready]
    item = change(b, b.effect("TensorArrayReadV3", inputs, [row], span=whole.span)[1][0])
    (ready,) = b.effect("TensorArrayWriteV3", [handle, b.fed(last), item, ready], [flow])[1]
    taken, span = _indices(b, count + 1, (3,)), spans.hull(whole.span, item.span)
    gathered = Type(row.dtype, (3, *whole.shape[1:]))
    return b.effect("TensorArrayGatherV3", [handle, taken, ready], [gathered], span=span)[1][0]


def mapped_rows(b: Builder, change: Change) -> Value:
    """Change each row of a tensor in a loop, and read the results."""
    whole = b.varying(_dtypes(b), rank=range(1, 4), filled=True)
    count, row = whole.shape[0], Value("", whole.dtype, whole.shape[1:], whole.span)
    if count > 9:
        raise Unfit("too many rows")
    rows = b.emit("TensorListFromTensor", [whole, b.const(row.shape)], _LIST)
    grows = _GROWS in b.target.ops["TensorListSetItem"].attrs and b.choices.chance(0.25)
    reserved = b.const(b.choices.below(count + 1) if grows else count)
    empty = b.emit("TensorListReserve", [b.const(row.shape), reserved], _LIST, element_dtype=row.dtype)
    changed: list[Value] = []
    options: dict[str, Any] = {_GROWS: True} if grows else {}

    def body(inner: Builder, counter: Value, done: Value) -> Value:
        inputs = _reader(inner, "TensorListGetItem", [rows, counter], row)
        changed.append(change(inner, inner.emit("TensorListGetItem", inputs, row.type, span=row.span)))
        return inner.emit("TensorListSetItem", [done, counter, changed[0]], _LIST, **options)

    (full,) = control.loop(b, body, [empty], trips=count)
    return _read(b, full, count, changed[0])


def pushed_and_popped(b: Builder, change: Change) -> Value:
    """Push a value in each round of a loop, then take the last one, or read the list."""
    value, trips = b.varying(_dtypes(b), filled=True), b.choices.between(1, 3)
    # XLA needs a bound.
    most = trips + b.choices.below(3) if b.draft.settings.xla or b.choices.chance(0.3) else -1
    empty = b.emit("EmptyTensorList", [b.const(value.shape), b.const(most)], _LIST, element_dtype=value.dtype)
    full, last = control.loop(
        b,
        lambda inner, _, stack, each: [
            inner.emit("TensorListPushBack", [stack, each], _LIST),
            change(inner, each),
        ],
        [empty, value],
        trips=trips,
    )
    inputs = _reader(b, "TensorListPopBack", [full], value)
    if b.choices.chance(0.5):
        return _read(b, full, trips, replace(value, span=last.span))
    return b.identity(b.emit_all("TensorListPopBack", inputs, [_LIST, value.type], span=last.span)[1][1])


def popped_in_reverse(b: Builder, change: Change) -> Value:
    """One loop pushes a value in each round, and a second takes them back, as a loop's gradient does."""
    value, trips = b.varying(_dtypes(b), filled=True), b.choices.between(1, 3)
    empty = b.emit(
        "EmptyTensorList", [b.const(value.shape), b.const(trips)], _LIST, element_dtype=value.dtype
    )

    def forward(inner: Builder, _: Value, stack: Value, each: Value) -> list[Value]:
        return [inner.emit("TensorListPushBack", [stack, each], _LIST), change(inner, each)]

    def backward(inner: Builder, _: Value, stack: Value, total: Value) -> list[Value]:
        inputs = _reader(inner, "TensorListPopBack", [stack], value)
        rest, item = inner.emit_all("TensorListPopBack", inputs, [_LIST, value.type], span=last.span)[1]
        return [rest, inner.op("Sub", item, total)]

    full, last = control.loop(b, forward, [empty, value], trips=trips)
    return b.identity(control.loop(b, backward, [full, last], trips=b.choices.between(0, trips))[1])


def array_in_a_loop(b: Builder, change: Change) -> Value:
    """A TensorArray of which each round reads one row and writes the next, as `scan` did in TensorFlow 1."""
    value, trips, flow = b.varying(_dtypes(b), filled=True), b.choices.between(0, 3), Type("float32")
    if b.is_compiled or b.device:
        raise Unfit("no array here")
    options: dict[str, Any] = {"dtype": value.dtype, "element_shape": value.shape, "clear_after_read": False}
    grows = b.choices.chance(0.3)
    size = b.const(0 if grows else trips + 1)
    handle, ready = b.effect(
        "TensorArrayV3", [size], [Type("resource", (2,)), flow], dynamic_size=grows, **options
    )[1]
    (ready,) = b.effect("TensorArrayWriteV3", [handle, b.const(0), value, ready], [flow])[1]
    span = spans.hull(value.span, spans.MODEST) if b.draft.tame else spans.ANY

    def body(inner: Builder, counter: Value, ready: Value) -> list[Value]:
        (row,) = inner.effect("TensorArrayReadV3", [handle, counter, ready], [value.type], span=span)[1]
        following, row = inner.op("Add", counter, inner.const(1)), inner.within(change(inner, row), span)
        return inner.effect("TensorArrayWriteV3", [handle, following, row, ready], [flow])[1]

    (ready,) = control.loop(b, body, [ready], trips=trips)
    inputs, gathered = [handle, _indices(b, trips + 1, (2,)), ready], Type(value.dtype, (2, *value.shape))
    return b.effect("TensorArrayGatherV3", inputs, [gathered], span=span)[1][0]


def split_rows(b: Builder) -> list[Value]:
    """A tensor is cut into a list of equal parts, which is measured and read."""
    part, count = b.varying(_dtypes(b), rank=range(1, 3), filled=True), b.choices.between(1, 3)
    whole = b.op("Tile", part, [count, *[1] * (part.rank - 1)])
    lengths = b.const([part.shape[0]] * count, "int64")
    items = b.emit("TensorListSplit", [whole, b.const(part.shape), lengths], _LIST)
    return [
        _read(b, items, count, part),
        b.emit("TensorListElementShape", [items], Type("int32", (part.rank,))),
    ]


USES = (mapped_rows, pushed_and_popped, edited_rows, array_of_rows, popped_in_reverse, array_in_a_loop)
