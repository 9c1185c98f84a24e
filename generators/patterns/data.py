"""The rewrites of tf.data, in optimizers/data/."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from grapfuzz.generators import hazards
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import datasets
from grapfuzz.generators.features.datasets import Dataset, Stage, batch, filtered, mapped
from grapfuzz.generators.pattern import Pattern, pattern
from grapfuzz.generators.patterns.parts import mostly

# By default an earlier rewrite turns the map into an op that this one does not match.
_PREEMPTED = {"map_and_filter_fusion": {"map_parallelization": False}}
_ON_OPERANDS = ("later output", "later output", "fed", "unknown shape", "control in")


def rewrite(stages: Callable[[Builder], list[Stage]]) -> Pattern:
    """The stages that the pass of this name matches, among drawn ones, and a read of their iterator."""

    def among_others(b: Builder) -> list[Value]:
        around = [[datasets.any_stage] * b.choices.pick((0, 0, 1)) for _ in "ab"]
        matched = [*around[0], *stages(b), *around[1]]
        if b.choices.chance(weights.NESTED_DATASET):
            matched = [partial(datasets.flat_map, inner=partial(_in_a_function, matched))]
        return datasets.get_next(b, datasets.iterator(b, matched))

    among_others.__name__ = name = stages.__name__
    return pattern(name, data={name: True} | _PREEMPTED.get(name, {}))(among_others)


def _in_a_function(stages: list[Stage], b: Builder, *components: Value) -> Dataset:
    """A pipeline is rewritten as it was serialized, with constants for operands and no node shared.

    A function is rewritten as it was written, so only there can the stages meet hazards.
    """

    def behind_another(p: Builder, data: Dataset) -> Dataset:
        if not p.choices.chance(0.1):
            return data
        handles = [datasets.take(p, data, 1).handle, data.handle]
        return replace(data, handle=p.emit_all("IdentityN", handles, [each.type for each in handles])[1][1])

    source = datasets.single(b, *components) if b.choices.chance(0.2) else b.choices.pick(datasets.SOURCES)(b)
    start = len(b.nodes)
    data = datasets.through(b, source, [each for stage in stages for each in (behind_another, stage)])
    made = b.made_since(start)
    for _ in range(b.choices.weighted(weights.MANY_HAZARDS)):
        hazards.apply(b, made, [], b.choices.pick(_ON_OPERANDS))
    return data


def _copied(b: Builder, *components: Value) -> list[Value]:
    return [b.identity(each) for each in mostly(b, components, components[::-1], components[:1])]


@rewrite
def noop_elimination(b: Builder) -> list[Stage]:
    """Stages whose count makes them do nothing, and as often some that it does not."""
    idle: tuple[Stage, ...] = (
        partial(datasets.take, count=b.choices.pick((-1, -2, 0, 1))),
        partial(datasets.skip, count=b.choices.below(2)),
        partial(datasets.repeat, count=b.choices.pick((1, 1, 0, 2))),
        partial(datasets.prefetch, count=0),
        partial(datasets.shard, count=b.choices.between(1, 2)),
        partial(mapped, body=_copied),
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
    return mostly(
        b, [mapped] * b.choices.between(1, 2) + [batch], [partial(datasets.despite_errors, stages=[batch])]
    )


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
