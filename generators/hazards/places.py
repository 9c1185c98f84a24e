"""Hazards of place: each builds something inside a body, and gives its results as seen from outside."""

from collections.abc import Callable

from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import control, datasets
from grapfuzz.generators.features.datasets.functions import mapped

Build = Callable[[Builder], list[Value]]


def _with_kept(build: Build) -> Callable[..., list[Value]]:
    return lambda inner, *_: [*build(inner), *inner.kept]


def in_function(b: Builder, build: Build) -> list[Value]:
    return control.call(b, _with_kept(build))


def in_loop_body(b: Builder, build: Build) -> list[Value]:
    def body(inner: Builder, _: Value, carried: Value) -> list[Value]:
        results = _with_kept(build)(inner)
        return results if results and results[0].type == carried.type else [carried, *results]

    return control.loop(b, body, [b.varying()])


def in_loop_condition(b: Builder, build: Build) -> list[Value]:
    return control.loop(
        b,
        lambda _, counter: counter,
        condition=lambda inner, _: control.truth_of(inner, _plain(inner, build)),
    )


def in_branch(b: Builder, build: Build) -> list[Value]:
    return control.branch(b, control.predicate(b), [_with_kept(build), None])


def behind_switch(b: Builder, build: Build) -> list[Value]:
    return [control.switch_merge(b, b.varying(), lambda inner, _: _plain(inner, build))]


def in_dataset_function(b: Builder, build: Build) -> list[Value]:
    def stage(p: Builder, data: datasets.Dataset) -> datasets.Dataset:
        return mapped(p, data, lambda inner, *_: _plain(inner, build), closed=False)

    return datasets.get_next(b, datasets.iterator(b, [stage]))


def _plain(b: Builder, build: Build) -> Value:
    return b.choices.pick([each for each in build(b) if each.is_plain])


PLACES: dict[str, Callable[[Builder, Build], list[Value]]] = {
    "here": lambda b, build: build(b),
    "function": in_function,
    "loop body": in_loop_body,
    "loop condition": in_loop_condition,
    "branch": in_branch,
    "switch": behind_switch,
    "dataset function": in_dataset_function,
}
