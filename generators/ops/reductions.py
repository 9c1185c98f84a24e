"""Ops that combine the elements along axes or in segments, or rank, count or search them."""

import math
from collections.abc import Callable

from grapfuzz.corpus.case import DTYPES, FLOATS, INTEGERS, UNKNOWN, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, Span
from grapfuzz.generators.building.tensors import resized
from grapfuzz.generators.ops.use import NOT_SCALAR, Form, Ints, Operand, Use, require

# The span of a combination of this many values.
Growth = Callable[[Span, int], Span]


def _summed(span: Span, count: int) -> Span:
    return spans.of((0, span.low * count, span.high * count))


def _multiplied(span: Span, count: int) -> Span:
    return spans.around(math.exp(min(count * math.log(max(span.reach, 1)), 700)))


def _chosen(span: Span, count: int) -> Span:
    return spans.hull(span, spans.ZERO) if count else ANY


def _length(span: Span, count: int) -> Span:
    return _summed(spans.around(span.reach), count)


def _domain(growth: Growth) -> Span:
    return spans.SIGNED_UNIT if growth is _multiplied else ANY


def reduction(growth: Growth) -> Form:
    def form(o: Use, x: Operand = None, axes: Ints | int = None) -> Value:
        # The maximum of nothing is infinite, and its mean a division by zero.
        filled = growth is _chosen and (o.b.draft.tame or o.op == "Mean") and "T" in o.spec.attrs
        x = o.first(
            x, among=DTYPES if "T" in o.spec.attrs else ("bool",), filled=filled, domain=_domain(growth)
        )
        if axes is None:
            axes = [axis - o.choices.pick((0, 0, x.rank)) for axis in o.choices.subset(range(x.rank), 0.6)]
            axes = axes[0] if len(axes) == 1 and o.choices.chance(0.5) else axes
        gone = {o.axis(axis, x.rank) % x.rank for axis in ([axes] if isinstance(axes, int) else axes)}
        keep = o.attr("keep_dims")
        shape = [1 if axis in gone else size for axis, size in enumerate(x.shape) if keep or axis not in gone]
        count = math.prod(x.shape[axis] for axis in gone)
        return o.emit([x, o.index(axes, "Tidx")], shape, span=growth(x.span, count) if count >= 0 else ANY)

    return form


def arg_reduction(o: Use, x: Operand = None, axis: int | None = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    axis = o.axis(axis, x.rank)
    shape = list(x.shape)
    length = shape.pop(axis)
    require(length)
    return o.emit([x, o.index(axis, "Tidx")], shape, o.index_dtype("output_type"), Span(0, length))


def scan(growth: Growth) -> Form:
    def form(o: Use, x: Operand = None, axis: int | None = None) -> Value:
        x = o.first(x, NOT_SCALAR, domain=_domain(growth))
        axis = o.axis(axis, x.rank)
        o.attr("reverse")
        o.attr("exclusive", (False,) if o.op == "CumulativeLogsumexp" and o.b.draft.tame else ())
        span = growth(spans.hull(x.span, spans.UNIT), x.shape[axis])
        return o.emit([x, o.index(axis, "Tidx")], x.shape, span=span)

    return form


def _sorted_segments(o: Use, length: int) -> list[int]:
    """Segment ids from 0 with no gap, as an empty segment has no maximum."""
    ids = [0]
    for _ in range(length - 1):
        ids.append(ids[-1] + o.choices.below(2))
    return ids


def segment(growth: Growth) -> Form:
    def form(o: Use, x: Operand = None, ids: Ints = None) -> Value:
        x = o.first(x, NOT_SCALAR, filled=True, domain=_domain(growth))
        require(x.shape[0] <= 64)
        ids = ids or _sorted_segments(o, x.shape[0])
        count, span = max(ids) + 1, growth(x.span, len(ids))
        if not o.op.startswith("Unsorted"):
            return o.emit([x, o.data_index(ids, "Tindices")], (count, *x.shape[1:]), span=span)
        if o.choices.chance(0.3):  # A negative id drops its row, and a segment may be left empty.
            ids, count = [o.choices.pick((each, each, -1)) for each in ids], count + o.choices.below(2)
            span = ANY if growth is _chosen else span
        inputs = [x, o.data_index(o.choices.shuffled(ids), "Tindices"), o.index(count, "Tnumsegments")]
        return o.emit(inputs, (count, *x.shape[1:]), span=span)

    return form


def sparse_segment(o: Use, x: Operand = None, indices: Operand = None, ids: Ints = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    indices = indices or o.index(
        [o.choices.below(x.shape[0]) for _ in range(o.choices.between(1, 5))], "Tidx"
    )
    ids = ids or _sorted_segments(o, indices.size)
    inputs, count = [x, indices, o.index(ids, "Tsegmentids")], max(ids) + 1
    if o.op.endswith("WithNumSegments"):
        count += o.choices.below(2)
        inputs.append(o.index(count, "Tnumsegments"))
    return o.emit(inputs, (count, *x.shape[1:]), span=_summed(x.span, len(ids)))


def top_k(o: Use, x: Operand = None, k: int | None = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    require(x.span != ANY)  # NaNs have no order.
    k = o.choices.pick((1, o.choices.between(0, x.shape[-1]), x.shape[-1])) if k is None else k
    shape = (*x.shape[:-1], k)
    outputs = [Type(x.dtype, shape), Type(o.index_dtype("index_type") if o.b.is_compiled else "int32", shape)]
    return o.emit_all([x, o.index(k, "Tk" if o.b.is_compiled else "")], outputs, _or_index(x))


def _or_index(x: Value) -> Span:
    return spans.hull(x.span, Span(0, x.shape[-1]))


def nth_element(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    require(x.span != ANY)
    o.attr("reverse")
    return o.emit([x, o.index(o.choices.below(x.shape[-1]))], x.shape[:-1])


def unique(o: Use, x: Operand = None) -> Value:
    x = o.first(x, 1)
    index = o.index_dtype("out_idx")
    counts = [Type(index, (UNKNOWN,))] if "Counts" in o.op else []
    return o.emit_all([x], [Type(x.dtype, (UNKNOWN,)), Type(index, x.shape), *counts], _or_index(x))


def unique_slices(o: Use, x: Operand = None) -> Value:
    x = o.first(x, range(1, 4), filled=True)
    axis, index = o.axis(None, x.rank), o.index_dtype("out_idx")
    outputs = [Type(x.dtype, resized(x.shape, axis, UNKNOWN)), Type(index, (x.shape[axis],))]
    return o.emit_all([x, o.index([axis], "Taxis")], outputs, spans.hull(x.span, Span(0, x.size)))


def list_diff(o: Use) -> Value:
    """On constants, as XLA computes it while it compiles."""
    dtype = o.dtype(among=("int32", "int64"))
    x, y = (o.b.constant(dtype, o.b.shape(1), style="integers") for _ in "ab")
    outputs = [Type(dtype, (UNKNOWN,)), Type(o.index_dtype("out_idx"), (UNKNOWN,))]
    return o.emit_all([x, y], outputs, _or_index(x))


def search_sorted(o: Use, values: Operand = None) -> Value:
    values = o.first(values, 2, filled=True, among=INTEGERS + FLOATS)
    length = o.choices.between(1, 5)
    rows = [sorted(o.choices.between(0, 3) for _ in range(length)) for _ in range(values.shape[0])]
    inputs = [o.data_index(rows, dtype=values.dtype), values]
    return o.emit(inputs, values.shape, o.index_dtype("out_type"), Span(0, length))


def in_top_k(o: Use, scores: Operand = None) -> Value:
    scores = scores or o.b.operand("float32", rank=2, filled=True)
    rows, classes = o.first(scores, 2, filled=True, among=("float32",)).shape
    targets = o.data_index([o.position(classes, may_stray=not o.b.is_v1) for _ in range(rows)], "T")
    k = o.index(o.choices.between(0, classes + 1), dtype=targets.dtype)
    return o.emit([scores, targets, k], (rows,), "bool", spans.UNIT)


def bincount(o: Use) -> Value:
    """Values from the size up are dropped."""
    is_dense, size = o.op == "DenseBincount", o.choices.between(1, 5)
    shape = o.b.shape(range(1, 3) if is_dense else 1, filled=True)
    values = o.b.within(o.b.operand(o.index_dtype("Tidx"), shape, domain=Span(0, 6)), Span(0, 6))
    is_weighted = not o.attr("binary_output") and o.choices.chance(0.5)
    factors = o.first(None, shape=shape if is_weighted else (0,), domain=spans.MODEST)
    inputs = [values, o.index(size, dtype=values.dtype), factors]
    span = _summed(spans.hull(factors.span, spans.UNIT), values.size)
    return o.emit(inputs, (*shape[:-1], size), span=span)


def where(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    require(x.dtype != "float16")  # Its kernel only refuses.
    return o.emit([x], (UNKNOWN, x.rank), "int64", Span(0, x.size))


def softmax(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True, domain=spans.SMALL)
    span = spans.around(2 * x.span.reach + 8)
    if o.op == "Softmax" and span != ANY:
        span = Span(math.exp(-2 * x.span.reach) / x.shape[-1], 1)
    return o.emit([x], x.shape, span=span)


def l2_loss(o: Use, x: Operand = None) -> Value:
    x = o.first(x, domain=spans.SMALL)
    return o.emit([x], (), span=_summed(spans.image(lambda each: each * each, x.span), x.size))


def bucketize(o: Use, x: Operand = None) -> Value:
    x = o.first(x)
    o.attr("boundaries", ((0.0,), (-1.0, 0.5, 2.0), (-2.5, 1.0, 1.0), ()))
    return o.emit([x], x.shape, "int32", Span(0, 3))


_GROWTHS = {"Sum": _summed, "Prod": _multiplied, "Max": _chosen, "Min": _chosen, "Mean": _chosen}

FORMS: dict[str, Form] = {
    **{name: reduction(growth) for name, growth in _GROWTHS.items()},
    **{f"Segment{name}": segment(growth) for name, growth in _GROWTHS.items()},
    **{f"UnsortedSegment{name}": segment(growth) for name, growth in _GROWTHS.items() if name != "Mean"},
    **{
        f"SparseSegment{name}{suffix}": sparse_segment
        for name in ("Sum", "Mean", "SqrtN")
        for suffix in ("", "WithNumSegments")
    },
    **dict.fromkeys(("All", "Any"), reduction(_chosen)),
    **dict.fromkeys(("ArgMax", "ArgMin"), arg_reduction),
    **dict.fromkeys(("Softmax", "LogSoftmax"), softmax),
    **dict.fromkeys(("Unique", "UniqueWithCounts"), unique),
    **dict.fromkeys(("LowerBound", "UpperBound"), search_sorted),
    **dict.fromkeys(("Bincount", "DenseBincount"), bincount),
    "Bucketize": bucketize,
    "Cumprod": scan(_multiplied),
    "Cumsum": scan(_summed),
    "CumulativeLogsumexp": scan(_length),
    "EuclideanNorm": reduction(_length),
    "InTopKV2": in_top_k,
    "L2Loss": l2_loss,
    "ListDiff": list_diff,
    "NthElement": nth_element,
    "TopKV2": top_k,
    "UniqueV2": unique_slices,
    "Where": where,
}
