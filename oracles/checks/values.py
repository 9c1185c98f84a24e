"""`wrong-value`, `precision`, `special-value`, and `lost-effect` for variables: the values differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from grapfuzz.corpus.analysis.extrema import after_empty_extrema
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Array, Case, behind_identities, producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import writes_variable
from grapfuzz.oracles.checks import oracle
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Call
from grapfuzz.oracles.rounding.arrays import (
    Comparison,
    compare,
    finite,
    infinite,
    is_inexact,
    noise_floor,
    show,
)
from grapfuzz.oracles.rounding.conditioning import UNMEASURED, Conditioning
from grapfuzz.oracles.runs import Pair, Runs

# A few nudged runs only sample the spread that rounding can cause.
_SPREAD_MARGIN = 8
_UNREPEATED = Unknown("the two sides differ, and the baseline gives another value when it is probed")


@dataclass(frozen=True)
class Slot:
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


@dataclass(frozen=True)
class Gap:
    """A value that is not the same on both sides, bit for bit."""

    pair: Pair
    slot: Slot
    comparison: Comparison


@dataclass(frozen=True)
class Excuse:
    """A right optimizer may cause the difference, and so may a wrong one. The value was not compared."""

    cause: Literal["chance", "unspecified", "rounding"]
    # The decisions before the value that rounding can flip.
    decisions: tuple[str, ...] = ()


# None if the difference is rounding.
Ruling: TypeAlias = Kind | Excuse | Unknown | None


@oracle(Kind.WRONG_VALUE, Kind.DEVICE, Kind.LOST_EFFECT, Kind.PRECISION, Kind.SPECIAL_VALUE)
def values(runs: Runs) -> Iterator[Divergence | Unknown]:
    """At most one divergence of a kind for each result and variable."""
    reported = set()
    for gap in gaps(runs):
        kind, node = ruling(runs, gap), gap.slot.node
        if isinstance(kind, Unknown):
            yield kind
            continue
        if kind is Kind.WRONG_VALUE and _lost_an_update(runs, gap.pair):
            kind = Kind.LOST_EFFECT
        if isinstance(kind, Kind) and (kind, node) not in reported:
            reported.add((kind, node))
            expected, actual, worst = gap.comparison.expected, gap.comparison.actual, gap.comparison.worst
            is_dead = _is_dead(expected, actual) and not runs.case.settings.xla
            shown = "no value: the tensor is dead" if is_dead else show(actual, worst)
            yield Divergence(kind, show(expected, worst), shown, node)


def gaps(runs: Runs) -> Iterator[Gap]:
    for pair in filter(lambda each: each.has_values, runs.pairs):
        for slot in _slots(runs, pair):
            expected, actual = slot.in_call(pair.baseline), slot.in_call(pair.optimized)
            if expected is not None and actual is not None:
                comparison = compare(expected, actual)
                if not comparison.is_identical:
                    yield Gap(pair, slot, comparison)


def ruling(runs: Runs, gap: Gap) -> Ruling:
    slot, comparison = gap.slot, gap.comparison
    if has_another_type(runs, gap):
        return Kind.WRONG_VALUE
    if slot.node in runs.unpredictable:
        return Excuse("chance")
    if slot.node in runs.unspecified:
        is_the_same = runs.is_users and (
            not comparison.differs or _is_plainly_rounding(runs, slot, comparison)
        )
        return None if is_the_same else Excuse("unspecified")
    found = _by_elimination(runs, slot, comparison)
    if not runs.is_users or isinstance(found, Kind):
        return found
    # However little rounding lies behind these, the program does not give what it should.
    if comparison.loses_finite_values and has_finite_inputs(runs.case):
        return Kind.PRECISION
    is_unexplained = isinstance(found, Excuse) and not found.decisions
    return Kind.WRONG_VALUE if is_unexplained and not comparison.is_alike else found


def has_another_type(runs: Runs, gap: Gap) -> bool:
    """Of a result whose values are left to XLA's own kernel. Its dtype and a fixed shape are not."""
    if gap.comparison.is_alike or not runs.optimizer.liberties.own_kernels or isinstance(gap.slot.key, str):
        return False
    graph = runs.case.graph
    is_fixed = graph.types()[graph.results[gap.slot.key]].is_fixed
    return is_fixed and (gap.slot.node in runs.unpredictable or gap.slot.node in runs.unspecified)


def has_finite_inputs(case: Case) -> bool:
    given = (value for each in (*case.feeds, case.variables) for value in each.values())
    return all(finite(each.array()).all() for each in given)


def _is_dead(expected: Array, actual: Array) -> bool:
    """A result that lies on the untaken side of a Switch comes back as an empty vector of floats."""
    return expected.size > 0 and (actual.dtype.name, actual.shape) == ("float32", (0,))


def _slots(runs: Runs, pair: Pair) -> Iterator[Slot]:
    yield from (Slot(pair.index, name, name) for name in pair.baseline.variables)
    yield from (Slot(pair.index, index, producer(ref)) for index, ref in enumerate(runs.case.graph.results))


def _by_elimination(runs: Runs, slot: Slot, comparison: Comparison) -> Ruling:
    """Take away, one excuse after the other, the elements that differ. What is left is wrong."""
    expected, actual = comparison.expected, comparison.actual
    if not comparison.differs:
        return Kind.SPECIAL_VALUE if comparison.zeros_differ_in_sign else None
    # Long sums of large tensors nearly always differ a little, and a campaign has no time to probe them.
    if not runs.is_users and slot.node in runs.heavy and comparison.is_roughly_equal:
        return None
    if _is_plainly_rounding(runs, slot, comparison):
        return None
    conditioning = runs.conditioning(slot.node)
    if conditioning is None:
        return UNMEASURED
    slack = _slack(slot, conditioning, expected)
    if slot.node in conditioning.flipped or slack is None:
        if runs.is_users and _differs_far_from_its_steps(runs, slot, conditioning, comparison):
            return Kind.WRONG_VALUE
        return None if _is_within(slack, comparison) else _by_rounding(runs, slot, conditioning)
    if isinstance(slack, Unknown):
        return slack
    if not comparison.is_alike:
        return (
            _by_rounding(runs, slot, conditioning) if slot.node in conditioning.brittle else Kind.WRONG_VALUE
        )

    exact = slot.in_run(runs.wide.baseline.calls, expected) if runs.wide else None
    worse = comparison.apart & ~_as_accurate(expected, actual, exact)
    unexplained = worse & (comparison.distance > slack)
    special = _touched_by_special_values(slot, conditioning, expected, actual)
    if slot.node not in conditioning.special:  # The sign of a zero may move a number, and leaves it one.
        special &= finite(actual)
    if (unexplained & ~special).any():
        is_lossy = _left_the_range(runs, slot, conditioning, exact) or _is_right_in_norm(runs, comparison)
        return Kind.PRECISION if is_lossy else Kind.WRONG_VALUE
    # A number for an infinity is an overflow or an underflow avoided, even where float64 has it too.
    # But the maximum of nothing is exactly -inf.
    rescued = finite(actual) & infinite(expected) & (slot.node not in after_empty_extrema(runs.case))
    if (worse & special & ~rescued).any() and (unexplained.any() or slot.node in conditioning.special):
        return Kind.SPECIAL_VALUE
    # Within the spread of an ill-conditioned result; but a guard such as `+ 1e-9` is there to be exact.
    collapsed = ~finite(actual) | ((actual == 0) & (expected != 0))
    if exact is not None and (worse & collapsed & finite(expected) & ~compare(expected, exact).apart).any():
        return Kind.PRECISION if _agrees_when_wide(runs, slot, exact) and _rewritten_alike(runs) else None
    return None


def _differs_far_from_its_steps(
    runs: Runs, slot: Slot, conditioning: Conditioning, comparison: Comparison
) -> bool:
    """A decision's own result is decided element by element, so one that flips excuses no other."""
    source = behind_identities(runs.case.graph.by_name(), slot.node)
    spread = _spread(slot, conditioning.nudged, comparison.expected)
    if _flips_before(runs, slot, conditioning) != [source.name] or spread is None or not comparison.is_alike:
        return False
    # The nudges are a sample and may miss an element, but not most.
    differs = comparison.apart & finite(comparison.expected) & finite(comparison.actual)
    return bool(2 * (differs & (spread == 0)).sum() > comparison.apart.sum())


def _flips_before(runs: Runs, slot: Slot, conditioning: Conditioning) -> list[str]:
    before = runs.case.graph.ancestors([slot.node])
    return [name for name, owner in conditioning.flips.items() if owner in before]


def _by_rounding(runs: Runs, slot: Slot, conditioning: Conditioning) -> Excuse:
    flips = _flips_before(runs, slot, conditioning)
    return Excuse("rounding", tuple(flips or conditioning.flips if slot.node in conditioning.flipped else ()))


def _is_plainly_rounding(runs: Runs, slot: Slot, comparison: Comparison) -> bool:
    """Most differences are, and a few nudges show it at a third of the cost."""
    expected = comparison.expected
    if not (comparison.is_roughly_equal and finite(expected).all()):
        return False
    if ((comparison.actual == 0) & (expected != 0)).any():  # Perhaps a loss of precision.
        return False
    glance = runs.glance(slot.node)
    if glance is None:
        return False
    slack = _slack(slot, glance, expected)
    is_excused = slot.node in glance.flipped or slack is None
    return (is_excused and not runs.is_users) or _is_within(slack, comparison)


def _is_within(slack: Array | Unknown | None, comparison: Comparison) -> bool:
    """A flipped decision widens the slack by a whole step, and a difference of that size is no rounding."""
    if slack is None or isinstance(slack, Unknown):
        return False
    return comparison.is_roughly_equal and bool((comparison.distance <= slack).all())


def _slack(slot: Slot, conditioning: Conditioning, expected: Array) -> Array | Unknown | None:
    """How far rounding can move each element. None if it can change the shape, or make the call fail."""
    plain = slot.in_run(conditioning.plain, expected)
    if plain is None:
        return _UNREPEATED
    spread = _spread(slot, conditioning.nudged, plain)
    if spread is None:
        return None
    with np.errstate(over="ignore"):
        slack = spread * _SPREAD_MARGIN + noise_floor(expected)
    return _UNREPEATED if (compare(expected, plain).distance > slack).any() else np.asarray(slack)


def _spread(slot: Slot, trials: list[tuple[Call, ...]], plain: Array) -> Array | None:
    spread = np.zeros(plain.shape)
    for calls in trials:
        value = slot.in_run(calls, plain)
        if value is None:
            return None
        spread = np.maximum(spread, compare(plain, value).distance)
    return spread


def _as_accurate(expected: Array, actual: Array, exact: Array | None) -> Array:
    """Where the optimized result is at least about as near to the double-precision one as the baseline's."""
    if exact is None or exact.dtype == expected.dtype:
        return (
            np.zeros(expected.shape, bool)
            if exact is None
            else np.asarray(compare(exact, actual).distance == 0)
        )
    error = compare(exact, actual).distance
    return np.asarray(np.isfinite(error) & (error / 2 <= compare(exact, expected).distance))


def _touched_by_special_values(
    slot: Slot, conditioning: Conditioning, expected: Array, actual: Array
) -> Array:
    plain = slot.in_run(conditioning.plain, expected)
    spread = None if plain is None else _spread(slot, conditioning.scrubbed, plain)
    if spread is None or slot.node in conditioning.swayed:
        return np.ones(expected.shape, bool)
    not_finite = ~(finite(expected) & finite(actual))
    return np.asarray((spread > 0) | (not_finite & (slot.node in conditioning.special)))


def _left_the_range(runs: Runs, slot: Slot, conditioning: Conditioning, exact: Array | None) -> bool:
    """Whether an overflow or underflow on the way can explain it.

    That it vanishes in double precision is not enough, as some rewrites fire for one dtype alone.
    """
    if slot.node not in conditioning.extreme:
        return False
    return (
        exact is None or slot.node in conditioning.extreme_in_double or _agrees_when_wide(runs, slot, exact)
    )


def _is_right_in_norm(runs: Runs, comparison: Comparison) -> bool:
    """Another kernel may have another formula, whose error is small beside the largest element alone."""
    is_small = comparison.distance <= comparison.floor.max(initial=0)
    return runs.optimizer.liberties.own_kernels and is_inexact(comparison.expected) and bool(is_small.all())


def _agrees_when_wide(runs: Runs, slot: Slot, exact: Array) -> bool:
    optimized = slot.in_run(runs.wide.optimized.calls, exact) if runs.wide else None
    # To half the digits, as the result may be ill-conditioned in any precision.
    return optimized is not None and bool(
        (compare(exact, optimized).distance <= noise_floor(exact) * 1e6).all()
    )


def _rewritten_alike(runs: Runs) -> bool:
    """Whether double precision got the same rewrites, and not another kernel with its own last digits."""
    wide = {node.op for node in runs.wide.optimized.graph} if runs.wide else set()
    return all(node.op in wide or node.op == "Cast" for node in runs.optimized.graph)


def _lost_an_update(runs: Runs, pair: Pair) -> bool:
    """Whether a variable is off and an update is gone. One that adds zero may go, and leaves no trace."""
    ours, theirs = pair.baseline.variables, pair.optimized.variables
    if all(compare(ours[name], theirs[name]).is_identical for name in ours.keys() & theirs.keys()):
        return False
    if runs.case.settings.xla:  # Its result cannot be seen.
        return False
    before = sum(writes_variable(node.op) for node in runs.case.walk())
    return sum(writes_variable(node.op) for node in runs.graph if "/state/" not in node.name) < before
