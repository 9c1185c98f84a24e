"""From runs of a script to a verdict: does it go wrong, only with the optimizer, and through which pass?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.printed import Difference, Reference
from grapfuzz.diagnose.script import BASELINE, Switches, without
from grapfuzz.oracles.checks.outcomes import is_assertion, lacks_kernel
from grapfuzz.triage.rates import repeats
from grapfuzz.triage.search import smallest_cure

# A failure that comes and goes is measured over this many times the usual number of runs.
_FLAKY_FACTOR = 3
_DEATHS = {"crash": Kind.CRASH, "hang": Kind.HANG, "memory": Kind.OOM}


@dataclass
class Trials:
    """The runs of one script, each made when it is first asked for."""

    run: Callable[[Switches], Outcome]
    # In the order in which they were made.
    outcomes: list[Outcome] = field(default_factory=list)
    # By the passes that were off; the baseline's under None.
    made: dict[frozenset[str] | None, list[Outcome]] = field(default_factory=dict)

    def baseline(self, index: int) -> Outcome:
        return self._outcome(None, index, BASELINE)

    def optimized(self, index: int, off: Sequence[str] = ()) -> Outcome:
        return self._outcome(frozenset(off), index, without(off))

    def _outcome(self, key: frozenset[str] | None, index: int, switches: Switches) -> Outcome:
        alike = self.made.setdefault(key, [])
        while len(alike) <= index:
            alike.append(self.run(switches))
            self.outcomes.append(alike[-1])
        return alike[index]


@dataclass(frozen=True)
class Blamed:
    """The script goes wrong with the optimizer alone, in `hits` of `tries` runs."""

    difference: Difference
    outcome: Outcome
    hits: int
    tries: int
    # The likeliest first. Empty if nothing short of switching the whole optimizer off helps.
    cure: tuple[str, ...]


@dataclass(frozen=True)
class FailsAnyway:
    baseline: Outcome
    optimized: Outcome


@dataclass(frozen=True)
class Agrees:
    """`remark` says what was, or could not be, compared."""

    remark: str


Conclusion = Blamed | FailsAnyway | Agrees
_Test = Callable[[Outcome], Difference | None]


def search(trials: Trials, runs: int, switchable: Callable[[], frozenset[str]]) -> Conclusion:
    """`runs` is how often to look for a rare failure. `switchable` gives the target's option fields."""
    baseline = trials.baseline(0)
    if not baseline.succeeded:
        return _after_failed_baseline(trials, runs, switchable)
    if not baseline.journal.has_graphs:
        return Agrees(
            "It calls no tf.function and opens no Session, so the optimizer has nothing to work on."
        )

    def reference(count: int) -> Reference:
        return Reference([trials.baseline(index).printed for index in range(count)])

    def goes_wrong(outcome: Outcome) -> Difference | None:
        if not outcome.succeeded:
            return Difference(_kind(outcome), str(baseline), str(outcome))
        return reference(2).difference(outcome.printed) if outcome.printed != baseline.printed else None

    if blamed := _blamed(trials, goes_wrong, runs, switchable):
        return blamed
    if failed := next((each for each in trials.made[None] if not each.succeeded), None):
        return FailsAnyway(
            failed,
            next((each for each in trials.made[frozenset()] if not each.succeeded), trials.optimized(0)),
        )
    if not baseline.printed.strip():
        return Agrees("It prints nothing, so only failures could show.")
    if any(map(goes_wrong, list(trials.outcomes))) or not reference(len(trials.made[None])).is_comparable:
        return Agrees("What it prints changes from run to run, so only failures could show. Seed it.")
    return Agrees("It prints the same either way, but for rounding, timings and lines left to chance.")


def _after_failed_baseline(trials: Trials, runs: int, switchable: Callable[[], frozenset[str]]) -> Conclusion:
    baseline, optimized = trials.baseline(0), trials.optimized(0)
    error = baseline.error
    if optimized.succeeded and error and is_assertion(error):
        lost = Difference(Kind.LOST_EFFECT, str(baseline), str(optimized))
        if blamed := _blamed(trials, lambda outcome: lost if outcome.succeeded else None, runs, switchable):
            return blamed
    return FailsAnyway(baseline, optimized)


def _blamed(
    trials: Trials, test: _Test, runs: int, switchable: Callable[[], frozenset[str]]
) -> Blamed | None:
    """None if no optimized run goes wrong, or if a baseline does too."""
    outcome = next(filter(test, map(trials.optimized, range(runs))), None)
    difference = None if outcome is None else test(outcome)
    if outcome is None or difference is None:
        return None

    def hits(tries: int) -> int:
        return sum(test(trials.optimized(index)) is not None for index in range(tries))

    def shows_in(outcomes: Callable[[int], Outcome], count: int) -> bool:
        return any(test(outcomes(index)) for index in range(count))

    def cures(off: Sequence[str], count: int) -> bool:
        return not shows_in(lambda index: trials.optimized(index, off), count)

    # A race that seemed certain misleads the bisection. Then its cure fails, and we start over.
    for tries in (runs, runs * _FLAKY_FACTOR):
        if tries == runs and hits(tries) < tries:
            continue
        count = 1 if tries == runs else max(repeats(hits(tries), tries), runs)
        if shows_in(trials.baseline, max(count, runs)):
            return None
        names = _suspects(
            switchable(), has_datasets=any(each.journal.has_datasets for each in trials.outcomes)
        )
        cure = smallest_cure(names, partial(cures, count=count))
        if not cure or cures(cure, max(count, runs)):
            break
    else:
        cure = ()
    return Blamed(difference, outcome, hits(tries), tries, cure)


def _suspects(fields: frozenset[str], *, has_datasets: bool) -> list[str]:
    """The likeliest last: of passes that are all needed, the last went wrong and the others set it up."""
    passes = [each for each in PASSES.values() if each.field in fields and (has_datasets or not each.data)]
    return [
        each.name
        for each in sorted(passes, key=lambda each: (each.default, not each.data, not each.prepares))
    ]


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
