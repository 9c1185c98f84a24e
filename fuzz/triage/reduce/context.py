"""Passes on all that is not graph: the schedule, the feeds, the settings, the placement."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from grapfuzz.corpus.analysis.feeds import unfed
from grapfuzz.corpus.case import Case, Node, Step, fed_intermediates
from grapfuzz.corpus.case.edits import on_one_cpu, with_node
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
    for field in ("rewriter", "data"):
        for key in list(getattr(reducer.case.settings, field)):
            attempt(
                **{
                    field: {
                        name: value
                        for name, value in getattr(reducer.case.settings, field).items()
                        if name != key
                    }
                }
            )


def one_device(reducer: Reducer) -> None:
    def edits(node: Node) -> Iterator[Case]:
        if node.device:
            yield with_node(reducer.case, replace(node, device=""))

    if not reducer.attempt(on_one_cpu(reducer.case)):
        reducer.each_node(edits)
