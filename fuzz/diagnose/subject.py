"""The script under diagnosis, and the two experiments on it: a run, and a look at some of its calls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.words import counted
from grapfuzz.diagnose.captured import Captured, Examined, as_cases, examined
from grapfuzz.diagnose.outcome import GraphCall, Outcome
from grapfuzz.diagnose.script import Script
from grapfuzz.diagnose.switches import AS_WRITTEN, BASELINE, Switches, uses_xla
from grapfuzz.diagnose.trials import Trials
from grapfuzz.oracles.lab import Lab

# A run has hung once it takes this many times as long as one without the optimizer, and then some.
_SLOWDOWN = 10
_SLACK_SECONDS = 60
# However low the limit, being this much slower than without the optimizer is no hang.
_LEAST_SLOWDOWN = 3
_MOST_EXAMINED = 32


class Subject:
    """`timeout` limits one run of the script, and `runs` is how often a result must hold."""

    def __init__(
        self, lab: Lab, script: Script, *, runs: int, timeout: float, progress: Callable[[str], None]
    ) -> None:
        self.lab, self.runs, self.trials = lab, runs, Trials(self._run)
        self._script, self._progress = script, progress
        self._timeout, self._slowest = timeout, math.nan
        # The graphs that have been captured, by the keys of their calls.
        self.graphs: dict[tuple[str, int], Case] = {}

    def captured(self, calls: Sequence[GraphCall], draw: int, fatal: GraphCall | None) -> list[Captured]:
        """The `fatal` call is saved, and not made."""
        self._progress(f"Running the script once more to capture {counted(len(calls), 'call')}...")
        self.lab.warm_up(onednn=False)
        outcome, records = self._script.capture(calls, fatal, self._limit(), draw)
        found = list(as_cases(calls, outcome, records, self.lab.target))
        self.graphs |= {each.call.key: each.case for each in found if isinstance(each.case, Case)}
        return found

    def examined(
        self,
        calls: Sequence[GraphCall],
        draw: int,
        fatal: GraphCall | None = None,
        others: Sequence[GraphCall] = (),
    ) -> list[Examined]:
        """The `others` gave the same results on both sides, so only a bug that is found in one counts."""
        seen, chosen = list[Examined](), [*calls, *others][:_MOST_EXAMINED]
        for captured in self.captured(chosen, draw, fatal) if chosen else ():
            if any(each.call.graph == captured.call.graph and each.is_guilty for each in seen):
                continue
            earlier = [finding for each in seen for finding in each.findings]
            found = examined(self.lab, captured, earlier, self._progress)
            if captured.call in calls or found.is_guilty or found.notes:
                seen.append(found if captured.call in calls else replace(found, doubt=""))
        beyond = f"it is one of {len(calls)} calls to examine, and only {_MOST_EXAMINED} are examined"
        return seen + [Examined(each, doubt=beyond) for each in calls[_MOST_EXAMINED:][:1]]

    def restore_its_files(self) -> None:
        """A run that captures is cut short, and others train under other switches. So one more comes last."""
        written = self.trials.made(AS_WRITTEN)
        # A script that hangs, or takes all memory, would only have to be ended again.
        if not any(each.death and each.death.cause != "crash" for each in written):
            self._progress(
                "Running the script one last time, untouched, to leave its files as it would write them..."
            )
            self._script.run_untouched(self._limit())

    def _run(self, switches: Switches, draw: int) -> Outcome:
        outcome = self._script.run(switches, self._limit(), draw)
        if switches == BASELINE and outcome.succeeded:
            self._slowest = max(outcome.seconds, self._slowest)
        self._progress(f"Run {len(self.trials.outcomes) + 1}, {switches}: {outcome}")
        return outcome

    def _limit(self) -> float:
        if math.isnan(self._slowest):
            return self._timeout
        # Compiling may rightly take far longer than running.
        compiles = uses_xla(self.trials.outcomes[0].journal)
        ample = math.inf if compiles else _SLOWDOWN * self._slowest + _SLACK_SECONDS
        return max(_LEAST_SLOWDOWN * self._slowest, min(self._timeout, ample))
