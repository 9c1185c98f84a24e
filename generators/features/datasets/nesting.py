"""Datasets that are built in the functions of other datasets, or are their elements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features.datasets import functions, sources, stages
from grapfuzz.generators.features.datasets.dataset import (
    AUTOTUNE,
    Dataset,
    Function,
    Stage,
    count,
    emit,
    function,
    ordered,
    require_one_shape,
)

# Builds a dataset in a function, from the function's builder and an element's tensors.
Inner: TypeAlias = Callable[..., Dataset]

PARALLEL = {
    "ParallelInterleaveDatasetV4": 5,
    "ParallelInterleaveDatasetV3": 1,
    "ParallelInterleaveDatasetV2": 1,
    "LegacyParallelInterleaveDatasetV2": 1,
}
_FLATTENING = {"FlatMapDataset": 22, "InterleaveDataset": 8, **PARALLEL}
_A_DATASET = Value("", "variant", ())


def repeated(b: Builder, *components: Value) -> Dataset:
    return stages.repeat(b, sources.single(b, *components), b.choices.between(1, 2))


def behind_no_files(p: Builder, data: Dataset) -> Dataset:
    """The same elements, behind all that a reader finds in no files."""
    require_one_shape(data)

    def zeros(inner: Builder, _: Value) -> list[Value]:
        return [inner.const(0, each.dtype, each.shape) for each in data.components]

    nothing = functions.mapped(p, sources.no_files(p), zeros, parallel=False, closed=True)
    return stages.concatenated(p, nothing, data)


def after_no_files(b: Builder, *components: Value) -> Dataset:
    return behind_no_files(b, sources.single(b, *components))


def flat_map(
    p: Builder, data: Dataset, inner: Inner = repeated, *, op: str | None = None, **attrs: str
) -> Dataset:
    """Or an interleave. Now and then a map makes the datasets, which are elements until then."""
    if data.is_infinite and inner not in (repeated, after_no_files):
        raise Unfit("it might go through empty datasets for ever")
    f, made = _making(p, data.components, inner)
    like = replace(made, is_infinite=data.is_infinite or made.is_infinite)
    if op is None and p.choices.chance(0.12):
        nested = replace(data, components=(_A_DATASET,))
        data = emit(p, "MapDataset", [data.handle, *f.captured], nested, f=f.graph)
        f = function(p, [_A_DATASET], lambda b, handle: b.identity(handle), closed=True)
    return _flattened(p, data, f, like, op, attrs)


def windowed(p: Builder, data: Dataset, within: Stage = stages.batch) -> Dataset:
    """Each window is a dataset for each component. A function zips them, and takes them through a stage."""
    require_one_shape(data)
    if data.is_infinite:
        raise Unfit("it might go through empty windows for ever")

    def inner(b: Builder, *windows: Value) -> Dataset:
        whole = replace(data, handle=windows[0])
        return within(b, emit(b, "ZipDataset", windows, whole) if len(windows) > 1 else whole)

    nested = replace(data, components=(_A_DATASET,) * len(data.components))
    sizes = [count(p, None, options) for options in ((2, 3, 1), (2, 1), (1, 2))]
    windows = emit(p, "WindowDataset", [data.handle, *sizes, p.const(p.choices.chance(0.3), "bool")], nested)
    f, made = _making(p, nested.components, inner)
    return _flattened(p, windows, f, made, None, {})


def _making(p: Builder, arguments: Sequence[Value], inner: Inner) -> tuple[Function, Dataset]:
    """The function, and the dataset that it makes. That waits for whatever else the function keeps."""
    made: list[Dataset] = []

    def body(b: Builder, *components: Value) -> Value:
        made.append(inner(b, *components))
        # Python returns every result through an Identity.
        return b.identity(made[0].handle, b.kept) if b.kept or b.choices.chance(0.5) else made[0].handle

    return function(p, arguments, body), made[0]


def _flattened(
    p: Builder, data: Dataset, f: Function, like: Dataset, op: str | None, attrs: dict[str, str]
) -> Dataset:
    op = op or p.choices.weighted(
        {name: share for name, share in _FLATTENING.items() if name in p.target.ops}
    )
    inputs = [data.handle, *f.captured]
    if op != "FlatMapDataset":
        inputs += [count(p, None, (2, 1)), count(p, None, (1, 2))]
    if op in PARALLEL:
        # What follows the dataset, the captured values, the cycle and the block sizes buffers and threads.
        tuning = len(p.target.ops[op].inputs) - 4 if op in p.target.ops else 0
        inputs += [count(p, None, (1,) if op.startswith("Legacy") else (AUTOTUNE, 1)) for _ in range(tuning)]
        attrs = attrs or ordered(p)
    return emit(p, op, inputs, like, f=f.graph, **attrs)
