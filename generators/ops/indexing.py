"""Ops that read or write a tensor at given indices."""

import math

import numpy as np

from grapfuzz.corpus.case import NUMBERS, UNKNOWN, Shape, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.ops.pieces import Subscript, strided
from grapfuzz.generators.ops.use import NOT_SCALAR, Form, Operand, Use, require

_INDEX_SHAPES = ((2,), (), (1,), (3,), (2, 2), (5,), (1, 2), (0,))
_MOST_INDICES = 64


def _indices(o: Use, length: int, batch: Shape = ()) -> Value:
    shape = (*batch, *o.choices.pick(_INDEX_SHAPES))
    require(math.prod(shape) <= _MOST_INDICES)
    values = [o.choices.below(length) for _ in range(math.prod(shape))]
    return o.data_index(values, "Tindices", shape=shape)


def gather(o: Use, x: Operand = None, indices: Operand = None, axis: int | None = None) -> Value:
    x = o.first(x, range(1, 5), attr="Tparams", filled=True)
    axis = o.axis(axis, x.rank) if o.op == "GatherV2" else 0
    at = axis % x.rank
    batch = o.attr("batch_dims", (0,) if indices else (0, 0, o.choices.between(0, at))) or 0
    indices = indices or _indices(o, x.shape[at], x.shape[:batch])
    inputs = [x, indices, *([o.index(axis, "Taxis")] if o.op == "GatherV2" else [])]
    return o.emit(inputs, (*x.shape[:at], *indices.shape[batch:], *x.shape[at + 1 :]), span=x.span)


def points(o: Use, shape: Shape, *, distinct: bool) -> tuple[Value, Shape]:
    """Indices into the leading axes, and the shape of what they select."""
    depth, count = o.choices.between(1, len(shape)), o.choices.between(1, 4)
    may_stray = o.attr("bad_indices_policy", ("", "", "", "IGNORE")) == "IGNORE"
    drawn = [tuple(o.position(size, may_stray=may_stray) for size in shape[:depth]) for _ in range(count)]
    drawn = list(dict.fromkeys(drawn)) if distinct else drawn
    batch = o.choices.pick(((len(drawn),), (len(drawn),), (1, len(drawn)), (len(drawn), 1)))
    return o.data_index(np.reshape(drawn, (*batch, depth)), "Tindices"), (*batch, *shape[depth:])


def gather_nd(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR, attr="Tparams", filled=True)
    indices, shape = points(o, x.shape, distinct=False)
    return o.emit([x, indices], shape)


def scatter_nd(o: Use) -> Value:
    whole = o.b.shape(range(1, 4), filled=True)
    indices, shape = points(o, whole, distinct=False)
    updates = o.first(None, shape=shape)
    inputs = [indices, updates, o.index(whole, dtype=indices.dtype)]
    return o.emit(inputs, whole, span=spans.around(4 * updates.span.reach))


def _update(o: Use, x: Value, shape: Shape) -> Value:
    """What to write into x. It may come from x, and then that cannot be overwritten in place."""
    sizes = (1,) * (x.rank - len(shape)) + shape
    fits = len(sizes) == x.rank and all(0 < size <= most for size, most in zip(sizes, x.shape, strict=True))
    if not (fits and o.choices.chance(weights.UPDATE_FROM_ITSELF)):
        return o.other(None, shape)
    begin = [o.choices.between(0, most - size) for size, most in zip(sizes, x.shape, strict=True)]
    part = o.b.op("Slice", x, begin, sizes)
    return part if sizes == shape else o.b.op("Reshape", part, shape)


def tensor_scatter(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    # Of two updates to one place, either may win.
    indices, shape = points(o, x.shape, distinct=o.op.endswith("Update"))
    updates = _update(o, x, shape)
    return o.emit([x, indices, updates], x.shape, span=spans.around(x.span.reach + 4 * updates.span.reach))


def strided_update(o: Use, x: Operand = None, subscript: Subscript | None = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    bounds, shape = strided(o, x.shape, subscript)
    return o.emit([x, *bounds, _update(o, x, shape)], x.shape)


def in_place(o: Use, x: Operand = None) -> Value:
    """On a copy, which is declared with no shape so that nothing else is given it to read."""
    x = o.first(x, NOT_SCALAR, among=NUMBERS, filled=True)
    rows = o.choices.shuffled(range(min(x.shape[0], 8)))[: o.choices.between(1, 2)]
    inputs = [o.data_index(rows), o.other(None, (len(rows), *x.shape[1:]))]
    span = spans.around(x.span.reach + inputs[1].span.reach)
    return o.emit([o.b.emit("DeepCopy", [x], Type(x.dtype, None)), *inputs], x.shape, span=span)


def sparse_to_dense(o: Use) -> Value:
    whole, default = o.b.shape(range(1, 4), filled=True), o.first(None, 0)
    places = sorted({tuple(map(o.choices.below, whole)) for _ in range(o.choices.between(1, 4))})
    indices = o.data_index(places, "Tindices")
    values = o.other(None, o.choices.pick(((len(places),), ())))
    return o.emit([indices, o.index(whole, dtype=indices.dtype), values, default], whole)


def dynamic_partition(o: Use, x: Operand = None) -> Value:
    x, count = o.first(x, NOT_SCALAR, filled=True), o.choices.between(1, 3)
    depth = o.choices.pick((1, 1, o.choices.between(0, x.rank)))
    partitions = o.b.operand("int32", x.shape[:depth], domain=spans.Span(0, count - 1))
    partitions = o.b.within(partitions, spans.Span(0, count - 1))
    return o.emit_all([x, partitions], [Type(x.dtype, (UNKNOWN, *x.shape[depth:]))] * count, x.span)


def dynamic_stitch(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    require(x.shape[0] <= 16)
    y, order = o.other(None, x.shape), o.choices.shuffled(range(2 * x.shape[0]))
    if o.op == "DynamicStitch" and o.choices.chance(0.3):  # There the later of two equal indices wins.
        order = [each // 2 for each in order]
    return o.emit([o.index(order[::2]), o.index(order[1::2]), x, y], (max(order) + 1, *x.shape[1:]))


def unravel_index(o: Use) -> Value:
    shape, dtype = o.b.shape(range(1, 4), filled=True), o.index_dtype("Tidx")
    flat = [o.choices.below(math.prod(shape)) for _ in range(o.choices.between(1, 3))]
    inputs = [o.data_index(flat, dtype=dtype), o.index(shape, dtype=dtype)]
    return o.emit(inputs, (len(shape), len(flat)), dtype, spans.Span(0, max(shape)))


FORMS: dict[str, Form] = {
    **dict.fromkeys(("Gather", "GatherV2"), gather),
    **dict.fromkeys(("DynamicStitch", "ParallelDynamicStitch"), dynamic_stitch),
    **{f"TensorScatter{name}": tensor_scatter for name in ("Update", "Add", "Sub", "Min", "Max")},
    **{f"Inplace{name}": in_place for name in ("Update", "Add", "Sub")},
    "DynamicPartition": dynamic_partition,
    "GatherNd": gather_nd,
    "ScatterNd": scatter_nd,
    "SparseToDense": sparse_to_dense,
    "TensorStridedSliceUpdate": strided_update,
    "UnravelIndex": unravel_index,
}
