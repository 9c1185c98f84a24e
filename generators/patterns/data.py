"""The rewrites of tf.data, in optimizers/data/."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from grapfuzz.corpus.case import UNKNOWN
from grapfuzz.corpus.case.marks import APPLIES
from grapfuzz.generators import hazards
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import datasets
from grapfuzz.generators.features.datasets import Dataset, Stage, functions, nesting, sources, stages
from grapfuzz.generators.features.datasets.dataset import count, emit
from grapfuzz.generators.features.datasets.functions import filtered, mapped
from grapfuzz.generators.features.datasets.stages import batch, prefetch
from grapfuzz.generators.pattern import Pattern, pattern
from grapfuzz.generators.patterns.parts import mostly

# Draws the stages that a rewrite matches.
Match: TypeAlias = Callable[[Builder], list[Stage]]

# By default an earlier rewrite turns the map into an op that this one does not match.
_PREEMPTED = {"map_and_filter_fusion": {"map_parallelization": False}}
_SHARD_POLICIES = {"AUTO": 0, "FILE": 1, "DATA": 2, "HINT": 3, "OFF": -1}


def rewrite(match: Match) -> Pattern:
    """The stages that the pass of this name matches, among drawn ones, somewhere that they are read."""

    def among_others(b: Builder) -> list[Value]:
        steps, where = [*_some(b), *match(b), *_some(b)], b.choices.weighted(weights.DATASET_PLACES)
        if where == "graph":
            read = mostly(b, datasets.folded, datasets.first_element)
            return read(b, datasets.through(b, datasets.any_source(b), steps))
        return datasets.get_next(b, datasets.iterator(b, steps if where == "pipeline" else [_nested(steps)]))

    among_others.__name__ = name = match.__name__
    return pattern(name, data={name: True} | _PREEMPTED.get(name, {}))(among_others)


def applied(match: Match) -> Pattern:
    """For a pass that no option runs: the stages that it matches, and then the op that applies it."""

    def then_applied(b: Builder) -> list[Value]:
        steps: list[Stage] = [*_some(b), *match(b), *_some(b), partial(stages.rewritten, name=name)]
        return datasets.get_next(b, datasets.iterator(b, steps))

    then_applied.__name__ = name = match.__name__
    return pattern(name)(then_applied)


def _some(b: Builder) -> list[Stage]:
    return [datasets.any_stage] * b.choices.pick((0, 0, 1))


def _nested(steps: Sequence[Stage]) -> Stage:
    """A pipeline is rewritten as it was serialized, with constants for operands and no node shared.

    A function is rewritten as it was written, so only there can the stages meet hazards.
    """

    def among_hazards(b: Builder, source: Dataset) -> Dataset:
        start, b.pure = len(b.nodes), False
        data = datasets.through(b, source, steps)
        made = b.made_since(start)
        for _ in range(b.choices.weighted(weights.MANY_HAZARDS)):
            hazards.apply(b, made, [data.handle])
        return data

    def inner(b: Builder, *components: Value) -> Dataset:
        is_of_element = b.choices.chance(0.3)
        return among_hazards(b, sources.single(b, *components) if is_of_element else datasets.any_source(b))

    def stage(p: Builder, data: Dataset) -> Dataset:
        if p.choices.chance(0.15):
            return nesting.windowed(p, data, among_hazards)
        return nesting.flat_map(p, data, inner)

    return stage


def _copied(b: Builder, *components: Value) -> list[Value]:
    """The element as it came, or nearly: in another order, in part, or through an op with state."""
    if b.choices.chance(0.1):
        return [b.emit("DeepCopy", [each], each.type, span=each.span) for each in components]
    chosen = mostly(b, components, components[::-1], components[:1])
    return [b.choices.pick((b.identity(each), each)) for each in chosen]


def _mostly_plain(b: Builder, stage: Stage, **fixed: object) -> Stage:
    """Fusions and parallelizations spare a function that captures a value or has state."""
    body = {"body": functions.stateful} if stage is mapped and b.choices.chance(0.12) else {}
    return partial(stage, closed=mostly(b, True, False), **body, **fixed)


def _interleave(b: Builder, inner: nesting.Inner = nesting.repeated, **attrs: Any) -> Stage:
    return partial(nesting.flat_map, inner=inner, op=b.choices.weighted(nesting.PARALLEL), **attrs)


def _asynchronous(b: Builder) -> list[Stage]:
    options: Sequence[Stage] = (
        prefetch,
        prefetch,
        partial(mapped, parallel=True),
        partial(batch, op="ParallelBatchDataset"),
        functions.mapped_and_batched,
        _interleave(b),
    )
    return [b.choices.pick(options) for _ in range(b.choices.between(1, 2))]


@rewrite
def noop_elimination(b: Builder) -> list[Stage]:
    """Stages whose count makes them do nothing, and as often some that it does not."""
    idle: tuple[Stage, ...] = (
        partial(stages.take, most=b.choices.pick((-1, -2, 0, 1))),
        partial(stages.skip, most=b.choices.below(2)),
        partial(stages.repeat, times=b.choices.pick((1, 1, 0, 2))),
        partial(prefetch, size=0),
        partial(stages.shard, shards=b.choices.between(1, 2)),
        partial(mapped, body=_copied),
    )
    return [b.choices.pick(idle) for _ in range(b.choices.between(1, 2))]


@rewrite
def shuffle_and_repeat_fusion(b: Builder) -> list[Stage]:
    return [partial(stages.shuffle, reshuffle=mostly(b, True, False)), stages.repeat]


@rewrite
def map_parallelization(b: Builder) -> list[Stage]:
    return [_mostly_plain(b, mapped, parallel=False) for _ in range(b.choices.between(1, 2))]


@rewrite
def map_fusion(b: Builder) -> list[Stage]:
    return [_mostly_plain(b, mapped, parallel=mostly(b, True, False)) for _ in range(b.choices.between(2, 3))]


@rewrite
def filter_fusion(b: Builder) -> list[Stage]:
    return [_mostly_plain(b, filtered) for _ in range(b.choices.between(2, 3))]


@rewrite
def map_and_filter_fusion(b: Builder) -> list[Stage]:
    return [_mostly_plain(b, mapped), _mostly_plain(b, filtered)] * mostly(b, 1, 2)


@rewrite
def map_and_batch_fusion(b: Builder) -> list[Stage]:
    swallowed: list[Stage] = [partial(functions.despite_errors, stages=[batch])]
    return mostly(b, [mapped] * b.choices.between(1, 2) + [batch], swallowed)


@rewrite
def filter_parallelization(b: Builder) -> list[Stage]:
    def with_state(inner: Builder, *components: Value) -> Value:
        return functions.accepted(inner, *functions.stateful(inner, *components))

    return [partial(filtered, body=mostly(b, functions.accepted, with_state))] * b.choices.between(1, 2)


@rewrite
def parallel_batch(b: Builder) -> list[Stage]:
    return [batch] * b.choices.between(1, 2)


@rewrite
def slack(b: Builder) -> list[Stage]:
    """The last prefetch, behind the stages that the rewrite looks through."""
    behind: Sequence[Stage] = (stages.take, stages.repeat, stages.joined, stages.cache, stages.threaded)
    return [prefetch, *(b.choices.pick(behind) for _ in range(b.choices.below(3)))]


@rewrite
def seq_interleave_prefetch(b: Builder) -> list[Stage]:
    def any_pipeline(inner: Builder, *components: Value) -> Dataset:
        source = inner.choices.pick(
            (partial(sources.single, inner, *components), partial(sources.numbers, inner))
        )
        return datasets.through(inner, source(), [datasets.any_stage] * inner.choices.below(3))

    inner = b.choices.pick((nesting.repeated, any_pipeline, any_pipeline))
    return [_interleave(b, inner, deterministic=mostly(b, "true", "default"))] * mostly(b, 1, 2)


@rewrite
def inject_prefetch(b: Builder) -> list[Stage]:
    synchronous: tuple[Stage, ...] = (stages.take, stages.repeat, batch, filtered, stages.threaded)
    return mostly(b, [b.choices.pick(synchronous)], _asynchronous(b))


@applied
def batch_parallelization(b: Builder) -> list[Stage]:
    return [batch] * b.choices.between(1, 2)


@applied
def make_sloppy(b: Builder) -> list[Stage]:
    """Only a pipeline whose parallel ops all insist on their order is compared."""
    return _asynchronous(b)


@applied
def autotune_buffer_sizes(b: Builder) -> list[Stage]:
    return _asynchronous(b) + _asynchronous(b)


@applied
def disable_prefetch_legacy_autotune(b: Builder) -> list[Stage]:
    return [prefetch] * b.choices.between(1, 2)


@applied
def enable_gradient_descent(b: Builder) -> list[Stage]:
    def tuned(p: Builder, data: Dataset) -> Dataset:
        return emit(p, "ModelDataset", [data.handle], data, algorithm=mostly(p, 0, 1))

    return [*_asynchronous(b), tuned]


@applied
def replicate_on_split(b: Builder) -> list[Stage]:
    return [stages.joined]


def _reading_files(b: Builder) -> Stage:
    """A stage in whose function files are read, or one that reads them itself."""

    def deeper(inner: Builder, *components: Value) -> Dataset:
        return nesting.flat_map(inner, sources.single(inner, *components), nesting.after_no_files)

    inner = mostly(b, nesting.after_no_files, deeper)
    return partial(nesting.flat_map, inner=inner) if b.choices.chance(0.7) else nesting.behind_no_files


@applied
def inject_io_prefetch(b: Builder) -> list[Stage]:
    return [_reading_files(b), *mostly(b, [], _asynchronous(b))]


@pattern("make_deterministic")
def make_deterministic(b: Builder) -> list[Value]:
    """What `enable_op_determinism` adds: functions with state may no longer run in parallel, or ahead."""

    def with_state(inner: Builder, *components: Value) -> Dataset:
        return nesting.repeated(inner, *functions.stateful(inner, *components))

    options: Sequence[Stage] = (
        partial(mapped, body=functions.stateful, parallel=True),
        partial(mapped, body=functions.stateful),
        partial(functions.mapped_and_batched, body=functions.stateful),
        _interleave(b, with_state),
    )
    steps = b.choices.shuffled([b.choices.pick(options), *b.choices.subset(_asynchronous(b)), *_some(b)])
    if b.choices.chance(0.3):
        steps = [_nested(steps)]
    return datasets.get_next(
        b, datasets.iterator(b, [*steps, partial(stages.rewritten, name="make_deterministic")])
    )


@pattern("auto_shard")
def auto_shard(b: Builder) -> list[Value]:
    """What a distribution strategy adds, for a lone worker, whose shard is the whole dataset.

    The rewrite moves a shuffle down to the reader of files, so the only one before a reader is next to it.
    """

    def sharded(p: Builder, data: Dataset) -> Dataset:
        if not p.target.data_fields:
            raise Unfit("the target cannot leave the op out")
        policy = _SHARD_POLICIES[mostly(p, "AUTO", *_SHARD_POLICIES)]
        inputs = [data.handle, count(p, 1), count(p, 0)]
        marked = {APPLIES: "auto_shard"}
        return emit(p, "AutoShardDataset", inputs, data, auto_shard_policy=policy, num_replicas=1, **marked)

    def rebatched(p: Builder, data: Dataset) -> Dataset:
        """For a lone replica, whose share is the whole batch."""
        size = p.choices.between(1, 3)
        data = batch(p, data, size)
        if p.choices.chance(0.7) and UNKNOWN not in data.components[0].shape:
            data = mapped(p, data, lambda _, *components: components, parallel=False, closed=True)
        inputs = [data.handle, p.const([size], "int64"), p.const(False, "bool")]
        return emit(p, "RebatchDatasetV2", inputs, data.reshaped(lambda shape: (UNKNOWN, *shape[1:])))

    files = [*b.choices.subset([stages.shuffle], 0.7), _reading_files(b)] if b.choices.chance(0.65) else []
    passed: Sequence[Stage] = (
        batch,
        prefetch,
        mapped,
        stages.repeat,
        stages.shard,
        stages.joined,
        functions.mapped_and_batched,
    )
    rest = [b.choices.pick(passed) for _ in range(b.choices.below(3))]
    last = mostly(b, [], [rebatched], [rebatched, prefetch])
    return datasets.get_next(b, datasets.iterator(b, [*files, *rest, *last, sharded]))
