"""The stages that call a function on each element, and the functions that they call."""

from collections.abc import Sequence
from dataclasses import replace

from grapfuzz.corpus.case import UNKNOWN, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control
from grapfuzz.generators.features.control import Body
from grapfuzz.generators.features.datasets.dataset import (
    AUTOTUNE,
    Dataset,
    Stage,
    count,
    emit,
    flags,
    function,
    ordered,
)


def transformed(b: Builder, *components: Value) -> list[Value]:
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
    if b.choices.chance(0.1):
        b.attempt(lambda: b.control(b.identity(components[0]), results[-1]))
    return b.outputs(b.op("IdentityN", results))[::-1] if b.choices.chance(0.1) else results


def stateful(b: Builder, *components: Value) -> list[Value]:
    """As `transformed`, with an op in the middle that has state by the registry, and changes no value."""

    def through_state(b: Builder, x: Value) -> Value:
        if b.choices.chance(0.35):
            return b.emit("DeepCopy", [x], x.type, span=x.span)
        drawn = b.emit("RandomUniform", [b.op("Shape", x, out_type="int32")], Type("float32", x.shape))
        return b.identity(x, [drawn])

    first, *rest = transformed(b, *components)
    first = control.call(b, through_state, [first])[0] if b.choices.chance(0.15) else through_state(b, first)
    return transformed(b, first, *rest)


def accepted(b: Builder, *components: Value) -> Value:
    if b.choices.chance(0.15):
        return b.const(True, "bool")
    truth = control.truth_of(b, b.choices.pick(components))
    return b.later_output(truth) if b.choices.chance(0.1) else truth


def raising(b: Builder, *components: Value) -> list[Value]:
    """The element, or for some elements an error."""
    x = components[0]
    index = b.op("Cast", control.truth_of(b, x), "int32")
    return [b.emit("Gather", [b.op("ExpandDims", x, 0), index], x.type, span=x.span), *components[1:]]


def mapped(
    p: Builder,
    data: Dataset,
    body: Body = transformed,
    *,
    parallel: bool | None = None,
    closed: bool | None = None,
) -> Dataset:
    f = function(p, data.components, body, closed=closed)
    like, inputs = _giving(data, f.results), [data.handle, *f.captured]
    attrs = flags(p, "preserve_cardinality")
    if not (p.choices.chance(0.3) if parallel is None else parallel):
        return emit(p, "MapDataset", inputs, like, f=f.graph, **attrs, **flags(p, "force_synchronous"))
    is_first_version = "ParallelMapDatasetV2" not in p.target.ops or p.choices.chance(0.15)
    calls = p.const(p.choices.pick((AUTOTUNE, AUTOTUNE, 2, 1)), "int32" if is_first_version else "int64")
    op = "ParallelMapDataset" if is_first_version else "ParallelMapDatasetV2"
    return emit(p, op, [*inputs, calls], like, f=f.graph, **attrs, **ordered(p))


def mapped_and_batched(p: Builder, data: Dataset, body: Body = transformed) -> Dataset:
    """The op that tf.data's own fusion makes, which a user may write too."""
    f, size, drop = function(p, data.components, body), p.choices.between(1, 3), p.choices.chance(0.7)
    like = _giving(data, f.results).reshaped(lambda shape: (size if drop else UNKNOWN, *shape))
    operands = [count(p, size), count(p, None, (AUTOTUNE, 2)), p.const(drop, "bool")]
    return emit(p, "MapAndBatchDataset", [data.handle, *f.captured, *operands], like, f=f.graph)


def scanned(p: Builder, data: Dataset) -> Dataset:
    """Each element with its first tensor taken from the element before."""
    first = data.components[0]
    if not first.is_plain:
        raise Unfit("no state can hold this value")
    state = p.const(0, first.dtype, first.shape)
    held = Value("", first.dtype, first.shape, spans.hull(first.span, spans.ZERO))
    f = function(p, [held, *data.components], lambda b, last, x, *rest: [x, last, *rest], closed=True)
    like = _giving(data, f.results[1:])
    return emit(p, "ScanDataset", [data.handle, state], like, f=f.graph, Tstate=(first.dtype,))


def _giving(data: Dataset, results: Sequence[Value]) -> Dataset:
    if not all(each.is_plain for each in results):
        raise Unfit("no element can hold this value")
    return replace(data, components=tuple(results))


def filtered(p: Builder, data: Dataset, body: Body = accepted, *, closed: bool | None = None) -> Dataset:
    if data.is_infinite:
        raise Unfit("it might search for ever")
    f = function(p, data.components, body, closed=closed)
    return emit(p, "FilterDataset", [data.handle, *f.captured], data, predicate=f.graph)


def take_while(p: Builder, data: Dataset) -> Dataset:
    f = function(p, data.components, accepted)
    return emit(p, "TakeWhileDataset", [data.handle, *f.captured], data, predicate=f.graph)


def despite_errors(p: Builder, data: Dataset, stages: Sequence[Stage]) -> Dataset:
    """Some elements raise an error, which passes through these stages and is swallowed."""
    if data.is_infinite:
        raise Unfit("it might swallow errors for ever")
    data = mapped(p, data, raising, closed=True)
    for stage in stages:
        data = stage(p, data)
    return emit(p, "IgnoreErrorsDataset", [data.handle], data)
