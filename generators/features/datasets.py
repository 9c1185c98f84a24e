"""tf.data pipelines. An element is a few tensors, and elements come in a fixed order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from grapfuzz.corpus.case import UNKNOWN, Graph, Shape, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control
from grapfuzz.generators.features.control import Body

_VARIANT = Type("variant")
_AUTOTUNE = -1
_MOST_COMPONENTS = 4


@dataclass(frozen=True)
class Dataset:
    handle: Value
    # The types and spans of an element's tensors; the refs mean nothing.
    components: tuple[Value, ...]
    is_infinite: bool = False

    @property
    def types(self) -> list[Type]:
        return [each.type for each in self.components]

    def reshaped(self, shape: Callable[[Shape], Shape]) -> "Dataset":
        components = (Value("", each.dtype, shape(each.shape), each.span) for each in self.components)
        return replace(self, components=tuple(components))


# Takes the pipeline's builder and the dataset so far. What else it takes is drawn unless it is given.
Stage: TypeAlias = Callable[..., Dataset]


def emit(p: Builder, op: str, inputs: Sequence[Value], like: Dataset, **attrs: Any) -> Dataset:
    """Add a dataset op whose elements are as in `like`."""
    if op in p.target.ops and "output_types" in p.target.ops[op].attrs:
        attrs["output_types"] = tuple(each.dtype for each in like.components)
    shapes = tuple(each.shape for each in like.components)
    return replace(like, handle=p.emit(op, inputs, _VARIANT, output_shapes=shapes, **attrs))


def _count(p: Builder, given: int | None, options: Sequence[int] = ()) -> Value:
    return p.const(p.choices.pick(options) if given is None else given, "int64")


def _require_one_shape(data: Dataset) -> None:
    if any(UNKNOWN in each.shape for each in data.components):
        raise Unfit("the elements differ in shape")


def numbers(p: Builder, count: int | None = None) -> Dataset:
    stop = _count(p, count, (3, 2, 4, 1, 6, 0))
    like = Dataset(stop, (Value("", "int64", (), spans.hull(stop.span, spans.ZERO)),))
    return emit(p, "RangeDataset", [_count(p, 0), stop, _count(p, 1)], like)


def slices(p: Builder) -> Dataset:
    count = p.choices.between(1, 5)
    values = [
        p.constant(p.dtype_for("Add"), (count, *p.shape(range(3), filled=True)))
        for _ in range(p.choices.weighted(weights.COMPONENTS))
    ]
    return emit(p, "TensorSliceDataset", values, Dataset(values[0], tuple(values)).reshaped(lambda s: s[1:]))


def single(p: Builder, *values: Value) -> Dataset:
    values = values or (p.constant(p.dtype_for("Add"), p.shape(range(3), filled=True)),)
    return emit(p, "TensorDataset", values, Dataset(values[0], values))


def function(
    p: Builder, data: Dataset, body: Body, *, closed: bool | None = None
) -> tuple[Graph, list[Value], list[Value]]:
    """A function of an element, its results, and the values that it captures: none if it is `closed`."""
    _require_one_shape(data)
    inner, parameters = control.enter(p, data.components)
    inner.closed = p.choices.chance(0.5) if closed is None else closed
    results = list(map(inner.local, control.listed(body(inner, *parameters))))
    captured = list(inner.captures)
    return control.close(inner, parameters, captured, results), results, captured


def _transformed(b: Builder, *components: Value) -> list[Value]:
    """Mostly each one changed. Some are passed on as they came, dropped, swapped or given twice."""

    def changed(x: Value) -> Value:
        if b.choices.chance(0.2):
            return b.choices.pick((x, b.identity(x)))
        if x.dtype == "int64" and b.choices.chance(0.5):
            x = b.op("Cast", x, "float32")
        return b.op(b.choices.pick(("Add", "Mul", "Sub", "Maximum")), x)

    if b.choices.chance(0.25):
        components = tuple(b.choices.pick(components) for _ in range(b.choices.weighted(weights.COMPONENTS)))
    results = list(map(changed, components))
    return b.outputs(b.op("IdentityN", results))[::-1] if b.choices.chance(0.1) else results


def _accepted(b: Builder, *components: Value) -> Value:
    if b.choices.chance(0.15):
        return b.const(True, "bool")
    truth = control.truth_of(b, b.choices.pick(components))
    return b.later_output(truth) if b.choices.chance(0.1) else truth


def mapped(
    p: Builder,
    data: Dataset,
    body: Body = _transformed,
    *,
    parallel: bool | None = None,
    closed: bool | None = None,
) -> Dataset:
    graph, results, captured = function(p, data, body, closed=closed)
    if not all(each.is_plain for each in results):
        raise Unfit("no element can hold this value")
    like, inputs = replace(data, components=tuple(results)), [data.handle, *captured]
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


def _repeated(b: Builder, *components: Value) -> Dataset:
    return repeat(b, single(b, *components), b.choices.between(1, 2))


def flat_map(p: Builder, data: Dataset, inner: Callable[..., Dataset] = _repeated) -> Dataset:
    """Or an interleave. `inner` builds a dataset in a function, from a builder and an element's tensors."""
    if data.is_infinite and inner is not _repeated:
        raise Unfit("it might go through empty datasets for ever")
    made: list[Dataset] = []

    def body(b: Builder, *components: Value) -> Value:
        made.append(inner(b, *components))
        return made[0].handle

    graph, _, _ = function(p, data, body, closed=True)
    like = replace(made[0], is_infinite=data.is_infinite or made[0].is_infinite)
    if p.choices.chance(0.7):
        return emit(p, "FlatMapDataset", [data.handle], like, f=graph)
    inputs = [data.handle, _count(p, None, (2, 1)), _count(p, None, (1, 2))]
    if p.choices.chance(0.6):
        return emit(p, "InterleaveDataset", inputs, like, f=graph)
    buffers_and_calls = [_count(p, None, (_AUTOTUNE, 1)) for _ in range(3)]
    return emit(p, "ParallelInterleaveDatasetV4", [*inputs, *buffers_and_calls], like, f=graph)


def batch(
    p: Builder, data: Dataset, size: int | None = None, *, drop_remainder: bool | None = None
) -> Dataset:
    _require_one_shape(data)
    size = size or p.choices.between(1, 3)
    drop = p.choices.chance(0.6) if drop_remainder is None else drop_remainder
    like = data.reshaped(lambda shape: (size if drop else UNKNOWN, *shape))
    return emit(p, "BatchDatasetV2", [data.handle, _count(p, size), p.const(drop, "bool")], like)


def unbatch(p: Builder, data: Dataset) -> Dataset:
    lengths = {each.shape[:1] for each in data.components}
    if len(lengths) > 1 or any(not each.shape or 0 in each.shape for each in data.components):
        raise Unfit("nothing to unbatch")
    op = "UnbatchDataset" if "UnbatchDataset" in p.target.ops else "ExperimentalUnbatchDataset"
    return emit(p, op, [data.handle], data.reshaped(lambda shape: shape[1:]))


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
    inputs = [data.handle, _count(p, count, (1,) if reshuffle else (2, 1, 8)), _count(p, 7), _count(p, 7)]
    if "ShuffleDatasetV3" not in p.target.ops or p.choices.chance(0.6):
        return emit(p, "ShuffleDataset", inputs, data, reshuffle_each_iteration=reshuffle)
    generator = p.emit("DummySeedGenerator", (), Type("resource"))
    return emit(p, "ShuffleDatasetV3", [*inputs, generator], data, reshuffle_each_iteration=reshuffle)


def shard(p: Builder, data: Dataset, count: int | None = None) -> Dataset:
    return emit(p, "ShardDataset", [data.handle, _count(p, count, (1, 2)), _count(p, 0)], data)


def joined(p: Builder, data: Dataset, other: Dataset | None = None) -> Dataset:
    """The two one after the other, or side by side. By default the other is the same one."""
    first, second = p.choices.shuffled([data, other or data])
    handles, pairs = [first.handle, second.handle], zip(first.components, second.components, strict=False)
    if first.types == second.types and p.choices.chance(0.6):
        either = tuple(Value("", x.dtype, x.shape, spans.hull(x.span, y.span)) for x, y in pairs)
        like = Dataset(first.handle, either, first.is_infinite or second.is_infinite)
        return emit(p, "ConcatenateDataset", handles, like)
    both = first.components + second.components
    if len(both) > _MOST_COMPONENTS:
        raise Unfit("too many components")
    return emit(
        p, "ZipDataset", handles, Dataset(first.handle, both, first.is_infinite and second.is_infinite)
    )


def _raising(b: Builder, *components: Value) -> list[Value]:
    """The element, or for some elements an error."""
    x = components[0]
    index = b.op("Cast", control.truth_of(b, x), "int32")
    return [b.emit("Gather", [b.op("ExpandDims", x, 0), index], x.type, span=x.span), *components[1:]]


def despite_errors(p: Builder, data: Dataset, stages: Sequence[Stage] = ()) -> Dataset:
    """Some elements raise an error, which passes through these stages or a drawn one and is swallowed."""
    if data.is_infinite:
        raise Unfit("it might swallow errors for ever")
    data = mapped(p, data, _raising, closed=True)
    options: Sequence[Stage] = (batch, filtered, prefetch)
    for stage in stages or [p.choices.pick(options)]:
        data = stage(p, data)
    return emit(p, "IgnoreErrorsDataset", [data.handle], data)


SOURCES: tuple[Callable[[Builder], Dataset], ...] = (numbers, slices, numbers, slices, single)
STAGES: tuple[Stage, ...] = (
    *(mapped, filtered) * 3,
    *(batch, repeat, shuffle, take_while, flat_map) * 2,
    *(unbatch, take, skip, prefetch, shard, joined, despite_errors),
)


def any_stage(p: Builder, data: Dataset) -> Dataset:
    return p.attempt(partial(p.choices.pick(STAGES), p, data)) or data


def through(p: Builder, data: Dataset, stages: Sequence[Stage]) -> Dataset:
    """The dataset behind the stages. One on the way there may be read a second time."""
    earlier = []
    for stage in stages:
        earlier.append(data)
        data = stage(p, data)
    if earlier and p.choices.chance(weights.SHARED_DATASET):
        return p.attempt(partial(joined, p, data, p.choices.pick(earlier))) or data
    return data


def iterator(b: Builder, stages: Sequence[Stage] | None = None) -> Dataset:
    """An iterator over a new pipeline: a source, then these stages or drawn ones."""
    if b.pure or b.root.closed or b.is_compiled or "XLA" in b.root.home:
        raise Unfit("no iterator here")
    p = Builder(b.draft)
    p.closed, p.pure, p.home = True, True, ""
    data = through(
        p, b.choices.pick(SOURCES)(p), [any_stage] * b.choices.below(5) if stages is None else stages
    )
    with b.root.on(""):
        handle = b.root.emit("IteratorV2", (), Type("resource"))
    b.draft.datasets[handle.ref] = p.graph([data.handle])
    return replace(data, handle=handle)


def get_next(b: Builder, source: Dataset) -> list[Value]:
    span = spans.hull(*(each.span for each in source.components))
    shapes = tuple(each.shape for each in source.components)
    with b.on(""):
        _, values = b.effect(
            "IteratorGetNext", [source.handle], source.types, span=span, output_shapes=shapes
        )
    b.offer(*values)
    return values
