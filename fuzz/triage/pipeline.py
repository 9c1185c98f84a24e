"""Triage of a suspect, from top to bottom: reproduce, reduce, name and polish."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import producer
from grapfuzz.corpus.case.edits import fetching
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.catalogue import entry_of
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import switch_of
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.invariant import reduced
from grapfuzz.triage.locating import as_compiled
from grapfuzz.triage.naming import Named, has_the_name, name
from grapfuzz.triage.ordinary import at_its_worst, most_ordinary
from grapfuzz.triage.sorting import Context, Sorted, Suspect, Unjudged, on_base, sort_out
from grapfuzz.triage.symptom import Symptom
from grapfuzz.triage.underlying import plainer_harm


@dataclass(frozen=True)
class Outcome:
    # None if it was lost on the way.
    bug: Named | None
    # What could not be told, and what else the case holds.
    rest: Sorted


def triage(
    lab: Lab,
    suspect: Suspect,
    context: Context,
    budget: Budget,
    limits: Limits = Limits(),
    *,
    hunting: bool = False,
    is_users: bool = False,
) -> Outcome:
    """The case's nodes must be named by `renumber`.

    When `hunting`, the case is no user's, and a pass's silent failure is reported as the error it can cause.
    `is_users` is as for `Runs`.
    """
    given = Runs(lab, suspect.case, side=OPTIMIZED.without(suspect.off), limits=limits, is_users=is_users)
    # A hang that is new gets the whole limit when it is written up.
    start = given.impatient() if hunting and suspect.divergence.kind is Kind.HANG else given
    named = _smallest(start, suspect, context, budget, hunting=hunting)
    if isinstance(named, Unknown):
        return Outcome(None, Sorted(unjudged=[Unjudged(suspect.case, named.reason, suspect.divergence.kind)]))
    # The reduction may have slipped to another bug, and left the suspected one behind.
    switch = switch_of(named.cause, given)
    if switch in (*suspect.off, suspect.cause and switch_of(suspect.cause, given), LOWERING):
        return Outcome(named, Sorted())
    others = given.without([switch])
    return Outcome(named, sort_out(others, judge(others).divergences, context))


def _smallest(
    runs: Runs, suspect: Suspect, context: Context, budget: Budget, *, hunting: bool
) -> Named | Unknown:
    """The blame is left free at first: a rewrite that only set the bug up is reduced away with its nodes."""
    is_spent = budget.opened(runs.lab)
    shrink = partial(reduced, is_spent=is_spent, crew=budget.crew)
    runs, divergence = _uncapped(runs, suspect.divergence)
    experiment = Experiment(Symptom.of(divergence)).calibrated(runs := runs.tightened())
    if experiment is None or (divergence.kind is Kind.HANG and not runs.optimized.death):
        return Unknown("it did not happen again")
    runs = _as_users_meet_it(_to_the_point(runs, experiment, divergence.node), experiment)
    base = context.base if suspect.cause and suspect.cause.is_regression else None

    def is_still_new(candidate: Runs) -> bool:
        return base is None or on_base(candidate, Experiment.for_harm(divergence.kind), base) is False

    while True:
        runs = _as_users_meet_it(shrink(runs, experiment, is_still_new, polish=False), experiment)
        rough = name(runs, experiment, context)
        if isinstance(rough, Unknown) or context.accounts_for(rough.cause, rough.kind):
            return rough
        switch = switch_of(rough.cause, runs)
        stays = base is not None or (rough.kind is Kind.INVALID_GRAPH and not hunting)
        plainer = None if stays else plainer_harm(rough.runs, rough.kind, switch)
        if plainer is None:
            break
        runs, experiment = plainer

    def is_the_same_bug(candidate: Runs) -> bool:
        return rough.experiment.shows(candidate.without([switch])) is False and is_still_new(candidate)

    def polished(also: Callable[[Runs], bool]) -> Named:
        small = shrink(rough.runs, rough.experiment, also, polish=True)
        named = rough if small.case == rough.runs.case else name(small, experiment, context)
        return rough if isinstance(named, Unknown) else named

    final = polished(is_the_same_bug)
    # Simpler values may meet another check that the rewrite lacks. Only then is each step named.
    if not hunting and final.cause != rough.cause and entry_of(rough.cause.signature):
        final = polished(lambda each: is_the_same_bug(each) and has_the_name(each, rough, context))
    if context.accounts_for(final.cause, final.kind) or is_spent():
        return final
    if hunting:
        final = at_its_worst(final, context, partial(shrink, also=is_still_new, polish=True))
    return most_ordinary(final, context)


def _uncapped(runs: Runs, divergence: Divergence) -> tuple[Runs, Divergence]:
    """Peaks are far quicker to compare than runs under a cap."""
    uncapped = runs.of(replace(runs.case, settings=replace(runs.case.settings, memory_cap_mib=None)))
    if runs.case.settings.memory_cap_mib and Experiment(Symptom.of(divergence)).shows(uncapped) is True:
        return uncapped, replace(divergence, node="")
    return runs, divergence


def _to_the_point(runs: Runs, experiment: Experiment, node: str) -> Runs:
    """With one result that depends on the node, so that the reduction keeps to this divergence."""
    after = descendants(runs.case.graph, [node] if node else [])
    results = [ref for ref in runs.case.graph.results if producer(ref) in after][:1]
    narrower = runs.of(fetching(runs.case, results))
    at_the_node = Experiment(dataclasses.replace(experiment.symptom, node=node), experiment.tries)
    return narrower if results and at_the_node.shows(narrower) is True else runs


def _as_users_meet_it(runs: Runs, experiment: Experiment) -> Runs:
    """`tf.function` adds control edges of its own that save most effects, so those are lost in a Session."""
    case = runs.case
    in_session = [replace(case, settings=replace(case.settings, runtime="session"))]
    forms = (
        as_compiled(case) if case.settings.xla else in_session * (experiment.symptom.kind is Kind.LOST_EFFECT)
    )
    return next(
        (each for each in map(runs.of, forms) if each.case != case and experiment.shows(each) is True), runs
    )
