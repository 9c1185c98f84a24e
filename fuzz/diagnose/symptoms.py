"""What goes wrong with a script as written and not without the optimizer, and how often."""

from collections.abc import Callable
from dataclasses import dataclass

from grapfuzz.corpus.kinds import Kind
from grapfuzz.diagnose.outcome import GraphCall, Outcome
from grapfuzz.diagnose.printed import Difference, Reference
from grapfuzz.diagnose.results import Gap, gap
from grapfuzz.diagnose.switches import AS_WRITTEN, BASELINE, Switches
from grapfuzz.diagnose.trials import Trials
from grapfuzz.oracles.checks.outcomes import is_assertion, lacks_kernel
from grapfuzz.triage.experiment import repeats

Test = Callable[[Outcome], Difference | None]

# A failure that comes and goes is measured over this many times the usual number of runs.
_FLAKY_FACTOR = 3
# A call's inputs may have drifted by rounding, so it is cured once this little of its gap is left.
_LEFT_OF_A_GAP = 0.1
_LOST = (Kind.LOST_EFFECT, Kind.LOST_ERROR)
_DEATHS = {"crash": Kind.CRASH, "hang": Kind.HANG, "memory": Kind.OOM}


@dataclass(frozen=True)
class Symptom:
    """It shows in `hits` of `tries` runs as written, the first of them `outcome`, and in no baseline."""

    trials: Trials
    test: Test
    difference: Difference
    outcome: Outcome
    hits: int
    tries: int
    # How often a result must hold.
    runs: int
    # The call in which it shows, if it shows in one.
    call: GraphCall | None

    @property
    def is_certain(self) -> bool:
        return self.hits == self.tries == self.runs

    @property
    def is_lost(self) -> bool:
        """Whether it is a failure of the baseline's that does not happen as written."""
        return self.difference.kind in _LOST

    def is_cured_by(self, switches: Switches, *, surely: bool = False) -> bool:
        count = 1 if self.is_certain and not surely else max(repeats(self.hits, self.tries), self.runs)
        outcomes = (self.trials.outcome(switches, index) for index in range(count))
        return not any(map(self.test, outcomes))

    def as_a_race(self) -> "Symptom | None":
        """Measured anew, when it has turned out to be less certain than it seemed."""
        return confirmed(self.trials, self.test, self.runs, self.call, is_race=True)


def confirmed(
    trials: Trials, test: Test, runs: int, call: GraphCall | None = None, *, is_race: bool = False
) -> Symptom | None:
    """None if no run as written shows it, or if a baseline does too."""

    def shown(tries: int) -> list[tuple[Difference, Outcome]]:
        outcomes = (trials.outcome(AS_WRITTEN, index) for index in range(tries))
        return [(difference, each) for each in outcomes if (difference := test(each))]

    def shows_without(count: int) -> bool:
        return any(test(trials.outcome(BASELINE, index)) for index in range(count))

    if shows_without(runs):
        return None
    tries = runs * _FLAKY_FACTOR if is_race or len(shown(runs)) < runs else runs
    if not (hits := shown(tries)) or shows_without(repeats(len(hits), tries)):
        return None
    difference, outcome = hits[0]
    call = call or (trials.outcome(BASELINE) if difference.kind in _LOST else outcome).last_call
    return Symptom(trials, test, difference, outcome, len(hits), tries, runs, call)


def seen_once(trials: Trials, first: Gap) -> Symptom:
    """For a gap that the oracles have confirmed, so that the script need not."""
    test = in_results(trials.outcome(BASELINE), first)
    return Symptom(trials, test, first.difference, trials.outcome(AS_WRITTEN), 1, 1, 1, first.call)


def visible(trials: Trials) -> Test:
    """What the user can see: another ending than without the optimizer, or other lines printed."""
    baseline = trials.outcome(BASELINE)

    def test(outcome: Outcome) -> Difference | None:
        # Even an invalid program has a right to its error. A hang counts only in the call that should raise.
        dies_alone = outcome.death and not baseline.death and (not outcome.hangs or _is_at(outcome, baseline))
        if not outcome.succeeded and (dies_alone or gets_further(baseline, outcome)):
            return Difference(_kind(outcome), str(baseline), str(outcome))
        if not baseline.succeeded:
            lost = _lost(baseline)
            return (
                Difference(lost, str(baseline), str(outcome))
                if lost and gets_further(outcome, baseline)
                else None
            )
        if outcome.printed == baseline.printed:
            return None
        return Reference([baseline.printed, trials.outcome(BASELINE, 1).printed]).difference(outcome.printed)

    return test


def in_results(baseline: Outcome, first: Gap) -> Test:
    """One call gives other results than without the optimizer, as it did in the `first` run."""
    expected = baseline.result_of(first.call)
    assert expected is not None

    def test(outcome: Outcome) -> Difference | None:
        result = outcome.result_of(first.call)
        if result is None:
            return Difference(first.difference.kind, first.difference.expected, str(outcome))
        found = gap(expected, result)
        return (
            found.difference
            if found and found.is_sign and found.size >= first.size * _LEFT_OF_A_GAP
            else None
        )

    return test


def gets_further(outcome: Outcome, failed: Outcome) -> bool:
    """How far a run gets before its time is up says nothing."""
    call = failed.last_call
    return outcome.succeeded or (call is not None and not failed.hangs and outcome.gets_through(call))


def _is_at(outcome: Outcome, failed: Outcome) -> bool:
    """Whether both end in the same call."""
    return bool(outcome.last_call and failed.last_call and outcome.last_call.key == failed.last_call.key)


def _lost(baseline: Outcome) -> Kind | None:
    """What it is to lose this failure. To be spared a lack of memory or of a kernel is no harm."""
    error = baseline.error
    if error is None or error.code != "InvalidArgument" or lacks_kernel(error):
        return None
    return Kind.LOST_EFFECT if is_assertion(error) else Kind.LOST_ERROR


def _kind(outcome: Outcome) -> Kind:
    error, call = outcome.error, outcome.last_call
    if outcome.death:
        return _DEATHS[outcome.death.cause]
    if error and error.code == "ResourceExhausted":
        return Kind.OOM
    if error and lacks_kernel(error):
        return Kind.KERNEL_GAP
    if call is None:  # The script's own check of a result has failed.
        return Kind.WRONG_VALUE if error and error.code == "AssertionError" else Kind.ERROR
    return Kind.LEAK if call.follows_failure and error and error.code == "AlreadyExists" else Kind.ERROR
