"""Many a divergence is a plainer or a graver one in disguise. Reported as that, it has one name, not many."""

import itertools
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import fetching, renumber
from grapfuzz.corpus.graph import producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.tensor import COMPLEX, DTYPES, INEXACT, Tensor
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import Blame, is_cure
from grapfuzz.triage.reduce.bodies import bodies_alone
from grapfuzz.triage.reduce.nodes import stand_in
from grapfuzz.triage.symptom import Symptom


def plainer_symptom(lab: Lab, case: Case, symptom: Symptom, blame: Blame) -> tuple[Case, Divergence] | None:
    """A variant of the case in which the same pass returns a wrong value or an error, if there is one."""
    variants: Iterable[Case] = ()
    wanted = Kind.WRONG_VALUE
    if symptom.kind in (Kind.SPECIAL_VALUE, Kind.PRECISION):
        variants = _with_ordinary_inputs(case)
    elif symptom.kind in (Kind.ERROR, Kind.CRASH, Kind.LOST_ERROR):
        variants = itertools.chain(_before_the_last_op(case), bodies_alone(lab, case))
    elif symptom.kind is Kind.INVALID_GRAPH:
        # A function falls back on its graph as it was written. A Session may run the malformed one.
        variants, wanted = [replace(case, settings=replace(case.settings, runtime="session"))], Kind.ERROR
    for variant in variants:
        runs = Runs(lab, renumber(variant))
        for shown in judge(runs, only=wanted).divergences:
            if shown.kind is wanted and any(is_cure(runs, Symptom.of(shown), cure) for cure in blame.cures):
                return runs.case, shown
    return None


def _with_ordinary_inputs(case: Case) -> Iterator[Case]:
    """The NaN or the huge number that made it minor may have been there by chance."""

    def ordinary(value: Tensor, scale: float) -> Tensor:
        counting = stand_in(value.type) if value.dtype in INEXACT else None
        factor = scale * (1 + 0.5j if value.dtype in COMPLEX else 1)
        return Tensor.of((counting.array() * factor).astype(counting.array().dtype)) if counting else value

    for sign in (1, -1):
        feeds = tuple(
            {name: ordinary(value, sign * (2.75 + index)) for index, (name, value) in enumerate(each.items())}
            for each in case.feeds
        )
        yield replace(case, feeds=feeds)


def _before_the_last_op(case: Case) -> Iterator[Case]:
    """The op that fails may only be the first to notice."""
    nodes, types = case.graph.by_name(), case.graph.types()
    for result in case.graph.results:
        last = nodes[producer(result)]
        is_fetch = last.op == "Identity"
        for ref in nodes[producer(last.inputs[0])].inputs if is_fetch else last.inputs:
            if types[ref].dtype in DTYPES and nodes[producer(ref)].inputs:
                fetch = replace(last, op="Identity", inputs=(ref,), outputs=(types[ref],), attrs={})
                graph = replace(
                    case.graph, nodes=tuple(fetch if each is last else each for each in case.graph.nodes)
                )
                yield fetching(replace(case, graph=graph), [fetch.name])
