"""From the smallest case of a failure to one that can be shared, with its script and its draft."""

import dataclasses
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from grapfuzz.checking.collecting import written_up
from grapfuzz.checking.locating import place_in, without_origins
from grapfuzz.checking.privacy import stand_ins_that_keep
from grapfuzz.checking.stand_ins import telling, with_values, without_names
from grapfuzz.checking.verdict import Verdict
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script import Bug, scripts
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.reduce.failure import FATAL, failures_in
from grapfuzz.reduce.result import Result
from grapfuzz.reduce.sighting import Sighting
from grapfuzz.reports.issue import clipped, is_short
from grapfuzz.reports.templating import render
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.naming import Named, name
from grapfuzz.triage.sorting import Context
from grapfuzz.triage.symptom import Symptom

_UNTRIED = (
    "# This script has not been run. `grapfuzz check` of the case.json beside it runs the same graph.\n"
)


def anonymous(lab: Lab, case: Case, shows: Callable[[Case], bool]) -> Case | None:
    """With stand-ins for all values that could tell anything. None if it needs one of the real ones."""
    new = stand_ins_that_keep(lab, case, shows)
    return with_values(case, lab.target, new) if new.keys() >= set(telling(case, lab.target)) else None


def stages(sighting: Sighting, result: Result, model: Case) -> Iterator[Result]:
    """Each says more than the one before. The time may run out between any two."""
    runs, lab = sighting.runs, sighting.runs.lab
    if result.is_private and (muted := _muted(sighting, result.case)):
        sighting, case = muted
        if shared := anonymous(lab, case, lambda each: sighting.shows(runs.of(each))):
            result = dataclasses.replace(result, case=shared, is_private=False)
    # A hang says nothing of the case, and has been waited out for longer.
    if seen := result.failure if result.kind is Kind.HANG else sighting.seen_in(runs.of(result.case)):
        result = dataclasses.replace(result, failure=seen)
    elif not result.is_private:  # What it said is of the user's own case.
        failure = sighting.failure
        result = dataclasses.replace(
            result, failure=dataclasses.replace(failure, said=failure.wording, log="")
        )
    yield result
    if named := None if sighting.fails_anyway else _named(sighting, without_names(result.case)):
        yield (result := dataclasses.replace(result, cause=named.cause))
        if isinstance(finding := written_up(named, is_private=result.is_private), Finding):
            finding = replace(finding, where=place_in(finding, model))
            yield dataclasses.replace(result, case=finding.case, finding=finding, is_private=False)
            return
    yield dataclasses.replace(result, script=_script(sighting, result))


def untried_script(lab: Lab, result: Result) -> str:
    script, _ = next(scripts(without_origins(result.case), lab.target, _bug(result), lab.protos))
    return _UNTRIED + script.text


def draft(lab: Lab, result: Result) -> str:
    """For a failure that is laid at no rewrite."""
    assert result.failure
    return render(
        "failure.md.j2",
        result=result,
        failure=result.failure,
        said=clipped(result.failure.said),
        script=result.script if is_short(result.script) else "",
        target=lab.target,
    )


def _muted(sighting: Sighting, case: Case) -> tuple[Sighting, Case] | None:
    """Without labels and the texts of assertions, which a message may hold. None if one is asked for."""
    muted, runs, old = without_names(case), sighting.runs, sighting.failure
    if muted == case or sighting.shows(runs.of(muted)):
        return sighting, muted
    seen = failures_in(
        runs.lab.run(muted, runs.side, sighting.patience.brisk(muted, sighting.seconds)), muted
    )
    alike = (each for each in seen if dataclasses.replace(old, wording=each.wording).admits(each))
    new = next(filter(sighting.wanted.admits, alike), None)
    return (dataclasses.replace(sighting, failure=new), muted) if new else None


def _named(sighting: Sighting, case: Case) -> Named | None:
    limits = sighting.patience.brisk(case, sighting.seconds)
    runs = dataclasses.replace(sighting.runs.of(case), limits=limits)
    seen = next((each for each in judge(runs, *FATAL).divergences if each.kind in FATAL), None)
    experiment = seen and Experiment(Symptom.of(seen)).calibrated(runs)
    named = experiment and name(runs, experiment, Context())
    return named if isinstance(named, Named) else None


def _script(sighting: Sighting, result: Result) -> str:
    """The most ordinary one that fails in the same way, if any does."""
    lab, case = sighting.runs.lab, without_origins(result.case)
    bug = dataclasses.replace(_bug(result), is_in_either_mode=sighting.is_in_either_mode(result.case))
    for script, _ in scripts(case, lab.target, bug, lab.protos):
        status, output = lab.run_script(script.text, onednn=case.settings.onednn)
        if script.shows(status, output) and sighting.failure.is_in(output):
            return script.text
    return ""


def _bug(result: Result) -> Bug:
    # An allocation that is refused raises, and needs no limit on the process.
    is_raised = result.kind is Kind.OOM and result.failure and result.failure.code
    kind = Kind.ERROR if is_raised or not result.kind else result.kind
    return Bug(kind, fails_anyway=result.verdict is not Verdict.OPTIMIZER)
