"""A job that has a base. It judges only what the two builds do differently, and breeds from that."""

import contextlib
import random
from collections.abc import Iterator
from dataclasses import replace

from grapfuzz.campaign.job import Job, faults_into, open_lab
from grapfuzz.campaign.messages import Greeting, Harvest, Setup
from grapfuzz.campaign.stages import Stage
from grapfuzz.compare.breeding import Breeder
from grapfuzz.compare.builds import Builds, Compared
from grapfuzz.compare.changes import Change
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest
from grapfuzz.findings.catalogue import Entry, catalogue
from grapfuzz.findings.cause import GARBAGE
from grapfuzz.findings.finding import Finding, Presence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.presence import presence, presence_of
from grapfuzz.triage.write_up import reproduce

# Of the cases that are not stored ones, once any graph has changed.
_BRED_SHARE = 0.75
# One case in so many goes before all oracles though the builds agree on it, as they would on a new leak.
_JUDGED_ANYWAY = 25


class ComparingJob(Job):
    def __init__(self, setup: Setup, number: int) -> None:
        base = open_lab(setup, setup.base_target)
        try:
            super().__init__(setup, number, base)
        except BaseException:
            base.close()
            raise
        self._builds = Builds(base, self.lab)
        self._rng = random.Random(f"comparing {setup.seed} {number}")
        self._breeder = Breeder(self.lab.target, self._rng)
        self._last_child: Case | None = None
        entries = (each for each in catalogue() if each.cause.optimizer == setup.optimizer)
        self._entries = [(each, each.case()) for each in entries]

    def greet(self) -> Greeting:
        return replace(super().greet(), base=self._builds.base.target.title)

    def trace(self, example: Change) -> Harvest:
        with self._harvest() as harvest, faults_into(harvest):
            harvest.traced.append((example, self._builds.rewrite_behind(example.case)))
        return harvest

    def confirm_fix(self, entry: Entry) -> Harvest:
        """In fresh processes. The finding is the one that the entry gives on the base."""
        case, cause = entry.case(), entry.cause
        with self._harvest() as harvest, self._triaging(Stage.RECHECKING, harvest, case, entry.kind):
            # A bug that reads memory which nothing has written is often right by luck.
            is_by_chance = GARBAGE in cause.circumstances
            if (
                presence_of(self.lab, case, entry.kind, (cause.guilty,), is_by_chance=is_by_chance)
                == "absent"
            ):
                harvest.fixes += filter(None, [reproduce(self._builds.base, entry)])
        return harvest

    def _is_certain(self, finding: Finding) -> bool:
        return finding.is_regression and self._builds.has_regressed(finding.case, finding.kind)

    def _presences(self, finding: Finding) -> tuple[Presence, Presence | None]:
        if not finding.needs_private_values:
            compared = self._builds.compare(finding.case, is_stored=True)
            if not compared.differs and Experiment.for_harm(finding.kind).shows(compared.runs) is True:
                return "shows", "shows"
        return presence(self.lab, finding), presence(self._builds.base, finding)

    def _next_case(self, index: int) -> Case:
        if self._breeder and self._rng.random() < _BRED_SHARE:
            self._last_child = self._breeder.child()
            return self._last_child
        return super()._next_case(index)

    def _compared(self, case: Case, harvest: Harvest, *, is_stored: bool) -> Compared:
        anyway = self._rng.randrange(_JUDGED_ANYWAY) == 0
        compared = self._builds.compare(case, is_stored=is_stored, judge_anyway=anyway)
        entries = (entry for entry, its_case in self._entries if its_case == case)
        cured = [each for each in entries if self._seems_fixed(each, compared)]
        harvest.cured += cured
        harvest.listed += compared.is_listed
        if (change := compared.change) and case is self._last_child:
            self._breeder.adopt(change, is_child=True)  # To count it would count its parent's change again.
        elif change and self._builds.is_steady(change):
            self._breeder.adopt(change, is_child=False)
            harvest.changed += 1
            harvest.harmless += (
                [] if cured or (compared.judgement and compared.judgement.divergences) else [change]
            )
        return compared

    @contextlib.contextmanager
    def _harvest(self) -> Iterator[Harvest]:
        with super()._harvest() as harvest:
            yield harvest
            # Triage may fail on a regression that is plain to see, and the run must not pass then.
            doubts = {digest(each.case): each for each in harvest.unjudged if each.kind and each.kind.serious}
            harvest.unnamed_regressions = sum(
                self._builds.has_regressed(each.case, each.kind) for each in doubts.values() if each.kind
            )

    def _seems_fixed(self, entry: Entry, compared: Compared) -> bool:
        ours = compared.runs
        # A difference between XLA's kernel and TensorFlow's can be mended on either side.
        may_be_in_the_baseline = ours.optimizer.liberties.own_kernels
        if not (compared.differs or (may_be_in_the_baseline and self._builds.baselines_differ(ours))):
            return False
        if Experiment.for_harm(entry.kind).shows(ours) is True:
            return False
        harm = Experiment.for_harm(entry.kind, is_by_chance=may_race(ours.case, entry.kind))
        return harm.shows(Runs(self._builds.base, ours.case)) is True
