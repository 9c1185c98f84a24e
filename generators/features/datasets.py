"""tf.data pipelines. An element is one tensor, and elements come in a fixed order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from grapfuzz.corpus.case import UNKNOWN, Graph, Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control
from grapfuzz.generators.features.control import Body

_VARIANT = Type("variant")
_AUTOTUNE = -1


@dataclass(frozen=True)
class Dataset:
    handle: Value
    # Its type and span; the ref means nothing.
    element: Value
    is_infinite: bool = False


# Takes the pipeline's builder and the dataset so far. What else it takes is drawn unless it is given.
Stage: TypeAlias = Callable[..., Dataset]


def emit(p: Builder, op: str, inputs: Sequence[Value], like: Dataset, **attrs: Any) -> Dataset:
    """Add a dataset op whose elements are as in `like`."""
    if op in p.target.ops and "output_types" in p.target.ops[op].attrs:
        attrs["output_types"] = (like.element.dtype,)
    return replace(like, handle=p.emit(op, inputs, _VARIANT, output_shapes=(like.element.shape,), **attrs))


def _count(p: Builder, given: int | None, options: Sequence[int]) -> Value:
    return p.const(p.choices.pick(options) if given is None else given, "int64")


def _reshaped(data: Dataset, shape: Shape) -> Dataset:
    return replace(data, element=Value("", data.element.dtype, shape, data.element.span))


def numbers(p: Builder, count: int | None = None) -> Dataset:
    stop = _count(p, count, (3, 2, 4, 1, 6, 0))
    like = Dataset(stop, Value("", "int64", (), spans.hull(stop.span, spans.ZERO)))
    return emit(p, "RangeDataset", [p.const(0, "int64"), stop, p.const(1, "int64")], like)


def slices(p: Builder, value: Value | None = None) -> Dataset:
    value = value or p.constant(
        p.dtype_for("Add"), (p.choices.between(1, 5), *p.shape(range(3), filled=True))
    )
    return emit(p, "TensorSliceDataset", [value], _reshaped(Dataset(value, value), value.shape[1:]))


def single(p: Builder, value: Value | None = None) -> Dataset:
    value = value or p.constant(p.dtype_for("Add"), p.shape(range(3), filled=True))
    return emit(p, "TensorDataset", [value], Dataset(value, value))


def function(
    p: Builder, data: Dataset, body: Body, *, closed: bool | None = None
) -> tuple[Graph, Value, list[Value]]:
    """A function of one element, its result, and the values that it captures: none if it is `closed`."""
    if UNKNOWN in data.element.shape:
        raise Unfit("the elements differ in shape")
    inner, parameters = control.enter(p, [data.element])
    inner.closed = p.choices.chance(0.5) if closed is None else closed
    result = inner.local(control.listed(body(inner, *parameters))[0])
    captured = list(inner.captures)
    return control.close(inner, parameters, captured, [result]), result, captured


def _transformed(b: Builder, element: Value) -> Value:
    if b.choices.chance(0.15):
        return b.identity(element)
    if element.dtype == "int64" and b.choices.chance(0.5):
        element = b.op("Cast", element, "float32")
    return b.op(b.choices.pick(("Add", "Mul", "Sub", "Maximum")), element)


def _accepted(b: Builder, element: Value) -> Value:
    return b.const(True, "bool") if b.choices.chance(0.15) else control.truth_of(b, element)


def mapped(
    p: Builder,
    data: Dataset,
    body: Body = _transformed,
    *,
    parallel: bool | None = None,
    closed: bool | None = None,
) -> Dataset:
    graph, result, captured = function(p, data, body, closed=closed)
    if not result.is_plain:
        raise Unfit("no element can hold this value")
    like, inputs = replace(data, element=result), [data.handle, *captured]
    if not (p.choices.chance(0.3) if parallel is None else parallel):
        return emit(p, "MapDataset", inputs, like, f=graph)
    op = "ParallelMapDatasetV2" if "ParallelMapDatasetV2" in p.target.ops else "ParallelMapDataset"
    calls = p.const(p.choices.pick((2, _AUTOTUNE)), "int64" if op.endswith("V2") else "int32")
    return emit(p, op, [*inputs, calls], like, f=graph)


def _selecting(op: str) -> Stage:
    def stage(p: Builder, data: Dataset, body: Body = _accepted, *, closed: bool | None = None) -> Dataset:
        if data.is_infinite and op == "FilterDataset":
            raise Unfit("it might search for ever")
        graph, _, captured = function(p, data, body, closed=closed)
        return emit(p, op, [data.handle, *captured], data, predicate=graph)

    return stage


filtered = _selecting("FilterDataset")
take_while = _selecting("TakeWhileDataset")


def flat_map(p: Builder, data: Dataset, *, interleave: bool | None = None) -> Dataset:
    def repeated(b: Builder, element: Value) -> Value:
        return repeat(b, single(b, element), b.choices.between(1, 2)).handle

    graph, _, _ = function(p, data, repeated, closed=True)
    if p.choices.chance(0.3) if interleave is None else interleave:
        return emit(p, "InterleaveDataset", [data.handle, _count(p, 2, ()), _count(p, 1, ())], data, f=graph)
    return emit(p, "FlatMapDataset", [data.handle], data, f=graph)


def batch(
    p: Builder, data: Dataset, size: int | None = None, *, drop_remainder: bool | None = None
) -> Dataset:
    if UNKNOWN in data.element.shape:
        raise Unfit("the elements differ in shape")
    size = size or p.choices.between(1, 3)
    drop = p.choices.chance(0.6) if drop_remainder is None else drop_remainder
    like = _reshaped(data, (size if drop else UNKNOWN, *data.element.shape))
    return emit(p, "BatchDatasetV2", [data.handle, p.const(size, "int64"), p.const(drop, "bool")], like)


def unbatch(p: Builder, data: Dataset) -> Dataset:
    if not data.element.shape or 0 in data.element.shape:
        raise Unfit("nothing to unbatch")
    op = "UnbatchDataset" if "UnbatchDataset" in p.target.ops else "ExperimentalUnbatchDataset"
    return emit(p, op, [data.handle], _reshaped(data, data.element.shape[1:]))


def repeat(p: Builder, data: Dataset, count: int | None = None) -> Dataset:
    times = _count(p, count, (2, 1, 0, -1))
    like = replace(data, is_infinite=data.is_infinite or times.span.low < 0)
    return emit(p, "RepeatDataset", [data.handle, times], like)


def take(p: Builder, data: Dataset, count: int | None = None) -> Dataset:
    most = _count(p, count, (2, 3, 1, 0, -1))
    like = replace(data, is_infinite=data.is_infinite and most.span.low < 0)
    return emit(p, "TakeDataset", [data.handle, most], like)


def skip(p: Builder, data: Dataset, count: int | None = None) -> Dataset:
    return emit(p, "SkipDataset", [data.handle, _count(p, count, (1, 0, 2))], data)


def prefetch(p: Builder, data: Dataset, count: int | None = None) -> Dataset:
    options = (1, 2, _AUTOTUNE, *([] if p.is_v1 else [0]))
    return emit(p, "PrefetchDataset", [data.handle, _count(p, count, options)], data)


def shuffle(p: Builder, data: Dataset, count: int | None = None, *, reshuffle: bool | None = None) -> Dataset:
    """Seeded. One that reshuffles has a buffer of 1, as fusion with a repeat may change its stream."""
    reshuffle = p.choices.chance(0.5) if reshuffle is None else reshuffle
    inputs = [
        data.handle,
        _count(p, count, (1,) if reshuffle else (2, 1, 8)),
        *(_count(p, 7, ()) for _ in "ab"),
    ]
    return emit(p, "ShuffleDataset", inputs, data, reshuffle_each_iteration=reshuffle)


def shard(p: Builder, data: Dataset, count: int | None = None) -> Dataset:
    return emit(p, "ShardDataset", [data.handle, _count(p, count, (1, 2)), _count(p, 0, ())], data)


def doubled(p: Builder, data: Dataset) -> Dataset:
    return emit(p, "ConcatenateDataset", [data.handle, data.handle], data)


SOURCES: tuple[Callable[[Builder], Dataset], ...] = (numbers, slices, numbers, slices, single)
STAGES: tuple[Stage, ...] = (
    *(mapped, filtered) * 3,
    *(batch, repeat, shuffle, take_while, flat_map) * 2,
    *(unbatch, take, skip, prefetch, shard, doubled),
)


def iterator(
    b: Builder, stages: Sequence[Stage] | None = None, source: Callable[[Builder], Dataset] | None = None
) -> Dataset:
    """An iterator over a new pipeline: a source, then these stages or drawn ones."""
    if b.pure or b.root.closed or b.is_compiled or "XLA" in b.root.home:
        raise Unfit("no iterator here")
    p = Builder(b.draft)
    p.closed, p.pure, p.home = True, True, ""
    data = (source or b.choices.pick(SOURCES))(p)
    for stage in stages or ():
        data = stage(p, data)
    for _ in range(b.choices.below(5) if stages is None else 0):
        data = p.attempt(partial(b.choices.pick(STAGES), p, data)) or data
    with b.root.on(""):
        handle = b.root.emit("IteratorV2", (), Type("resource"))
    b.draft.datasets[handle.ref] = p.graph([data.handle])
    return replace(data, handle=handle)


def get_next(b: Builder, source: Dataset, after: Sequence[Value | str] = ()) -> Value:
    element = source.element
    with b.on(""):
        _, (value,) = b.effect(
            "IteratorGetNext",
            [source.handle],
            [element.type],
            after=after,
            span=element.span,
            output_shapes=(element.shape,),
        )
    b.offer(value)
    return value
