"""The circumstances that tell two forgotten checks in one rewrite apart: those without which it is right."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from grapfuzz.cause import CONTROL_EDGE, DEVICE, DTYPE, EMPTY, IMPLIED, LATER_OUTPUT, PRESERVED
from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import on_one_cpu
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage import plainer
from grapfuzz.triage.blame import Culprit, optimizer_of
from grapfuzz.triage.harm import Harm, same_outcome

# For each circumstance, cases without it, of which the first that is valid counts. None if it has none.
_WITHOUT: dict[str, Callable[[Lab, Case], Iterator[Case | None]]] = {
    DEVICE: lambda _, case: iter([on_one_cpu(case)]),
    PRESERVED: lambda _, case: iter([plainer.unpreserved(case)]),
    LATER_OUTPUT: lambda _, case: iter([plainer.with_first_outputs(case)]),
    CONTROL_EDGE: lambda _, case: plainer.unordered(case),
    EMPTY: plainer.filled,
    DTYPE: lambda _, case: plainer.with_usual_dtypes(case),
}
# Taking one of these away may merely keep the rewrite from matching, which says nothing of its checks.
_MAY_UNMATCH = (DEVICE, EMPTY, DTYPE)


@dataclass(frozen=True)
class Circumstances:
    needed: frozenset[str]
    # No valid case could be made without these.
    untested: frozenset[str] = frozenset()


def circumstances(culprit: Culprit, harm: Harm, listed: Collection[frozenset[str]]) -> Circumstances:
    """`listed` are those of the rewrite's known bugs. They are tested first, and one that is met ends it."""
    kind = culprit.divergence.kind
    if kind not in IMPLIED:
        return _tested(culprit, harm, listed, list(_WITHOUT))
    implied = frozenset([IMPLIED[kind]])
    if implied not in listed and not kind.serious:
        # A known wrong value may happen to fall on a NaN, or on an error.
        tested = _tested(
            culprit, harm, listed, [each for each in _WITHOUT if any(each in one for one in listed)]
        )
        if tested.needed and tested.needed in listed:
            return tested
    return Circumstances(implied)


def _tested(
    culprit: Culprit, harm: Harm, listed: Collection[frozenset[str]], names: list[str]
) -> Circumstances:
    runs, lab = culprit.alone, culprit.alone.lab
    # An effect is owed only through a control edge.
    needed, untested = {CONTROL_EDGE} if culprit.divergence.kind is Kind.LOST_EFFECT else set(), set()
    present = [
        each
        for each in names
        if each not in needed and next(_WITHOUT[each](lab, runs.case), runs.case) != runs.case
    ]
    suspected = [each for each in present if any(each in one for one in listed)]
    if len(present) > 1 and not (needed or suspected):
        bare = functools.reduce(
            lambda case, each: next(_WITHOUT[each](lab, case), None) or case, present, runs.case
        )
        if _shows(runs.of(bare), runs, culprit, harm) is True:
            return Circumstances(frozenset())
    for name in dict.fromkeys((*suspected, *present)):
        if met := [each for each in listed if each and each <= needed]:
            return Circumstances(min(met, key=sorted))
        answer, without = _shows_without(name, runs, culprit, harm)
        if isinstance(answer, Unknown):
            untested.add(name)
        elif answer:
            runs = without
        elif name not in _MAY_UNMATCH or _fires(without, culprit.switch):
            needed.add(name)
    met = [each for each in listed if each and each <= needed]
    return (
        Circumstances(min(met, key=sorted)) if met else Circumstances(frozenset(needed), frozenset(untested))
    )


def _shows_without(name: str, runs: Runs, culprit: Culprit, harm: Harm) -> tuple[Answer, Runs]:
    for case in filter(None, _WITHOUT[name](runs.lab, runs.case)):
        without = runs.of(case)
        if not isinstance(answer := _shows(without, runs, culprit, harm), Unknown):
            return answer, without
    return Unknown(f"no valid case lacks the circumstance {name!r}"), runs


def _shows(edited: Runs, runs: Runs, culprit: Culprit, harm: Harm) -> Answer:
    # Where the values stay as they were, rounding need not be measured again.
    if culprit.divergence.kind is Kind.WRONG_VALUE and harm.tries == 1:
        if same_outcome(edited.optimized, runs.baseline):
            return False
        if same_outcome(edited.optimized, runs.optimized) and same_outcome(edited.baseline, runs.baseline):
            return True
    if invalidity(edited) and not invalidity(runs):
        return Unknown("the edit makes the case invalid")
    return harm.shows(edited)


def _fires(runs: Runs, switch: str) -> bool:
    passes = optimizer_of(runs).passes
    if switch in passes and passes[switch].data:  # Their work cannot be seen.
        return True
    on, off = (
        Counter((node.op, len(node.inputs), node.device) for node in each.graph)
        for each in (runs, runs.without([switch]))
    )
    return on != off
