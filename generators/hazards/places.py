"""Hazards of place: each builds something inside a body, and gives its results as seen from outside."""

from collections.abc import Callable

from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control, datasets, state
from grapfuzz.generators.features.datasets.functions import mapped

Build = Callable[[Builder], list[Value]]


def _with_kept(build: Build) -> Callable[..., list[Value]]:
    return lambda inner, *_: [*build(inner), *inner.kept]


def in_function(b: Builder, build: Build) -> list[Value]:
    return control.call(b, _with_kept(build))


def in_procedure(b: Builder, build: Build) -> list[Value]:
    """A function with no results, which leaves what it has built in new variables."""
    if b.draft.settings.xla or b.is_compiled:
        raise Unfit("to XLA it is a function like any other")
    stored: list[tuple[state.Variable, Value]] = []

    def body(inner: Builder) -> None:
        for each in [each for each in _with_kept(build)(inner) if each.is_plain]:
            stored.append((state.variable(inner, each.dtype, each.shape), each))
            state.assign(inner, *stored[-1])

    control.procedure(b, body)
    return [state.read(b, variable, span=value.span) for variable, value in stored]


def in_loop_body(b: Builder, build: Build) -> list[Value]:
    def body(inner: Builder, _: Value, carried: Value) -> list[Value]:
        results = _with_kept(build)(inner)
        return results if results and results[0].type == carried.type else [carried, *results]

    return control.loop(b, body, [b.varying()])


def in_loop_condition(b: Builder, build: Build) -> list[Value]:
    def condition(inner: Builder, going: Value, _: Value) -> Value:
        return inner.op("LogicalAnd", going, control.truth_of(inner, _plain(inner, build)))

    return control.loop(b, lambda _, counter: counter, condition=condition)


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
    "procedure": in_procedure,
    "loop body": in_loop_body,
    "loop condition": in_loop_condition,
    "branch": in_branch,
    "switch": behind_switch,
    "dataset function": in_dataset_function,
}
