"""Whether a finding shows on a given TensorFlow."""

from collections.abc import Sequence

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.target import Target, missing_from
from grapfuzz.findings.finding import Finding, Presence
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.symptom import Symptom


def presence(lab: Lab, finding: Finding) -> Presence:
    if finding.needs_private_values:
        return "cannot-run"
    is_by_chance = finding.hits < finding.tries
    return presence_of(
        lab, finding.case, finding.kind, finding.cure, is_by_chance=is_by_chance, is_users=finding.is_users
    )


def presence_of(
    lab: Lab,
    case: Case,
    kind: Kind,
    cure: Sequence[str],
    *,
    is_by_chance: bool = False,
    is_users: bool = False,
) -> Presence:
    """Messages change between releases, so any divergence counts that is as grave and has the same cure."""
    case = _adapted(case, lab.target)
    if missing_from(lab.target, case):
        return "cannot-run"
    runs = Runs(lab, case, fresh=True, is_users=is_users)
    may_be_invalid = kind in (Kind.LOST_ERROR, Kind.CRASH) or (is_users and kind is Kind.HANG)
    if not runs.baseline.calls or (invalidity(runs) and not may_be_invalid):
        return "cannot-run"
    alike = (each for each in Kind if each.serious == kind.serious or each in Symptom.like(kind).kinds)
    # What showed a few times out of a few may still be a race, and a rarer one on another release.
    tries = Experiment.for_harm(kind, is_by_chance=is_by_chance or may_race(case, kind)).tries
    shows = Experiment(Symptom(kind, tuple(alike)), tries).shows(runs)
    if shows is not True:
        return "absent" if shows is False else "inconclusive"
    switchable = [each.name for each in runs.optimizer.active(case, lab.target) if each.name in cure]
    # If it stays without those passes another bug is at work, which may hide this one.
    stays = switchable and Experiment.for_harm(kind).shows(runs.without(switchable)) is not False
    return "inconclusive" if stays else "shows"


def _adapted(case: Case, target: Target) -> Case:
    if case.settings.runtime in target.runtimes:
        return case
    return replace(case, settings=replace(case.settings, runtime=target.runtimes[0]))
