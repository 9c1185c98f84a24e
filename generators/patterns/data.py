"""The rewrites of tf.data, in optimizers/data/."""

from collections.abc import Callable
from functools import partial

from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import datasets
from grapfuzz.generators.features.datasets import Dataset, Stage, batch, filtered, mapped
from grapfuzz.generators.pattern import Pattern, pattern
from grapfuzz.generators.patterns.parts import mostly

# By default an earlier rewrite turns the map into an op that this one does not match.
_PREEMPTED = {"map_and_filter_fusion": {"map_parallelization": False}}


def rewrite(stages: Callable[[Builder], list[Stage]]) -> Pattern:
    """The stages that the pass of this name matches, among drawn ones, and a read of their iterator."""

    def among_others(b: Builder) -> Value:
        around = [[_any_stage] * b.choices.pick((0, 0, 1)) for _ in "ab"]
        return datasets.get_next(b, datasets.iterator(b, [*around[0], *stages(b), *around[1]]))

    among_others.__name__ = name = stages.__name__
    return pattern(name, data={name: True} | _PREEMPTED.get(name, {}))(among_others)


def _any_stage(p: Builder, data: Dataset) -> Dataset:
    return p.attempt(partial(p.choices.pick(datasets.STAGES), p, data)) or data


@rewrite
def noop_elimination(b: Builder) -> list[Stage]:
    idle: tuple[Stage, ...] = (
        partial(datasets.take, count=mostly(b, -1, 0, -2)),
        partial(datasets.skip, count=mostly(b, 0, 1)),
        partial(datasets.repeat, count=mostly(b, 1, 0)),
        partial(datasets.prefetch, count=0),
        partial(datasets.shard, count=1),
        partial(mapped, body=Builder.identity),
    )
    return [b.choices.pick(idle) for _ in range(b.choices.between(1, 2))]


@rewrite
def shuffle_and_repeat_fusion(b: Builder) -> list[Stage]:
    return [partial(datasets.shuffle, reshuffle=mostly(b, True, False)), datasets.repeat]


@rewrite
def map_parallelization(b: Builder) -> list[Stage]:
    return [partial(mapped, parallel=False)] * b.choices.between(1, 2)


@rewrite
def map_fusion(b: Builder) -> list[Stage]:
    return [
        partial(mapped, parallel=mostly(b, True, False), closed=mostly(b, True, False))
    ] * b.choices.between(2, 3)


@rewrite
def filter_fusion(b: Builder) -> list[Stage]:
    return [partial(filtered, closed=mostly(b, True, False))] * b.choices.between(2, 3)


@rewrite
def map_and_filter_fusion(b: Builder) -> list[Stage]:
    return [partial(stage, closed=mostly(b, True, False)) for stage in (mapped, filtered)]


@rewrite
def map_and_batch_fusion(b: Builder) -> list[Stage]:
    return [mapped] * b.choices.between(1, 2) + [batch]


@rewrite
def filter_parallelization(b: Builder) -> list[Stage]:
    return [filtered] * b.choices.between(1, 2)


@rewrite
def parallel_batch(b: Builder) -> list[Stage]:
    return [batch] * b.choices.between(1, 2)


@rewrite
def inject_prefetch(b: Builder) -> list[Stage]:
    synchronous: tuple[Stage, ...] = (datasets.take, datasets.repeat, batch, filtered)
    return [b.choices.pick(synchronous)]
