"""Passes on all that is not graph: the schedule, the feeds, the settings, the placement."""

from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from grapfuzz.corpus.analysis.feeds import unfed
from grapfuzz.corpus.case import Case, Node, Step, fed_intermediates
from grapfuzz.corpus.case.edits import on_one_cpu, with_node
from grapfuzz.corpus.optimizers import GRAPPLER
from grapfuzz.triage.reduce.reducer import Reducer


def shorten_schedule(reducer: Reducer) -> None:
    def with_steps(steps: Sequence[Step]) -> Case:
        used = sorted({step.feeds for step in steps if step.action != "restart"}) or [0]
        renumbered = (
            Step(step.action, used.index(step.feeds) if step.feeds in used else 0) for step in steps
        )
        return replace(
            reducer.case, schedule=tuple(renumbered), feeds=tuple(reducer.case.feeds[each] for each in used)
        )

    reducer.first(with_steps([Step("call", feeds)]) for feeds in range(len(reducer.case.feeds)))
    reducer.in_chunks(
        lambda: range(len(reducer.case.schedule)),
        lambda dropped: with_steps(
            [step for index, step in enumerate(reducer.case.schedule) if index not in dropped]
        ),
    )
    reducer.attempt(with_steps([Step(step.action) for step in reducer.case.schedule]))
    for index in range(len(reducer.case.schedule)):
        steps = list(reducer.case.schedule)
        steps[index] = Step("call", steps[index].feeds)
        reducer.attempt(with_steps(steps))


def drop_feeds(reducer: Reducer) -> None:
    reducer.in_chunks(
        lambda: [node.name for node in fed_intermediates(reducer.case)],
        lambda names: unfed(reducer.case, set(names)),
    )


def default_settings(reducer: Reducer) -> None:
    def attempt(**changes: object) -> None:
        reducer.attempt(replace(reducer.case, settings=replace(reducer.case.settings, **changes)))

    attempt(runtime=reducer.lab.target.runtimes[0])
    attempt(onednn=False)
    attempt(threads=1)
    attempt(threads=2)
    # With a pass back on, another bug could take this one's place. While polishing, that would be noticed.
    off = {(each.setting, each.field) for each in GRAPPLER.pipeline if not each.is_on(reducer.case.settings)}
    _drop_options(reducer, off)


def default_options(reducer: Reducer) -> None:
    _drop_options(reducer, ())


def _drop_options(reducer: Reducer, kept: Container[tuple[str, str]]) -> None:
    for setting in ("rewriter", "data"):
        for key in [each for each in getattr(reducer.case.settings, setting) if (setting, each) not in kept]:
            rest = {
                name: value for name, value in getattr(reducer.case.settings, setting).items() if name != key
            }
            reducer.attempt(replace(reducer.case, settings=replace(reducer.case.settings, **{setting: rest})))


def one_device(reducer: Reducer) -> None:
    def edits(node: Node) -> Iterator[Case]:
        if node.device:
            yield with_node(reducer.case, replace(node, device=""))

    if not reducer.attempt(on_one_cpu(reducer.case)):
        reducer.each_node(edits)
