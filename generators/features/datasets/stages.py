"""The stages that regroup, repeat or drop elements, and call no function."""

from dataclasses import replace

from grapfuzz.corpus.case import UNKNOWN, Type
from grapfuzz.corpus.case.marks import APPLIES
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features.datasets.dataset import (
    AUTOTUNE,
    Dataset,
    any_count,
    count,
    emit,
    flags,
    ordered,
    require_one_shape,
)

_MOST_COMPONENTS = 4
_BATCHES = {"BatchDatasetV2": 8, "ParallelBatchDataset": 1, "PaddedBatchDatasetV2": 1}


def batch(p: Builder, data: Dataset, size: int | None = None, *, op: str | None = None) -> Dataset:
    require_one_shape(data)
    op, size, drop = (
        op or p.choices.weighted(_BATCHES),
        size or p.choices.between(1, 3),
        p.choices.chance(0.6),
    )
    like = data.reshaped(lambda shape: (size if drop else UNKNOWN, *shape))
    between, attrs = list[Value](), dict[str, object](flags(p, "parallel_copy"))
    if op == "ParallelBatchDataset":
        between, attrs = [count(p, None, (AUTOTUNE, 2))], attrs | ordered(p)
    elif op == "PaddedBatchDatasetV2":
        between = [p.const([-1] * each.rank, "int64", (each.rank,)) for each in data.components]
        between += [p.const(0, each.dtype) for each in data.components]
        attrs["N"] = len(data.components)
    return emit(p, op, [data.handle, count(p, size), *between, p.const(drop, "bool")], like, **attrs)


def unbatch(p: Builder, data: Dataset) -> Dataset:
    lengths = {each.shape[:1] for each in data.components}
    if len(lengths) > 1 or any(not each.shape or 0 in each.shape for each in data.components):
        raise Unfit("nothing to unbatch")
    op = "UnbatchDataset" if "UnbatchDataset" in p.target.ops else "ExperimentalUnbatchDataset"
    return emit(p, op, [data.handle], data.reshaped(lambda shape: shape[1:]))


def repeat(p: Builder, data: Dataset, times: int | None = None) -> Dataset:
    epochs = count(p, times, (2, 1, 0, -1))
    like = replace(data, is_infinite=data.is_infinite or epochs.span.low < 0)
    return emit(p, "RepeatDataset", [data.handle, epochs], like)


def take(p: Builder, data: Dataset, most: int | None = None) -> Dataset:
    taken = any_count(p, most, (2, 3, 1, 0, -1))
    like = replace(data, is_infinite=data.is_infinite and taken.span.low < 0)
    return emit(p, "TakeDataset", [data.handle, taken], like)


def skip(p: Builder, data: Dataset, most: int | None = None) -> Dataset:
    return emit(p, "SkipDataset", [data.handle, any_count(p, most, (1, 0, 2))], data)


def prefetch(p: Builder, data: Dataset, size: int | None = None) -> Dataset:
    buffer = count(p, size, (1, 2, AUTOTUNE, *([] if p.is_v1 else [0])))
    attrs = {"legacy_autotune": False} if p.choices.chance(0.2) else {}
    return emit(p, "PrefetchDataset", [data.handle, buffer], data, **attrs)


def shuffle(p: Builder, data: Dataset, *, reshuffle: bool | None = None) -> Dataset:
    """Seeded. One that reshuffles has a buffer of 1, as fusion with a repeat may change its stream."""
    reshuffle = p.choices.chance(0.5) if reshuffle is None else reshuffle
    buffer, seeds = count(p, None, (1,) if reshuffle else (2, 1, 8)), [count(p, 7), count(p, 7)]
    if "ShuffleDatasetV3" not in p.target.ops or p.choices.chance(0.5):
        return emit(
            p, "ShuffleDataset", [data.handle, buffer, *seeds], data, reshuffle_each_iteration=reshuffle
        )
    generator = p.emit("DummySeedGenerator", (), Type("resource"))
    if reshuffle and p.choices.chance(0.3):  # It has no seeds, and with that buffer needs none.
        return emit(p, "ShuffleDatasetV2", [data.handle, buffer, generator], data)
    inputs = [data.handle, buffer, *seeds, generator]
    return emit(p, "ShuffleDatasetV3", inputs, data, reshuffle_each_iteration=reshuffle)


def shard(p: Builder, data: Dataset, shards: int | None = None) -> Dataset:
    total = count(p, shards, (1, 2))
    return emit(p, "ShardDataset", [data.handle, total, count(p, p.choices.below(int(total.span.low)))], data)


def cache(p: Builder, data: Dataset) -> Dataset:
    return emit(p, "CacheDataset", [data.handle, p.const("", "string")], data)


def threaded(p: Builder, data: Dataset) -> Dataset:
    op = p.choices.pick(("MaxIntraOpParallelismDataset", "PrivateThreadPoolDataset"))
    return emit(p, op, [data.handle, count(p, None, (1, 2))], data)


def joined(p: Builder, data: Dataset, other: Dataset | None = None) -> Dataset:
    """The two one after the other, or side by side. By default the other is the same one."""
    first, second = p.choices.shuffled([data, other or data])
    if first.types == second.types and p.choices.chance(0.6):
        return concatenated(p, first, second)
    both = first.components + second.components
    if len(both) > _MOST_COMPONENTS:
        raise Unfit("too many components")
    like = Dataset(first.handle, both, first.is_infinite and second.is_infinite)
    return emit(p, "ZipDataset", [first.handle, second.handle], like)


def concatenated(p: Builder, first: Dataset, second: Dataset) -> Dataset:
    pairs = zip(first.components, second.components, strict=True)
    either = tuple(Value("", x.dtype, x.shape, spans.hull(x.span, y.span)) for x, y in pairs)
    like = Dataset(first.handle, either, first.is_infinite or second.is_infinite)
    return emit(p, "ConcatenateDataset", [first.handle, second.handle], like)


def rewritten(p: Builder, data: Dataset, name: str) -> Dataset:
    """Through a rewrite that no option asks for, by tf.data's own driver if that knows it.

    The driver always adds the two rewrites that size the pools of threads.
    """
    if not p.target.data_fields:
        raise Unfit("the target cannot leave the op out")
    marked = {APPLIES: name}
    if name == "replicate_on_split":
        return emit(p, "RewriteDataset", [data.handle, p.const(name, "string")], data, **marked)
    none = p.const([], "string", (0,))
    inputs = [data.handle, p.const([name], "string"), none, none]
    configs = (f"{name}:autotune:{'false' if p.choices.chance(0.1) else 'true'}",)
    return emit(p, "OptimizeDatasetV2", inputs, data, optimization_configs=configs, **marked)
