"""`wrong-value`, `precision`, `special-value`, and `lost-effect` for variables: the values differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grapfuzz.corpus.analysis.extrema import after_empty_extrema
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Array, producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import writes_variable
from grapfuzz.oracles.checks import oracle
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Call
from grapfuzz.oracles.rounding import arrays
from grapfuzz.oracles.rounding.arrays import alike, apart, distance, finite, noise_floor
from grapfuzz.oracles.rounding.conditioning import UNMEASURED, Conditioning
from grapfuzz.oracles.runs import Pair, Runs

# A few nudged runs only sample the spread that rounding can cause.
_SPREAD_MARGIN = 8
_UNREPEATED = Unknown("the two sides differ, and the baseline gives another value when it is probed")


@dataclass(frozen=True)
class _Slot:
    """One value of one call: a result by its position, or a variable by its name."""

    call: int
    key: int | str
    node: str

    def in_call(self, call: Call) -> Array | None:
        if isinstance(self.key, str):
            return call.variables.get(self.key)
        return call.outputs[self.key] if call.outputs else None

    def in_run(self, calls: tuple[Call, ...], like: Array) -> Array | None:
        value = self.in_call(calls[self.call]) if self.call < len(calls) else None
        return value if value is not None and value.shape == like.shape else None


@oracle(Kind.WRONG_VALUE, Kind.DEVICE, Kind.LOST_EFFECT, Kind.PRECISION, Kind.SPECIAL_VALUE)
def values(runs: Runs) -> Iterator[Divergence | Unknown]:
    """At most one divergence of a kind for each result and variable."""
    reported = set()
    for pair in runs.pairs:
        if not pair.settled or pair.baseline.error or pair.optimized.error:
            continue
        for slot in _slots(runs, pair):
            expected, actual = slot.in_call(pair.baseline), slot.in_call(pair.optimized)
            if expected is None or actual is None or arrays.identical(expected, actual):
                continue
            is_open = slot.node in runs.unpredictable or slot.node in runs.unspecified
            kind = None if is_open else _kind(runs, slot, expected, actual)
            if isinstance(kind, Unknown):
                yield kind
                continue
            if kind is Kind.WRONG_VALUE and _lost_an_update(runs, pair):
                kind = Kind.LOST_EFFECT
            if kind is not None and (kind, slot.node) not in reported:
                reported.add((kind, slot.node))
                first = int(np.argmax(distance(expected, actual))) if alike(expected, actual) else 0
                shown = (
                    "no value: the tensor is dead"
                    if _is_dead(expected, actual) and not runs.case.settings.xla
                    else arrays.show(actual, first)
                )
                yield Divergence(kind, arrays.show(expected, first), shown, slot.node)


def _is_dead(expected: Array, actual: Array) -> bool:
    """A result that lies on the untaken side of a Switch comes back as an empty vector of floats."""
    return expected.size > 0 and (actual.dtype.name, actual.shape) == ("float32", (0,))


def _slots(runs: Runs, pair: Pair) -> Iterator[_Slot]:
    yield from (_Slot(pair.index, name, name) for name in pair.baseline.variables)
    yield from (_Slot(pair.index, index, producer(ref)) for index, ref in enumerate(runs.case.graph.results))


def _kind(runs: Runs, slot: _Slot, expected: Array, actual: Array) -> Kind | Unknown | None:
    """Take away, one excuse after the other, the elements that differ. What is left is wrong."""
    if alike(expected, actual) and not apart(expected, actual).any():
        return Kind.SPECIAL_VALUE if arrays.zeros_differ_in_sign(expected, actual) else None
    # Long sums of large tensors nearly always differ a little.
    if alike(expected, actual) and slot.node in runs.heavy and arrays.roughly_equal(expected, actual):
        return None
    if _is_plainly_rounding(runs, slot, expected, actual):
        return None
    conditioning = runs.conditioning(slot.node)
    if conditioning is None:
        return UNMEASURED
    if slot.node in conditioning.flipped:
        return None
    slack = _slack(slot, conditioning, expected)
    if slack is None or isinstance(slack, Unknown):
        return slack
    if not alike(expected, actual):
        return None if slot.node in conditioning.brittle else Kind.WRONG_VALUE

    exact = slot.in_run(runs.wide.baseline.calls, expected) if runs.wide else None
    worse = apart(expected, actual) & ~_as_accurate(expected, actual, exact)
    unexplained = worse & (distance(expected, actual) > slack)
    special = _touched_by_special_values(slot, conditioning, expected, actual)
    if (unexplained & ~special).any():
        is_lossy = _left_the_range(runs, slot, conditioning, exact) or _is_right_in_norm(
            runs, expected, actual
        )
        return Kind.PRECISION if is_lossy else Kind.WRONG_VALUE
    # A number for an infinity is an overflow or an underflow avoided, even where float64 has it too.
    # But the maximum of nothing is exactly -inf.
    rescued = finite(actual) & arrays.infinite(expected) & (slot.node not in after_empty_extrema(runs.case))
    if (worse & special & ~rescued).any() and (unexplained.any() or slot.node in conditioning.special):
        return Kind.SPECIAL_VALUE
    # Within the spread of an ill-conditioned result; but a guard such as `+ 1e-9` is there to be exact.
    collapsed = ~finite(actual) | ((actual == 0) & (expected != 0))
    if exact is not None and (worse & collapsed & finite(expected) & ~apart(expected, exact)).any():
        return Kind.PRECISION if _agrees_when_wide(runs, slot, exact) and _rewritten_alike(runs) else None
    return None


def _is_plainly_rounding(runs: Runs, slot: _Slot, expected: Array, actual: Array) -> bool:
    """Most differences are, and a few nudges show it at a third of the cost."""
    if not (alike(expected, actual) and finite(expected).all() and arrays.roughly_equal(expected, actual)):
        return False
    if ((actual == 0) & (expected != 0)).any():  # Perhaps a loss of precision.
        return False
    glance = runs.glance(slot.node)
    if glance is None or slot.node in glance.flipped:
        return glance is not None
    slack = _slack(slot, glance, expected)
    if isinstance(slack, Unknown):
        return False
    return slack is None or bool((distance(expected, actual) <= slack).all())


def _slack(slot: _Slot, conditioning: Conditioning, expected: Array) -> Array | Unknown | None:
    """How far rounding can move each element. None if it can change the shape, or make the call fail."""
    plain = slot.in_run(conditioning.plain, expected)
    if plain is None:
        return _UNREPEATED
    spread = _spread(slot, conditioning.nudged, plain)
    if spread is None:
        return None
    with np.errstate(over="ignore"):
        slack = spread * _SPREAD_MARGIN + noise_floor(expected)
    return _UNREPEATED if (distance(expected, plain) > slack).any() else np.asarray(slack)


def _spread(slot: _Slot, trials: list[tuple[Call, ...]], plain: Array) -> Array | None:
    spread = np.zeros(plain.shape)
    for calls in trials:
        value = slot.in_run(calls, plain)
        if value is None:
            return None
        spread = np.maximum(spread, distance(plain, value))
    return spread


def _as_accurate(expected: Array, actual: Array, exact: Array | None) -> Array:
    """Where the optimized result is at least about as near to the double-precision one as the baseline's."""
    if exact is None or exact.dtype == expected.dtype:
        return np.zeros(expected.shape, bool) if exact is None else np.asarray(distance(exact, actual) == 0)
    error = distance(exact, actual)
    return np.asarray(np.isfinite(error) & (error / 2 <= distance(exact, expected)))


def _touched_by_special_values(
    slot: _Slot, conditioning: Conditioning, expected: Array, actual: Array
) -> Array:
    plain = slot.in_run(conditioning.plain, expected)
    spread = None if plain is None else _spread(slot, conditioning.scrubbed, plain)
    if spread is None or slot.node in conditioning.swayed:
        return np.ones(expected.shape, bool)
    not_finite = ~(finite(expected) & finite(actual))
    return np.asarray((spread > 0) | (not_finite & (slot.node in conditioning.special)))


def _left_the_range(runs: Runs, slot: _Slot, conditioning: Conditioning, exact: Array | None) -> bool:
    """Whether an overflow or underflow on the way can explain it.

    That it vanishes in double precision is not enough, as some rewrites fire for one dtype alone.
    """
    if slot.node not in conditioning.extreme:
        return False
    return (
        exact is None or slot.node in conditioning.extreme_in_double or _agrees_when_wide(runs, slot, exact)
    )


def _is_right_in_norm(runs: Runs, expected: Array, actual: Array) -> bool:
    """Another kernel may have another formula, whose error is small beside the largest element alone."""
    is_small = distance(expected, actual) <= noise_floor(expected).max(initial=0)
    return runs.optimizer.liberties.own_kernels and arrays.is_inexact(expected) and bool(is_small.all())


def _agrees_when_wide(runs: Runs, slot: _Slot, exact: Array) -> bool:
    optimized = slot.in_run(runs.wide.optimized.calls, exact) if runs.wide else None
    # To half the digits, as the result may be ill-conditioned in any precision.
    return optimized is not None and bool((distance(exact, optimized) <= noise_floor(exact) * 1e6).all())


def _rewritten_alike(runs: Runs) -> bool:
    """Whether double precision got the same rewrites, and not another kernel with its own last digits."""
    wide = {node.op for node in runs.wide.optimized.graph} if runs.wide else set()
    return all(node.op in wide or node.op == "Cast" for node in runs.optimized.graph)


def _lost_an_update(runs: Runs, pair: Pair) -> bool:
    """Whether a variable is off and an update is gone. One that adds zero may go, and leaves no trace."""
    ours, theirs = pair.baseline.variables, pair.optimized.variables
    if all(arrays.identical(ours[name], theirs[name]) for name in ours.keys() & theirs.keys()):
        return False
    if runs.case.settings.xla:  # Its result cannot be seen.
        return False
    before = sum(writes_variable(node.op) for node in runs.case.walk())
    return sum(writes_variable(node.op) for node in runs.graph if "/state/" not in node.name) < before
