"""Ops that combine the elements along axes or in segments, or rank them."""

import math
from collections.abc import Callable

from grapfuzz.corpus.case import DTYPES, UNKNOWN, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, Span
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
        o.attr("exclusive", (False,) if o.op == "CumulativeLogsumexp" else ())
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
        count = max(ids) + 1
        is_unsorted = o.op.startswith("Unsorted")
        inputs = [x, o.index(o.choices.shuffled(ids) if is_unsorted else ids, "Tindices")]
        if is_unsorted:
            inputs.append(o.index(count, "Tnumsegments"))
        return o.emit(inputs, (count, *x.shape[1:]), span=growth(x.span, len(ids)))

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
    k = o.choices.between(1, x.shape[-1]) if k is None else k
    shape = (*x.shape[:-1], k)
    return o.emit_all([x, o.index(k)], [Type(x.dtype, shape), Type("int32", shape)], _or_index(x))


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
    o.attr("boundaries", ((0.0,), (-1.0, 0.5, 2.0)))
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
    "Bucketize": bucketize,
    "Cumprod": scan(_multiplied),
    "Cumsum": scan(_summed),
    "CumulativeLogsumexp": scan(_length),
    "EuclideanNorm": reduction(_length),
    "L2Loss": l2_loss,
    "NthElement": nth_element,
    "TopKV2": top_k,
    "Where": where,
}
