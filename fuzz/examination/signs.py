"""A coarse comparison, which costs a pair of runs: the signs that a divergence may be there.

The oracles pass every tensor through Python dozens of times, which a large model cannot afford.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from grapfuzz.corpus.case import Array, Case, float_info, producer
from grapfuzz.oracles.checks.graphs import failed_passes, missing_kernels
from grapfuzz.oracles.checks.memory import growth, peaks
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Call, Observation
from grapfuzz.oracles.rounding import arrays
from grapfuzz.oracles.runs import Pair, Runs

VALUES = "values"
# How many times the baseline's own rounding error a difference must be.
_MARGIN = 32
_MOST_SAMPLED = 4096


@dataclass(frozen=True)
class Gap:
    """A result or a variable that is not the same, bit for bit, after one call."""

    call: int
    ref: str
    expected: Array
    actual: Array
    # A variable's value before the call, as it is the update that counts.
    before: Array | None

    def relative(self, other: Array, start: Array | None = None) -> Array:
        """How far each element is from `start` or the baseline, by its own size and the usual one."""
        sizes = arrays.widened(self.expected)
        if self.before is not None and arrays.alike(self.before, self.expected):
            sizes = sizes - arrays.widened(self.before)
        sizes = np.nan_to_num(np.abs(sizes), nan=0, posinf=0)
        sample = sizes.reshape(-1)[:: sizes.size // _MOST_SAMPLED + 1]
        usual = np.median(sample[sample > 0]) if sample.any() else sizes.max(initial=0)
        distances = arrays.distance(self.expected if start is None else start, other)
        with np.errstate(all="ignore"):
            return np.asarray(distances / (sizes + usual + np.finfo(float).tiny))

    @property
    def is_measurable(self) -> bool:
        return arrays.alike(self.expected, self.actual) and arrays.is_inexact(self.expected)

    @property
    def threshold(self) -> float:
        return math.sqrt(float_info(self.expected.dtype.name).eps)

    def coarse(self) -> Array:
        """Which elements differ in half their digits."""
        if not self.is_measurable:
            return np.asarray(
                self.expected != self.actual if arrays.alike(self.expected, self.actual) else True
            )
        return np.asarray(self.relative(self.actual) > self.threshold)


def signs(runs: Runs) -> Iterator[Hashable]:
    if not runs.baseline.calls:
        return
    if runs.optimized.rejected or runs.optimized.death:
        yield runs.optimized.death.cause if runs.optimized.death else "rejected"
        return
    if values_differ(runs):
        yield VALUES
    for pair in (each for each in runs.pairs if each.settled):
        errors = tuple(call.error and call.error.code for call in (pair.baseline, pair.optimized))
        if errors.count(None) == 1:
            yield errors
    for oracle in (missing_kernels, failed_passes, peaks, growth):
        yield from (each.kind if isinstance(each, Divergence) else each for each in oracle(runs))


def shows(runs: Runs, sign: Hashable) -> bool:
    return values_differ(runs) if sign == VALUES else sign in signs(runs)


def values_differ(runs: Runs) -> bool:
    """In half their digits, and by more than rounding does."""
    return any(
        gap.coarse().any() and producer(gap.ref) not in runs.unpredictable and _exceeds_rounding(gap, runs)
        for gap in gaps(runs)
    )


def gaps(runs: Runs) -> Iterator[Gap]:
    """Up to the call that leaves the variables apart: a later step of training starts from other weights."""
    case = runs.case
    for pair in compared(runs):
        expected, actual = _values(case, pair.baseline), _values(case, pair.optimized)
        apart = [ref for ref in expected if not arrays.identical(expected[ref], actual[ref])]
        for ref in apart:
            before = case.variables[ref].array() if ref in case.variables and not pair.index else None
            yield Gap(pair.index, ref, expected[ref], actual[ref], before)
        if not pair.baseline.variables.keys().isdisjoint(apart):
            return


def compared(runs: Runs) -> list[Pair]:
    """The calls that give values on both sides."""
    return [pair for pair in runs.pairs if pair.settled and not (pair.baseline.error or pair.optimized.error)]


def _values(case: Case, call: Call) -> dict[str, Array]:
    return dict(zip(case.graph.results, call.outputs, strict=False)) | call.variables


def _exceeds_rounding(gap: Gap, runs: Runs) -> bool:
    """Float64 may turn a decision, or be another computation, so its word excuses as little as it can."""
    if not (gap.is_measurable and runs.wide):
        return True
    exact = _counterpart(gap, runs.case, runs.wide.baseline)
    if exact is None:
        return True
    error = np.nan_to_num(gap.relative(exact), posinf=0)
    if (gap.coarse() & (gap.relative(gap.actual) / _MARGIN > error + np.quantile(error, 0.9))).any():
        return True
    # What rounding causes is gone in float64.
    optimized = _counterpart(gap, runs.case, runs.wide.optimized)
    return optimized is not None and bool((gap.relative(optimized, exact) > gap.threshold).any())


def _counterpart(gap: Gap, case: Case, seen: Observation) -> Array | None:
    calls = seen.calls[gap.call : gap.call + 1]
    value = _values(case, calls[0]).get(gap.ref) if calls else None
    return value if value is not None and value.shape == gap.expected.shape else None
