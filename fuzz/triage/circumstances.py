"""The circumstances that tell two forgotten checks in one rewrite apart: those without which it is right."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.case import Case, Node, producer
from grapfuzz.corpus.case.edits import on_one_cpu
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import FUSION
from grapfuzz.coverage.rewrites import sources_of
from grapfuzz.findings.cause import (
    CLUSTERING,
    CONTROL_EDGE,
    DEVICE,
    DTYPE,
    DYNAMIC_SIZE,
    EMPTY,
    FUSED,
    IMPLIED,
    INVALID,
    LATER_OUTPUT,
    PRESERVED,
)
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage import plainer
from grapfuzz.triage.blame import Culprit, is_on_data, is_seen_at_work, wiring
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.locating import ANY, Location
from grapfuzz.triage.reduce.contents import filled
from grapfuzz.triage.symptom import same_outcome

# Taking one of these away may merely keep the rewrite from matching, which says nothing of its checks.
_MAY_UNMATCH = (LATER_OUTPUT, DTYPE, EMPTY)


@dataclass(frozen=True)
class Circumstances:
    needed: frozenset[str]
    # No valid case could be made without these.
    untested: frozenset[str] = frozenset()


def circumstances(
    culprit: Culprit,
    harm: Experiment,
    listed: Collection[frozenset[str]],
    place: Location | None,
    *,
    careful: bool,
) -> Circumstances:
    """`listed` are those of the rewrite's known bugs. They are tested first, and one that is met ends it.

    Unless `careful` or the harm is a race, only those at the nodes that the rewrite changes are tested.
    """
    kind = culprit.divergence.kind
    implied = frozenset([IMPLIED[kind]] if kind in IMPLIED else [])
    if implied and (implied in listed or kind is Kind.LEAK):
        return Circumstances(implied)
    if place:
        return Circumstances(implied) if implied else _of_compiled(culprit, harm, listed, place)
    nodes = list(culprit.alone.case.walk()) if careful or harm.tries > 1 else _near(culprit)
    present = list(_present(culprit.alone.case, nodes))
    suspected = [each for each in present if any(each in one for one in listed)]
    if implied:  # A known bug may happen to fall on a NaN, on an error or on a large tensor.
        tested = _tested(culprit, harm, listed, suspected, nodes)
        return tested if tested.needed and tested.needed in listed else Circumstances(implied)
    return _tested(culprit, harm, listed, list(dict.fromkeys((*suspected, *present))), nodes)


def _of_compiled(
    culprit: Culprit, harm: Experiment, listed: Collection[frozenset[str]], place: Location
) -> Circumstances:
    """Locating it has taken away what it could. A size that depends on data goes down code of its own."""
    is_dynamic = place.has_dynamic_size and not place.is_in_a_shared_step
    holding = {
        DYNAMIC_SIZE: is_dynamic,
        EMPTY: is_dynamic and place.is_empty_by_its_bounds,
        INVALID: bool(invalidity(place.runs)),
    }
    if place.is_in_a_shared_step or any(holding.values()):
        return Circumstances(frozenset(filter(holding.get, holding)))
    if place.kernel == ANY:
        return Circumstances(frozenset([CLUSTERING]))
    alone, nodes = culprit.alone, list(place.runs.case.walk())
    # What changes values on its own needs no fusion.
    if FUSION not in (culprit.switch, *alone.side.off) and harm.shows(alone.without([FUSION])) is False:
        return Circumstances(frozenset([FUSED]))
    tested = _tested(
        culprit,
        harm,
        listed,
        [each for each in _present(alone.case, nodes) if each in (DEVICE, EMPTY, DTYPE)],
        nodes,
    )
    is_clustered = alone.case.settings.xla == "cluster"
    return replace(tested, needed=tested.needed | {CLUSTERING}) if is_clustered else tested


def _near(culprit: Culprit) -> list[Node]:
    """The nodes that the rewrite changes, and their operands. All nodes, if its work cannot be seen."""
    on, off = wiring(culprit.harmed), wiring(culprit.cured)
    changed = sources_of(text for node in on ^ off for text in node) if on and off else set()
    nodes = list(culprit.alone.case.walk())
    names = changed.union(*(node.predecessors() for node in nodes if node.name in changed))
    return [node for node in nodes if node.name in names] or nodes


def _present(case: Case, nodes: list[Node]) -> Iterator[str]:
    names = {node.name for node in nodes}
    # Some ops take an empty constant for "none".
    outputs = [each for node in nodes if node.op != "Const" for each in node.outputs]
    preserved = {*map(producer, case.graph.results), *case.graph.effects, *case.feeds[0]}
    inner = {each.name for node in case.walk() for body in node.bodies() for each in body.parameters()}
    holds = {
        DEVICE: bool(case.settings.device) or any(node.device for node in nodes),
        PRESERVED: bool(names & preserved) and plainer.unpreserved(case) != case,
        LATER_OUTPUT: any(len(node.outputs) > 1 or node.name in inner for node in nodes)
        and plainer.with_first_outputs(case) != case,
        CONTROL_EDGE: any(node.after and names & {node.name, *node.after} for node in case.walk())
        or not names.isdisjoint(plainer.invariants(case)),
        EMPTY: any(0 in (each.shape or ()) for each in outputs),
        DTYPE: any(plainer.with_usual_dtypes(case, nodes)),
    }
    return (name for name in holds if holds[name])


def _without(name: str, runs: Runs, nodes: list[Node]) -> Iterable[Case | None]:
    """Cases that lack the circumstance. The first that is valid counts."""
    edits: dict[str, Callable[[Case], Iterable[Case | None]]] = {
        DEVICE: lambda case: [on_one_cpu(case)],
        PRESERVED: lambda case: [plainer.unpreserved(case)],
        LATER_OUTPUT: lambda case: [plainer.with_first_outputs(case)],
        CONTROL_EDGE: plainer.unordered,
        EMPTY: lambda case: filled(runs.lab, case),
        DTYPE: lambda case: plainer.with_usual_dtypes(case, nodes),
    }
    return edits[name](runs.case)


def _tested(
    culprit: Culprit,
    harm: Experiment,
    listed: Collection[frozenset[str]],
    names: list[str],
    nodes: list[Node],
) -> Circumstances:
    """Takes them away one after the other, and puts back each without which the harm is gone."""
    # An effect is owed only through a control edge.
    needed = {CONTROL_EDGE} if culprit.divergence.kind is Kind.LOST_EFFECT else set()
    runs, untested = culprit.alone, set()
    for name in names:
        if name in needed or any(each and each <= needed for each in listed):
            continue
        # Behind a known bug's serious harm there may be minor harm, which needs no such circumstance.
        is_suspected = frozenset([name]) in listed and culprit.divergence.kind.serious
        # A screen often ends the match too. Where the rewrite is known to mix up ports, that is likelier.
        is_plain = name not in _MAY_UNMATCH or (name == LATER_OUTPUT and frozenset([name]) in listed)
        asked = replace(harm, symptom=harm.symptom.if_serious()) if is_suspected else harm
        answer, without = _shows_without(name, nodes, runs, culprit, asked)
        if isinstance(answer, Unknown):
            untested.add(name)
        elif answer:
            runs = without
        elif is_plain or _matches_and_is_right(without, name, culprit, harm):
            needed.add(name)
    if met := [each for each in listed if each and each <= needed]:
        return Circumstances(min(met, key=sorted))
    return Circumstances(frozenset(needed), frozenset(untested))


def _shows_without(
    name: str, nodes: list[Node], runs: Runs, culprit: Culprit, harm: Experiment
) -> tuple[Answer, Runs]:
    # An earlier edit may have taken the circumstance along.
    answer: Answer = True
    for case in filter(None, _without(name, runs, nodes)):
        without = runs.of(case)
        answer = _shows(without, runs, culprit, harm, keeps_values=name not in (EMPTY, DTYPE))
        if not isinstance(answer, Unknown):
            return answer, without
    return answer, runs


def _shows(edited: Runs, runs: Runs, culprit: Culprit, harm: Experiment, *, keeps_values: bool) -> Answer:
    # Most edits leave the right outcome as it was, so that rounding need not be measured again.
    if harm.tries == 1 and keeps_values:
        answer = harm.shows(replace(culprit.alone.again(), stand_in=edited.optimized))
        is_as_certain = edited.unpredictable <= culprit.alone.unpredictable
        if answer is False or (is_as_certain and same_outcome(edited.baseline, culprit.alone.baseline)):
            return answer
    if invalidity(edited) and not invalidity(runs):
        return Unknown("the edit makes the case invalid")
    return harm.shows(edited)


def _matches_and_is_right(edited: Runs, name: str, culprit: Culprit, harm: Experiment) -> bool:
    """Of an edited case that comes to no harm. Where the rewrite's work cannot be seen, it may match."""
    is_hidden = is_on_data(culprit) or wiring(culprit.harmed) == wiring(culprit.cured)
    # A matcher may die of a port or a size before it knows whether it matches.
    dies_of_it = name != DTYPE and culprit.alone.optimized.death is not None
    if is_hidden or dies_of_it or is_seen_at_work(edited, culprit.switch):
        return True
    # Another rewrite of its pass may now get to the nodes first.
    pass_of, switch = edited.optimizer.pass_of, culprit.switch
    rivals = {each for each in pass_of if pass_of[each] == pass_of.get(switch)} - {switch}
    unrivalled = edited.without(rivals)
    return bool(rivals) and is_seen_at_work(unrivalled, switch) and harm.shows(unrivalled) is False
