"""Triage of a suspect, from top to bottom: reproduce, reduce, name, polish and confirm."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import producer
from grapfuzz.corpus.case.edits import fetching
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import switch_of
from grapfuzz.triage.confirm import confirmed
from grapfuzz.triage.harm import Harm
from grapfuzz.triage.invariant import reduced
from grapfuzz.triage.locating import as_compiled
from grapfuzz.triage.naming import Named, name
from grapfuzz.triage.ordinary import at_its_worst, most_ordinary
from grapfuzz.triage.rates import reproduced
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.sorting import Context, Sorted, Suspect, Unjudged, on_base, sort_out
from grapfuzz.triage.symptom import Symptom
from grapfuzz.triage.underlying import plainer_symptom


@dataclass(frozen=True)
class Outcome:
    finding: Finding | None = None
    # The signature of a finding that was there already.
    repeat: str = ""
    # What could not be told, and what else the case holds.
    rest: Sorted = field(default_factory=Sorted)


def triage(
    lab: Lab,
    suspect: Suspect,
    context: Context,
    budget: Budget,
    limits: Limits = Limits(),
    *,
    hunting: bool = False,
    is_users: bool = False,
    write_up: Callable[[Named], Finding | Unknown] = confirmed,
) -> Outcome:
    """The case's nodes must be named by `renumber`.

    When `hunting`, the case is no user's, and a pass's silent failure is reported as the error it can cause.
    `is_users` is as for `Runs`.
    """
    given = Runs(lab, suspect.case, side=OPTIMIZED.without(suspect.off), limits=limits, is_users=is_users)
    named = _smallest(given, suspect, context, budget.opened(lab), hunting=hunting)
    if isinstance(named, Unknown):
        return Outcome(rest=Sorted(unjudged=[Unjudged(suspect.case, named.reason, suspect.divergence.kind)]))
    rest, switch = Sorted(), switch_of(named.cause, given)
    # The reduction may have slipped to another bug, and left the suspected one behind.
    if switch not in (*suspect.off, suspect.cause and switch_of(suspect.cause, given)):
        others = given.without([switch])
        rest = sort_out(others, judge(others).divergences, context)
    if named.is_among(context.named):
        return Outcome(repeat=named.cause.signature, rest=rest)
    finding = write_up(named)
    if isinstance(finding, Unknown):
        rest.unjudged.append(Unjudged(named.runs.case, finding.reason, named.symptom.kind))
        return Outcome(rest=rest)
    return Outcome(finding, rest=rest)


def _smallest(
    runs: Runs, suspect: Suspect, context: Context, is_spent: Callable[[], bool], *, hunting: bool
) -> Named | Unknown:
    """The blame is left free at first: a rewrite that only set the bug up is reduced away with its nodes."""
    runs, divergence = _uncapped(runs, suspect.divergence)
    symptom = reproduced(runs := runs.tightened(), Symptom.of(divergence))
    if symptom is None:
        return Unknown("it did not happen again")
    runs = _as_users_meet_it(_to_the_point(runs, symptom, divergence.node), symptom)
    base = context.base if suspect.cause and suspect.cause.is_regression else None
    harm = Harm.of(symptom.kind)

    def is_still_new(candidate: Runs) -> bool:
        return base is None or on_base(candidate, harm, base) is False

    while True:
        runs = _as_users_meet_it(reduced(runs, symptom, is_still_new, is_spent, polish=False), symptom)
        rough = name(runs, symptom, context)
        if isinstance(rough, Unknown) or rough.is_among(context.named):
            return rough
        switch = switch_of(rough.cause, runs)
        stays = base is not None or (symptom.kind is Kind.INVALID_GRAPH and not hunting)
        plainer = None if stays else plainer_symptom(rough.runs, symptom.kind, switch)
        if plainer is None:
            break
        runs, symptom = plainer

    def is_the_same_bug(candidate: Runs) -> bool:
        return rough.symptom.shown_by(candidate.without([switch])) is None and is_still_new(candidate)

    polished = reduced(rough.runs, rough.symptom, is_the_same_bug, is_spent, polish=True)
    final = rough if polished.case == rough.runs.case else name(polished, symptom, context)
    final = rough if isinstance(final, Unknown) else final
    if final.is_among(context.named) or is_spent():
        return final
    if hunting:
        shrink = partial(reduced, also=is_still_new, is_spent=is_spent, polish=True)
        final = at_its_worst(final, context, shrink)
    return most_ordinary(final, context)


def _uncapped(runs: Runs, divergence: Divergence) -> tuple[Runs, Divergence]:
    """Peaks are far quicker to compare than runs under a cap."""
    uncapped = runs.of(replace(runs.case, settings=replace(runs.case.settings, memory_cap_mib=None)))
    if runs.case.settings.memory_cap_mib and Symptom.of(divergence).shown_by(uncapped):
        return uncapped, replace(divergence, node="")
    return runs, divergence


def _to_the_point(runs: Runs, symptom: Symptom, node: str) -> Runs:
    """With one result that depends on the node, so that the reduction keeps to this divergence."""
    after = descendants(runs.case.graph, [node] if node else [])
    results = [ref for ref in runs.case.graph.results if producer(ref) in after][:1]
    narrower = runs.of(fetching(runs.case, results))
    return narrower if results and symptom.shown_by(narrower, node) else runs


def _as_users_meet_it(runs: Runs, symptom: Symptom) -> Runs:
    """`tf.function` adds control edges of its own that save most effects, so those are lost in a Session."""
    if runs.case.settings.xla:
        return next(filter(symptom.shown_by, map(runs.of, as_compiled(runs.case))), runs)
    in_session = runs.of(replace(runs.case, settings=replace(runs.case.settings, runtime="session")))
    return in_session if symptom.kind is Kind.LOST_EFFECT and symptom.shown_by(in_session) else runs
