"""What a reduction holds fixed: the symptom, a fair chance that a race strikes, and what else is asked."""

from collections.abc import Callable

from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.kinds import COSTS, Kind
from grapfuzz.oracles.checks.costs import repeated_call_seconds
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Crew
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.reduce.passes import reduce
from grapfuzz.triage.symptom import normalized

_AMPLE_PEAK_BYTES = 100 << 20
_SHARE_OF_THE_TIME = 0.7
_MOST_SEEN_ELEMENTS = 1 << 16


def reduced(
    start: Runs,
    experiment: Experiment,
    also: Callable[[Runs], bool],
    is_spent: Callable[[], bool],
    *,
    polish: bool,
    crew: Crew,
) -> Runs:
    case, kind = start.case, experiment.symptom.kind
    # An invalid program may be mended on the way, and may not break in another place.
    flaws = ("", normalized(invalidity(start)))
    was_misdeclared = bool(case.settings.xla) and misdeclares_a_body(start)
    # Reduced to the very edge of an oom, a case would fall on either side of it by chance.
    compares_peaks = kind is Kind.OOM and not case.settings.memory_cap_mib
    least_peak = min(start.optimized.peak_bytes * 0.9, _AMPLE_PEAK_BYTES) if compares_peaks else 0
    least_seconds = repeated_call_seconds(start) * _SHARE_OF_THE_TIME if kind in COSTS else 0

    def holds(runs: Runs) -> bool:
        if kind is Kind.LOST_EFFECT and runs.case.settings.runtime != case.settings.runtime:
            return False
        if least_peak and runs.optimized.peak_bytes < least_peak:
            return False
        if least_seconds and repeated_call_seconds(runs) < least_seconds:
            return False
        if not experiment.strikes_often(runs) or normalized(invalidity(runs)) not in flaws:
            return False
        if runs.case.settings.xla and misdeclares_a_body(runs) and not was_misdeclared:
            return False
        return also(runs)

    return start.of(renumber(reduce(start, holds, is_spent, polish=polish, crew=crew)))


def misdeclares_a_body(runs: Runs) -> bool:
    """TensorFlow runs a loop whose variable changes its declared shape. XLA is right to reject it."""
    bodies = [body for node in runs.case.walk() for body in node.bodies()]
    seen = values_seen(runs.lab, runs.case, _MOST_SEEN_ELEMENTS, runs.limits) if bodies else {}
    declared = {ref: each for body in bodies for ref, each in body.types().items() if ref in body.results}
    return not all(declared[ref].admits(seen[ref].shape) for ref in declared.keys() & seen.keys())
