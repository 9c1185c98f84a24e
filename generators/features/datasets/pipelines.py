"""Whole datasets, and the two ways to read one: by an iterator, and by an op of the graph that runs it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import msgspec

from grapfuzz.corpus.case import Option, Type
from grapfuzz.corpus.case.marks import SIDES_OPTIONS
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features.datasets import functions, nesting, sources, stages
from grapfuzz.generators.features.datasets.dataset import Dataset, Stage, emit, function

_MOST_FOLDED = 8
# None of them may change an element.
_TUNING: dict[str, tuple[Option, ...]] = {
    "autotune_options.enabled": (False,),
    "autotune_options.autotune_algorithm": ("GRADIENT_DESCENT", "MAX_PARALLELISM", "HILL_CLIMB"),
    "autotune_options.ram_budget": (1, 1 << 20),
    "distribute_options.num_devices": (2, 3),
    "threading_options.max_intra_op_parallelism": (1, 2),
    "threading_options.private_threadpool_size": (1, 2),
    "apply_default_optimizations": (False,),
    "deterministic": (True,),
    "warm_start": (True, False),
}


def _despite_errors(p: Builder, data: Dataset) -> Dataset:
    options: Sequence[Stage] = (stages.batch, functions.filtered, stages.prefetch, functions.mapped)
    return functions.despite_errors(p, data, [p.choices.pick(options)])


def _with_folds(p: Builder, data: Dataset) -> Dataset:
    """A map whose function builds a dataset and folds it."""

    def body(b: Builder, *_: Value) -> list[Value]:
        return folded(b, any_stage(b, sources.any_source(b)))

    return functions.mapped(p, data, body, parallel=False)


_STAGES: dict[Stage, int] = {
    **dict.fromkeys((functions.mapped, functions.filtered), 6),
    **dict.fromkeys((stages.batch, stages.repeat, stages.shuffle, nesting.flat_map), 4),
    **dict.fromkeys((functions.take_while, stages.unbatch, stages.take, stages.skip), 2),
    **dict.fromkeys((stages.prefetch, stages.shard, stages.joined, _despite_errors), 2),
    **dict.fromkeys((functions.scanned, functions.mapped_and_batched, nesting.windowed), 1),
    **dict.fromkeys((stages.cache, stages.threaded, _with_folds), 1),
}


def any_stage(p: Builder, data: Dataset) -> Dataset:
    return p.attempt(partial(p.choices.weighted(_STAGES), p, data)) or data


def through(p: Builder, data: Dataset, steps: Sequence[Stage]) -> Dataset:
    """The dataset behind the stages. One on the way there may be read a second time."""
    earlier = []
    for stage in steps:
        earlier.append(data)
        data = stage(p, data)
    if earlier and p.choices.chance(weights.SHARED_DATASET):
        return p.attempt(partial(stages.joined, p, data, p.choices.pick(earlier))) or data
    return data


def iterator(b: Builder, steps: Sequence[Stage] | None = None) -> Dataset:
    """An iterator over a new pipeline: a source, then these stages or drawn ones."""
    if b.pure or b.root.closed or b.is_compiled or "XLA" in b.root.home:
        raise Unfit("no iterator here")
    p = Builder(b.draft)
    p.closed, p.pure, p.home = True, True, ""
    data = through(p, sources.any_source(p), [any_stage] * b.choices.below(5) if steps is None else steps)
    with b.root.on(""):
        handle = b.root.emit("IteratorV2", (), Type("resource"))
    b.draft.datasets[handle.ref] = p.graph([data.handle])
    if not b.draft.settings.xla and b.choices.chance(weights.TUNED_DATASET):
        _tune(b)
    return replace(data, handle=handle)


def _tune(b: Builder) -> None:
    path, settings = b.choices.pick(tuple(_TUNING)), b.draft.settings
    if path in b.target.data_fields:
        option = {path: b.choices.pick(_TUNING[path])}
        b.draft.settings = msgspec.structs.replace(settings, data=settings.data | option)


def get_next(b: Builder, source: Dataset, op: str = "IteratorGetNext") -> list[Value]:
    span = spans.hull(*(each.span for each in source.components))
    shapes = tuple(each.shape for each in source.components)
    with b.on(""):
        _, values = b.effect(op, [source.handle], source.types, span=span, output_shapes=shapes)
    b.offer(*values)
    return values


def any_read(b: Builder) -> str:
    """A read of a bare source, by name. The op that blocks its thread would starve a parallel stage."""
    op = "IteratorGetNextSync" if b.choices.chance(0.2) and not b.draft.settings.xla else "IteratorGetNext"
    return get_next(b, iterator(b, ()), op)[0].node


def _with_options(b: Builder, data: Dataset, most: int) -> Value:
    """The first few elements, for an op of the graph to run."""
    if b.draft.settings.xla or "XLA" in b.runs_on or not b.target.data_fields:
        raise Unfit("no side's options can be set here")
    data = stages.take(b, data, most)
    return emit(b, "OptionsDataset", [data.handle], data, **{SIDES_OPTIONS: True}).handle


def first_element(b: Builder, data: Dataset) -> list[Value]:
    """Or zeros, if there is none."""
    if not all(each.is_plain for each in data.components):
        raise Unfit("no zeros can stand in for this element")
    zeros = sources.single(b, *(b.const(0, each.dtype, each.shape) for each in data.components))
    data = stages.concatenated(b, data, zeros)
    span, shapes = (
        spans.hull(*(each.span for each in data.components)),
        tuple(each.shape for each in data.components),
    )
    handle = _with_options(b, data, 1)
    return b.emit_all("DatasetToSingleElement", [handle], data.types, span=span, output_shapes=shapes)[1]


def folded(b: Builder, data: Dataset) -> list[Value]:
    """The number of the first few elements, and their sums with alternating signs, which tell their order."""
    summed = [each for each in data.components if each.is_plain and each.dtype in b.dtypes_for("Sub")]
    reach = _MOST_FOLDED * max([1, *(each.span.reach for each in summed)])
    firsts = [b.const(0, "int64"), *(b.const(0, each.dtype, each.shape) for each in summed)]

    def body(inner: Builder, seen: Value, *rest: Value) -> list[Value]:
        sums, element = rest[: len(summed)], rest[len(summed) :]
        terms = [x for x, each in zip(element, data.components, strict=True) if each in summed]
        return [
            inner.op("Add", seen, inner.const(1, "int64")),
            *(inner.emit("Sub", pair, pair[0].type) for pair in zip(terms, sums, strict=True)),
        ]

    f = function(b, [*firsts, *data.components], body, closed=True)
    return b.emit_all(
        "ReduceDataset",
        [_with_options(b, data, _MOST_FOLDED), *firsts],
        [each.type for each in firsts],
        span=spans.around(reach),
        f=f.graph,
        Tstate=tuple(each.dtype for each in firsts),
        output_shapes=tuple(each.shape for each in firsts),
    )[1]
