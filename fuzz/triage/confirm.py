"""The last word on a reduced case: fresh processes, and a script that needs only TensorFlow."""

from dataclasses import replace
from datetime import UTC, datetime

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.script import DIFFERS, scripts, workaround
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import causes_once_called
from grapfuzz.oracles.lab import Limits
from grapfuzz.triage import naming
from grapfuzz.triage.naming import Named
from grapfuzz.triage.old_names import old_signature
from grapfuzz.triage.rates import may_race, rate, repeats

_LEAST_LOOPS = 5


def confirmed(bug: Named, *, is_shipped: bool = False) -> Finding | Unknown:
    """A shipped case has been through all this, so for it a script that shows the bug here is enough."""
    runs, lab = bug.runs, bug.runs.lab
    limits = replace(runs.limits, cpu_seconds=max(runs.limits.cpu_seconds, Limits.cpu_seconds))
    is_fresh = not is_shipped or may_race(runs.case, bug.symptom.kind)
    seen, tries = rate(
        replace(runs.of(runs.case), fresh=True, limits=limits) if is_fresh else runs, bug.symptom
    )
    if not seen:
        return Unknown("it does not show in a fresh process")
    shown, target, rewritten = seen[0], lab.target, naming.rewritten(bug)
    case, title = shown.variant or runs.case, naming.title(bug, rewritten)
    loops = max(
        repeats(len(seen), tries),
        _LEAST_LOOPS if may_race(case, bug.symptom.kind) or bug.symptom.is_shifting else 1,
    )
    script = _script(case, bug, title, loops, tests_workaround=not is_shipped)
    if script is None and case.settings.xla and shown.kind.serious and not bug.symptom.is_shifting:
        shifting = replace(bug, symptom=replace(bug.symptom, is_shifting=True))
        script = _script(case, shifting, title, _LEAST_LOOPS, tests_workaround=not is_shipped)
    if script is None:
        return Unknown("no stand-alone script shows it, and is cured by the workaround")
    is_compiled, now = bool(case.settings.xla), datetime.now(UTC)
    formerly = "" if is_compiled else old_signature(runs, bug.symptom, shown, bug.cure)
    return Finding(
        id=bug.cause.id,
        signature=bug.cause.signature,
        measured=bug.cause.signature,
        # Where a cause is measured, the catalogue's old signatures are not to overrule it.
        formerly="" if lab.switches.stubs and causes_once_called(formerly) else formerly,
        kind=shown.kind,
        title=title,
        guilty=bug.cause.guilty,
        optimizer=bug.cause.optimizer,
        rewrite=bug.cause.rewrite or None,
        circumstances=bug.cause.circumstances,
        cure=bug.cure,
        rewritten=rewritten,
        expected=shown.expected,
        actual=shown.actual,
        log=shown.log,
        signal=shown.signal,
        hits=len(seen),
        tries=tries,
        case=case,
        after=runs.graph,
        hlo=lab.hlo(case) if is_compiled else "",
        memory=shown.memory,
        script=script,
        workaround=workaround(case, target, bug.cure),
        version=target.version,
        python=target.python,
        platform=target.platform,
        releases={target.version: "shows"},
        inherited=bug.inherited,
        first_seen=now,
        last_seen=now,
    )


def _script(case: Case, bug: Named, title: str, loops: int, *, tests_workaround: bool) -> str | None:
    """The friendliest script that shows the bug, and no longer does with the workaround in it."""
    lab, onednn = bug.runs.lab, case.settings.onednn
    plain, cured = (
        scripts(
            case,
            lab.target,
            bug.symptom.kind,
            lab.protos,
            title=title,
            repeats=loops,
            off=off,
            is_shifting=bug.symptom.is_shifting,
        )
        for off in ((), bug.cure)
    )
    for script, with_workaround in zip(plain, cured, strict=False):
        status, output = lab.run_script(script, onednn=onednn)
        shows = status == 1 and DIFFERS in output
        if shows and (not tests_workaround or lab.run_script(with_workaround, onednn=onednn)[0] == 0):
            return script
    return None
