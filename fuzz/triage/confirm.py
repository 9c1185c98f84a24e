"""The last word on a reduced case: fresh processes, and a script that needs only TensorFlow."""

from dataclasses import dataclass
from datetime import UTC, datetime

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.script import DIFFERS, scripts, workaround
from grapfuzz.finding import Finding, Profile
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.naming import Named, slug
from grapfuzz.triage.rates import may_race, rate, repeats

_LEAST_LOOPS = 5


@dataclass(frozen=True)
class Dismissed:
    """A divergence that is no finding, and why."""

    reason: str


def confirmed(lab: Lab, bug: Named, *, also: Profile) -> Finding | Dismissed:
    """`also` is another profile by which to recognize it."""
    seen, tries = rate(Runs(lab, bug.case, fresh=True), bug.symptom)
    if not seen:
        return Dismissed("it does not show in a fresh process")
    shown, target = seen[0], lab.target
    case = shown.variant or bug.case
    loops = max(repeats(len(seen), tries), _LEAST_LOOPS if may_race(case, bug.symptom.kind) else 1)
    script = _script(lab, case, bug, loops)
    if script is None:
        return Dismissed("no stand-alone script shows it, and is cured by the workaround")
    now = datetime.now(UTC)
    return Finding(
        id=slug(bug.profile.signature),
        signature=bug.profile.signature,
        kind=shown.kind,
        title=bug.title,
        guilty=bug.blame.guilty,
        cure=bug.blame.cure,
        rewritten=bug.rewritten,
        profiles=tuple(dict.fromkeys((bug.profile, also))),
        expected=shown.expected,
        actual=shown.actual,
        log=shown.log,
        signal=shown.signal,
        hits=len(seen),
        tries=tries,
        case=case,
        after=Runs(lab, bug.case).graph,
        memory=shown.memory,
        script=script,
        workaround=workaround(case, target, bug.blame.cure),
        version=target.version,
        python=target.python,
        platform=target.platform,
        releases={target.version: "shows"},
        first_seen=now,
        last_seen=now,
    )


def _script(lab: Lab, case: Case, bug: Named, loops: int) -> str | None:
    """The friendliest script that shows the bug, and no longer does with the workaround in it."""
    plain, cured = (
        scripts(case, lab.target, bug.symptom.kind, title=bug.title, repeats=loops, off=off)
        for off in ((), bug.blame.cure)
    )
    for script, with_workaround in zip(plain, cured, strict=False):
        status, output = lab.run_script(script, onednn=case.settings.onednn)
        shows = status == 1 and DIFFERS in output
        if shows and lab.run_script(with_workaround, onednn=case.settings.onednn)[0] == 0:
            return script
    return None
