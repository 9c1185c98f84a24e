"""`oom` and `leak`, by the allocator's count: a far higher peak, or bytes that pile up from call to call."""

import itertools
import math
from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Step
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.checks import oracle
from grapfuzz.oracles.checks.failures import failures
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Observation
from grapfuzz.oracles.runs import Runs

_MIB = 1 << 20
# The cap leaves the baseline twice its peak, and this much at least, for the allocator's fragmentation.
_LEAST_ROOM_MIB = 16
_LEAST_EXCESS = 1.25
_ROUNDS = 12


@oracle(Kind.OOM)
def peaks(runs: Runs) -> Iterator[Divergence | Unknown]:
    """An allocation that fails waits ten seconds first, so only a fresh judgement really sets the cap."""
    if not peaks_higher(runs):
        return
    # With several threads the same graph peaks now low, now high, so the gap must be there twice.
    again = runs.aside(runs.case)
    if not (again.baseline.calls and again.optimized.calls):
        yield Unknown("the optimized run peaks far higher, and a second run did not finish")
        return
    baseline = max(runs.baseline.peak_bytes, again.baseline.peak_bytes)
    optimized = min(finished_peak(runs), finished_peak(again))
    if not _is_far_higher(baseline, optimized):
        return
    # As high as is safe: how far the baseline runs ahead of itself changes from run to run.
    cap = int(optimized / _MIB / _LEAST_EXCESS)
    capped = replace(runs.case, settings=replace(runs.case.settings, memory_cap_mib=cap))
    expected = f"a peak of {baseline / _MIB:.0f} MiB, which fits under a cap of {cap} MiB"
    actual = f"a peak of {optimized / _MIB:.0f} MiB, and ResourceExhausted under that cap"
    if not runs.fresh or _runs_out(runs.of(capped)):
        yield Divergence(Kind.OOM, expected, actual, memory=((baseline,), (optimized,)), variant=capped)


@oracle(Kind.LEAK)
def growth(runs: Runs) -> Iterator[Divergence | Unknown]:
    """Buffers fill and level off; a leak grows with every round of the schedule."""
    if not holds_more(runs):
        return
    one_round = (*runs.case.schedule, Step("restart"))
    longer = replace(runs.case, schedule=one_round * _ROUNDS)
    # A model's weights and results, read back after each of these calls, would fill the machine.
    baseline, optimized = (
        _held_by_round(runs.lab.run(longer, side, runs.limits.times(_ROUNDS), values=False), len(one_round))
        for side in (BASELINE, runs.side)
    )
    if not len(baseline) == len(optimized) == _ROUNDS:
        yield Unknown("the optimized run holds more memory with each call, and a longer run did not finish")
    elif _climbs(optimized) and baseline[-1] <= max(baseline[: _ROUNDS // 2]):
        expected = f"holds {baseline[-1]:,} bytes after {_ROUNDS} rounds of calls"
        actual = f"holds {optimized[0]:,} bytes after one round, and {optimized[-1]:,} after {_ROUNDS}"
        yield Divergence(Kind.LEAK, expected, actual, memory=(baseline, optimized), variant=longer)


def peaks_higher(runs: Runs) -> bool:
    is_capped = runs.case.settings.memory_cap_mib
    return not is_capped and _is_far_higher(runs.baseline.peak_bytes, finished_peak(runs))


def holds_more(runs: Runs) -> bool:
    """With each call. An error on one side alone is for the other oracles to report."""
    grows = len(runs.optimized.calls) > 1 and _growth(runs.optimized) > max(_growth(runs.baseline), 0)
    return grows and _error_codes(runs.optimized) == _error_codes(runs.baseline)


def finished_peak(runs: Runs) -> int:
    """The optimized peak of the calls that ran to their end. How far a failing one gets is chance."""
    return max((pair.optimized.peak_bytes for pair in runs.pairs if pair.has_values), default=0)


def _runs_out(runs: Runs) -> bool:
    return any(isinstance(each, Divergence) and each.kind is Kind.OOM for each in failures(runs))


def _is_far_higher(baseline: int, optimized: int) -> bool:
    least_cap = math.ceil(max(2 * baseline / _MIB, baseline / _MIB + _LEAST_ROOM_MIB))
    return optimized >= least_cap * _MIB * _LEAST_EXCESS


def _error_codes(observation: Observation) -> set[str]:
    return {call.error.code for call in observation.calls if call.error}


def _growth(observation: Observation) -> int:
    return observation.calls[-1].held_bytes - observation.calls[0].held_bytes


def _held_by_round(observation: Observation, steps: int) -> tuple[int, ...]:
    return tuple({call.step // steps: call.held_bytes for call in observation.calls}.values())


def _climbs(held: tuple[int, ...]) -> bool:
    return all(before < after for before, after in itertools.pairwise(held))
