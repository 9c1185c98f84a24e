"""A failure that was seen on one side of a case, and whether another case has the same."""

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Limits
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.failure import Failure, Wanted, failures_in
from grapfuzz.reduce.patience import Patience
from grapfuzz.triage.log import note

_TRIES_OF_A_RACE = 4


@dataclass(frozen=True)
class Sighting:
    # Their side is BASELINE if it fails without the optimizer.
    runs: Runs
    failure: Failure
    patience: Patience
    # The most that a run of the first case has taken which did not hang.
    seconds: float
    wanted: Wanted = dataclasses.field(default_factory=Wanted)

    @property
    def fails_anyway(self) -> bool:
        return self.runs.side == BASELINE

    def calibrated(self) -> "Sighting":
        """A crash that does not come again in the same place is looked for in any."""
        shifting = dataclasses.replace(self, failure=self.failure.shifting())
        is_steady = (
            not self.failure.is_silent_crash
            or shifting._seen_once(self.runs, self.runs.limits) == self.failure
        )
        return self if is_steady else shifting

    def shows(self, runs: Runs) -> bool:
        seen = self.seen_in(runs)
        note(runs, f"the same {self.failure.kind}? {'yes' if seen else 'no'}")
        return seen is not None

    def seen_in(self, runs: Runs) -> Failure | None:
        """The same failure, with the same verdict on the optimizer."""
        runs = dataclasses.replace(runs, limits=self.patience.brisk(runs.case, self.seconds))
        # The run without the optimizer is the quicker one here, and tells how long to wait for the other.
        is_timed = self.failure.kind is Kind.HANG and not self.fails_anyway
        if is_timed and not self._is_spared(runs):
            return None
        limits = self.patience.after(runs.case, runs.baseline.cpu_seconds) if is_timed else runs.limits
        may_miss = self.failure.is_shifting or runs.case.settings.threads > 1
        # What needs the right garbage in memory would make a poor repro.
        for _ in range(2 if self.failure.is_silent_crash else 1):
            tries = (self._seen_once(runs, limits) for _ in range(_TRIES_OF_A_RACE if may_miss else 1))
            if (seen := next(filter(None, tries), None)) is None:
                return None
        return seen if self.fails_anyway or self._is_spared(runs) else None

    def hang_at_length(self, case: Case) -> Failure | None:
        """None if it returns at last: a graph that is merely slow reduces to one that is just too slow."""
        limits = self.patience.utmost(case, has_a_good_run=not self.fails_anyway)
        seen = self.runs.lab.run(case, self.runs.side, limits)
        return failures_in(seen, case)[0] if seen.death and seen.death.cause == "hang" else None

    def is_in_either_mode(self, case: Case) -> bool:
        other = replace(case, settings=replace(case.settings, onednn=not case.settings.onednn))
        return not self.runs.lab.target.has_onednn or self.shows(self.runs.of(other))

    def _seen_once(self, runs: Runs, limits: Limits) -> Failure | None:
        seen = runs.lab.run(runs.case, runs.side, limits, fresh=self.failure.is_shifting, values=False)
        alike = (each for each in failures_in(seen, runs.case) if self.failure.admits(each))
        return next((each for each in alike if self.wanted.admits(each)), None)

    def _is_spared(self, runs: Runs) -> bool:
        """Whether it fails without the optimizer in no other way than the first case did."""
        before = failures_in(self.runs.baseline, self.runs.case)
        is_as_before = all(each in before for each in failures_in(runs.baseline, runs.case))
        return is_as_before and (bool(before) or not invalidity(runs) or bool(invalidity(self.runs)))
