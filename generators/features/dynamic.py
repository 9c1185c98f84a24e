"""Sizes and indices that depend on data. A compiler knows only a bound, and must mask what lies beyond.

Each comes out the same on every set of feeds, so that any op can be built on it as on a plain value.
"""

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.tensors import resized

# By op, the positions of the sizes and offsets that XLA's lowering takes at run time too.
RUN_TIME_OPERANDS = {
    "Slice": (1, 2),
    "StridedSlice": (1, 2),
    "StridedSliceGrad": (0,),
    "Fill": (0,),
    "Range": (1,),
    "Reshape": (1,),
    "BroadcastTo": (1,),
    "Tile": (1,),
    "Pad": (1,),
    "UnsortedSegmentSum": (2,),
}
_MOST_ROWS = 40


def _positions(b: Builder, mask: list[bool]) -> Value:
    span = spans.Span(0, len(mask))
    found = b.emit("Where", [b.fed(mask, "bool", (len(mask),))], Type("int64", (sum(mask), 1)), span=span)
    return b.emit("Squeeze", [found], Type("int64", (sum(mask),)), span=span, squeeze_dims=(1,))


def at_run_time(b: Builder, index: Value) -> Value:
    """The same integers, which no compiler can know. Fed ones it would take for constants."""
    mask = [True] + [False] * b.choices.weighted(weights.SPARE_ROWS)
    one = b.emit("Size", [_positions(b, mask)], Type(index.dtype), span=spans.Span(1, 1))
    return b.emit("Mul", [index, one], index.type, span=index.span)


def masked(b: Builder, values: list[Value], axis: int, spare: int | None = None) -> list[Value]:
    """The same values, each cut by one mask from a value with `spare` more rows along the axis."""
    rows = values[0].shape[axis]
    spare = b.choices.weighted(weights.SPARE_ROWS) if spare is None else spare
    if not 0 < rows + spare <= _MOST_ROWS:
        raise Unfit("too many rows, or none")
    first = b.choices.between(0, spare)
    mask = [first <= row < first + rows for row in range(rows + spare)]
    wholes = [_among_others(b, each, axis, first, spare - first) for each in values]
    way = b.choices.pick(("Where", "Where", "Unique", "DynamicPartition", "Slice"))
    if way == "DynamicPartition" and axis == 0:
        partitions = b.fed(list(map(int, mask)))
        return [_partition(b, whole, partitions, each) for whole, each in zip(wholes, values, strict=True)]
    if way == "Slice":
        size = at_run_time(b, b.const(rows))
        return [
            _sliced(b, whole, axis, first, size, each) for whole, each in zip(wholes, values, strict=True)
        ]
    if way == "Unique" and rows:
        ids = b.fed([*range(first, first + rows), *[first] * spare])
        positions = b.emit_all("Unique", [ids], [Type("int32", (rows,)), ids.type], span=ids.span)[1][0]
    else:
        positions = _positions(b, mask)
    return [
        b.emit("GatherV2", [whole, positions, b.const(axis)], each.type, span=each.span)
        for whole, each in zip(wholes, values, strict=True)
    ]


def repeated(b: Builder, x: Value, axis: int, rows: int, bound: int | None = None) -> Value:
    """The rows along the axis, each repeated so that there are so many. With a `bound`, data say so."""
    if not x.shape[axis]:
        raise Unfit("no rows")
    if bound is None:
        ends = [b.const(each, "int64") for each in (0, rows, 1)]
        counted = b.emit("Range", ends, Type("int64", (rows,)))
    else:
        counted = _positions(b, [row < rows for row in range(bound)])
    picked = b.emit("FloorDiv", [counted, b.const(rows // x.shape[axis] + 1, "int64")], counted.type)
    return b.emit(
        "GatherV2", [x, picked, b.const(axis)], Type(x.dtype, resized(x.shape, axis, rows)), span=x.span
    )


def _among_others(b: Builder, x: Value, axis: int, before: int, after: int) -> Value:
    def others(count: int) -> list[Value]:
        return [b.input(x.dtype, resized(x.shape, axis, count))] if count else []

    if not before + after:
        return x
    whole = Type(x.dtype, resized(x.shape, axis, before + x.shape[axis] + after))
    return b.emit("ConcatV2", [*others(before), x, *others(after), b.const(axis)], whole)


def _partition(b: Builder, whole: Value, partitions: Value, wanted: Value) -> Value:
    rest = Type(whole.dtype, resized(whole.shape, 0, whole.shape[0] - wanted.shape[0]))
    return b.emit_all("DynamicPartition", [whole, partitions], [rest, wanted.type], span=wanted.span)[1][1]


def _sliced(b: Builder, whole: Value, axis: int, first: int, rows: Value, wanted: Value) -> Value:
    sizes = [rows if each == axis else b.const(size) for each, size in enumerate(wanted.shape)]
    size = b.emit("Pack", sizes, Type("int32", (wanted.rank,)), axis=0)
    begin = b.const(resized((0,) * wanted.rank, axis, first))
    return b.emit("Slice", [whole, begin, size], wanted.type, span=wanted.span)
