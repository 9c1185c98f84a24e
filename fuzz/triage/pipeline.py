"""Triage, from top to bottom: reproduce, blame, reduce, name, confirm, and write the script."""

import contextlib
import dataclasses
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import fetching, renumber
from grapfuzz.corpus.graph import producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script import DIFFERS, scripts, workaround
from grapfuzz.corpus.state import descendants
from grapfuzz.finding import Finding, Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import Blame, blame, is_cure
from grapfuzz.triage.naming import Name, name, slug
from grapfuzz.triage.rates import rate, repeats
from grapfuzz.triage.reduce.passes import reduce
from grapfuzz.triage.symptom import Symptom
from grapfuzz.triage.underlying import plainer_symptom

_AMPLE_PEAK_MIB = 100
_LEAST_TRIES = 2
_MOST_TRIES = 8
_LEAK_ENCORES = 2
_LEAST_LOOPS = 5


@dataclass(frozen=True)
class Dismissed:
    """A divergence that is no finding, and why."""

    reason: str


def triage(
    lab: Lab, case: Case, divergence: Divergence, *, seconds: float, named: Collection[str] = ()
) -> Finding | Profile | Dismissed:
    """`seconds` is the budget for reduction. A bug whose signature is in `named` gives only its profile.

    The case's nodes must be named by `renumber`.
    """
    deadline = time.monotonic() + seconds
    uncapped = replace(case, settings=replace(case.settings, memory_cap_mib=None))
    if case.settings.memory_cap_mib and Symptom.of(divergence).shown_by(Runs(lab, uncapped)):
        case, divergence = uncapped, replace(divergence, node="")  # Peaks are far quicker to compare.
    with _short_of_patience(lab, case, divergence):
        symptom = _reproduced(Runs(lab, case), divergence)
        if symptom is None:
            return Dismissed("it did not happen again")
        case = _as_users_meet_it(lab, _to_the_point(lab, case, symptom, divergence.node), symptom)
        suspects = blame(Runs(lab, case), symptom, divergence.node)
        if suspects is None:
            return Dismissed("it stays with every pass off")
        # The name needs only the bare structure, and a repeat needs nothing more.
        for polish in (False, True):
            case = _reduced(lab, case, symptom, suspects, deadline, polish=polish)
            if not polish and (plainer := plainer_symptom(lab, case, symptom, suspects)):
                left = deadline - time.monotonic()
                return triage(lab, *plainer, seconds=left, named=named)
            runs = Runs(lab, case)
            # With fewer edges to order its ops, what was certain may have become a race.
            measured = _reproduced(runs, divergence) if _may_race(case, symptom) else symptom
            shown, blamed = (measured.shown_by(runs), blame(runs, measured)) if measured else (None, None)
            if shown is None or blamed is None:
                return Dismissed("it did not survive reduction")
            called = name(runs, shown, blamed)
            if called.profile.signature in named:
                return called.profile
    assert measured is not None and blamed is not None
    return _confirmed(lab, case, measured, blamed, called)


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


def _may_race(case: Case, symptom: Symptom) -> bool:
    return symptom.kind is Kind.LEAK or (case.settings.threads > 1 and symptom.kind is not Kind.OOM)


def _reproduced(runs: Runs, divergence: Divergence) -> Symptom | None:
    """The symptom, with the number of tries that each question about it is to get."""
    symptom = Symptom.of(divergence)
    hits, tries = rate(runs, symptom)
    if symptom.kind is Kind.OOM:  # A peak that is seldom that high is the scheduler's doing.
        return dataclasses.replace(symptom, tries=_LEAST_TRIES) if 2 * len(hits) >= tries else None
    if not hits:
        return None
    # Too few for a rare race may blame the wrong pass, but then its workaround fails and it is dismissed.
    enough = min(repeats(len(hits), tries), _MOST_TRIES)
    return dataclasses.replace(
        symptom, tries=max(enough, _LEAST_TRIES if _may_race(runs.case, symptom) else 1)
    )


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


def _reduced(
    lab: Lab, case: Case, symptom: Symptom, suspects: Blame, deadline: float, *, polish: bool
) -> Case:
    start = Runs(lab, case)
    was_invalid = bool(invalidity(start))
    # Reduced to the very edge of an oom, a case would fall on either side of it by chance.
    first = symptom.shown_by(start) if symptom.kind is Kind.OOM else None
    least_peak = min(_peak_mib(first) * 0.9, _AMPLE_PEAK_MIB) if first else 0

    # A step that is cut short leaks only if its ops ran in one order. Keep the edges that make that certain.
    encores = _LEAK_ENCORES if symptom.kind is Kind.LEAK and symptom.tries <= _LEAST_TRIES else 0

    once = dataclasses.replace(symptom, tries=1)
    # What has never missed needs no second try, and so most candidates cost one run.
    symptom = once if symptom.tries <= _LEAST_TRIES and symptom.kind is not Kind.OOM else symptom

    def holds(candidate: Case) -> bool:
        if symptom.kind is Kind.LOST_EFFECT and candidate.settings.runtime != case.settings.runtime:
            return False
        runs = Runs(lab, candidate)
        shown = symptom.shown_by(runs)
        if shown is None or _peak_mib(shown) < least_peak or (invalidity(runs) and not was_invalid):
            return False
        # A pass that only set the bug up may cease to matter, but no other pass may take over.
        is_same_bug = any(is_cure(runs, symptom, each) for each in suspects.cures)
        return is_same_bug and all(once.shown_by(runs.again()) for _ in range(encores))

    return renumber(reduce(lab, case, holds, deadline, polish=polish))


def _peak_mib(divergence: Divergence) -> float:
    return divergence.memory[1][0] / (1 << 20) if divergence.memory else 0


def _confirmed(lab: Lab, case: Case, symptom: Symptom, blamed: Blame, called: Name) -> Finding | Dismissed:
    fresh = Runs(lab, case, fresh=True)
    seen, tries = rate(fresh, symptom)
    if not seen:
        return Dismissed("it does not show in a fresh process")
    shown, hits = seen[0], len(seen)
    if not is_cure(fresh, symptom, blamed.cure):
        return Dismissed("in a fresh process it stays with its pass off")
    after, case, target = Runs(lab, case).graph, shown.variant or case, lab.target
    loops = max(repeats(hits, tries), _LEAST_LOOPS if _may_race(case, symptom) else 1)
    script = _script(lab, case, shown.kind, called.title, loops, blamed.cure)
    if script is None:
        return Dismissed("no stand-alone script shows it, and is cured by the workaround")
    now = datetime.now(UTC)
    return Finding(
        id=slug(called.profile.signature),
        signature=called.profile.signature,
        kind=shown.kind,
        title=called.title,
        guilty=blamed.guilty,
        cure=blamed.cure,
        rewritten=called.rewritten,
        profiles=(called.profile,),
        expected=shown.expected,
        actual=shown.actual,
        log=shown.log,
        signal=shown.signal,
        hits=hits,
        tries=tries,
        case=case,
        after=after,
        memory=shown.memory,
        script=script,
        workaround=workaround(case, target, blamed.cure),
        version=target.version,
        python=target.python,
        platform=target.platform,
        releases={target.version: "shows"},
        first_seen=now,
        last_seen=now,
    )


def _script(lab: Lab, case: Case, kind: Kind, title: str, loops: int, cure: tuple[str, ...]) -> str | None:
    """The friendliest script that shows the bug, and no longer does with the workaround in it."""
    plain = scripts(case, lab.target, kind, title=title, repeats=loops)
    cured = scripts(case, lab.target, kind, title=title, repeats=loops, off=cure)
    for script, with_workaround in zip(plain, cured, strict=False):
        status, output = lab.run_script(script, onednn=case.settings.onednn)
        if (
            status == 1
            and DIFFERS in output
            and lab.run_script(with_workaround, onednn=case.settings.onednn)[0] == 0
        ):
            return script
    return None
