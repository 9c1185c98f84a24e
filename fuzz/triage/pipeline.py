"""Triage, from top to bottom: reproduce, blame, reduce, name, polish and confirm."""

import contextlib
import dataclasses
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import fetching
from grapfuzz.corpus.graph import producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.state import descendants
from grapfuzz.finding import Finding, Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import Blame, blame
from grapfuzz.triage.confirm import Dismissed, confirmed
from grapfuzz.triage.invariant import reduced
from grapfuzz.triage.naming import Named, name
from grapfuzz.triage.rates import may_race, reproduced
from grapfuzz.triage.reduce.reducer import weight
from grapfuzz.triage.symptom import Symptom
from grapfuzz.triage.underlying import plainer_symptom

__all__ = ["Dismissed", "Unfinished", "triage"]


@dataclass(frozen=True)
class Unfinished:
    """A reduction that ran out of time, as far as it got. Named now, it would be named after bystanders."""

    case: Case
    divergence: Divergence


def triage(
    lab: Lab,
    case: Case,
    divergence: Divergence,
    *,
    seconds: float,
    named: Collection[str] = (),
    hunting: bool = False,
) -> Finding | Profile | Dismissed | Unfinished:
    """`seconds` is the budget for reduction. A bug whose signature is in `named` gives only its profile.

    The case's nodes must be named by `renumber`. When `hunting`, the case is no user's: a reduction may be
    left unfinished, and a pass's silent failure is reported as the error that it can cause.
    """
    deadline = time.monotonic() + seconds
    case, divergence = _uncapped(lab, case, divergence)
    with _short_of_patience(lab, case, divergence):
        symptom = reproduced(Runs(lab, case), Symptom.of(divergence))
        if symptom is None:
            return Dismissed("it did not happen again")
        case = _as_users_meet_it(lab, _to_the_point(lab, case, symptom, divergence.node), symptom)
        suspects = blame(Runs(lab, case), symptom, divergence.node)
        if suspects is None:
            return Dismissed("it stays with every pass off")

        # The name needs only the bare structure, and a repeat needs nothing more.
        bare = reduced(lab, case, symptom, suspects, deadline, polish=False)
        left = deadline - time.monotonic()
        # An oom needs its long chain, and trying each link takes longer than it is worth.
        if hunting and left < 0 and symptom.kind is not Kind.OOM and weight(bare) < weight(case):
            return Unfinished(bare, replace(divergence, node="", raiser="", variant=None))
        stays = symptom.kind is Kind.INVALID_GRAPH and not hunting
        if not stays and (plainer := plainer_symptom(lab, bare, symptom, suspects)):
            return triage(lab, *plainer, seconds=left, named=named, hunting=hunting)
        rough = _named(lab, bare, symptom)
        if rough is None:
            return Dismissed("it did not survive reduction")
        if rough.profile.signature in named:
            return rough.profile

        polished = reduced(lab, bare, rough.symptom, Blame((rough.blame.cure,)), deadline, polish=True)
        final = rough if polished == bare else _named(lab, polished, symptom, rough.blame) or rough
    # Cases that are not yet reduced look more like the rough one.
    look = replace(rough.profile, signature=final.profile.signature)
    return look if look.signature in named else confirmed(lab, final, also=look)


def _uncapped(lab: Lab, case: Case, divergence: Divergence) -> tuple[Case, Divergence]:
    """Peaks are far quicker to compare than runs under a cap."""
    uncapped = replace(case, settings=replace(case.settings, memory_cap_mib=None))
    if case.settings.memory_cap_mib and Symptom.of(divergence).shown_by(Runs(lab, uncapped)):
        return uncapped, replace(divergence, node="")
    return case, divergence


@contextlib.contextmanager
def _short_of_patience(lab: Lab, case: Case, divergence: Divergence) -> Iterator[None]:
    """Reduction makes endless loops, and each takes the whole limit: cut that to what the case calls for."""
    limits, optimized = lab.limits, divergence.kind not in (Kind.HANG, Kind.CRASH)
    lab.run(case, optimized=optimized)  # This one may have to start a worker.
    start = time.monotonic()
    lab.run(case, optimized=optimized)
    lab.limits = dataclasses.replace(limits, seconds=min(limits.seconds, 1 + 10 * (time.monotonic() - start)))
    try:
        yield
    finally:
        lab.limits = limits


def _to_the_point(lab: Lab, case: Case, symptom: Symptom, node: str) -> Case:
    """With one result that depends on the node, so that another bug beside it cannot confuse the blame."""
    after = descendants(case.graph, [node] if node else [])
    results = [ref for ref in case.graph.results if producer(ref) in after][:1]
    narrower = fetching(case, results)
    return narrower if results and symptom.shown_by(Runs(lab, narrower), node) else case


def _as_users_meet_it(lab: Lab, case: Case, symptom: Symptom) -> Case:
    """`tf.function` adds control edges of its own that save most effects, so those are lost in a Session."""
    in_session = replace(case, settings=replace(case.settings, runtime="session"))
    return (
        in_session if symptom.kind is Kind.LOST_EFFECT and symptom.shown_by(Runs(lab, in_session)) else case
    )


def _named(lab: Lab, case: Case, symptom: Symptom, blamed: Blame | None = None) -> Named | None:
    runs = Runs(lab, case)
    # With fewer edges to order its ops, what was certain may have become a race.
    measured = reproduced(runs, symptom) if may_race(case, symptom.kind) else symptom
    shown = measured.shown_by(runs) if measured else None
    if measured is None or shown is None:
        return None
    blamed = blamed or blame(runs, measured)
    return name(runs, measured, shown, blamed) if blamed else None
