"""How a loop counts its rounds: what trip-count analyses read, in all the forms that they may misread."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

from grapfuzz.corpus.case import UNSIGNED
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features.constants import nearly_constant

TESTS: dict[str, Callable[[int, int], bool]] = {
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "NotEqual": operator.ne,
    "Equal": operator.eq,
}
_STEPS: dict[str, Callable[[int, int], int]] = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_DTYPES = ("int32", "int32", "int64", "int64", "float32", "int8", "int16", *UNSIGNED)
_MOST_TRIPS = 7
_TRIES = 8


@dataclass(frozen=True)
class Counting:
    """`for (i = start; test(i, limit); i = op(i, step))`, or with the operands the other way round."""

    limit: int
    start: int = 0
    test: str = "Less"
    op: str = "Add"
    step: int = 1
    dtype: str = "int32"
    limit_first: bool = False
    step_first: bool = False
    # The limit is a constant of the condition, and no part of the state.
    limit_inside: bool = False

    def counts(self, most: int = weights.MANY_TRIPS) -> list[int]:
        """All that the counter takes; nothing if it runs on, or if it overflows and is signed."""
        low, high = spans.LIMITS.get(self.dtype, spans.tame(self.dtype))
        counts = [self.start]
        while TESTS[self.test](*_ordered(counts[-1], self.limit, swapped=self.limit_first)):
            following = _STEPS[self.op](*_ordered(counts[-1], self.step, swapped=self.step_first))
            counts.append(following % int(high + 1) if self.dtype in UNSIGNED else following)
            if len(counts) > most + 1:
                return []
        return counts if all(low <= each <= high for each in (*counts, self.limit, self.step)) else []

    def first_count(self, b: Builder) -> Value:
        return nearly_constant(b, self.start, self.dtype, decoy=self.counts()[-1])

    def bound(self, b: Builder) -> Value:
        near = (self.start, self.start - 1, self.start + 1)
        skipping = (each for each in near if len(replace(self, limit=each).counts()) == 1)
        return nearly_constant(b, self.limit, self.dtype, decoy=next(skipping, None))

    def goes_on(self, b: Builder, counter: Value, limit: Value) -> Value:
        return b.op(self.test, *((limit, counter) if self.limit_first else (counter, limit)))

    def stepped(self, b: Builder, counter: Value) -> Value:
        step = b.const(self.step, self.dtype)
        return b.op(self.op, *((step, counter) if self.step_first else (counter, step)))


def _ordered(counter: int, other: int, *, swapped: bool) -> tuple[int, int]:
    return (other, counter) if swapped else (counter, other)


def draw_counting(b: Builder) -> Counting:
    races = "races" in b.draft.favoured
    if not races and b.choices.chance(weights.ODD_COUNTING) and "XLA" not in b.runs_on:
        return odd_counting(b)
    if b.parent or not (races or b.choices.chance(weights.LONG_LOOP)):
        return Counting(b.choices.weighted(weights.TRIPS))
    b.draft.concurrent = True  # Only in a long loop do rounds overlap.
    return Counting(weights.MANY_TRIPS)


def odd_counting(b: Builder, *, skipped: bool = False) -> Counting:
    """From anywhere, in any steps and to any test, near zero or near an end of its dtype.

    One that is `skipped` has no round.
    """
    for _ in range(_TRIES):
        op, test = b.choices.pick(("Add", "Add", "Add", "Sub", "Mul")), b.choices.pick(tuple(TESTS))
        dtypes = b.dtypes_for(op, test, among=_DTYPES)
        dtype = b.choices.pick(dtypes)
        ends = spans.LIMITS.get(dtype, spans.ZERO)
        origin = int(b.choices.pick((0, 0, 0, ends.high - 4, ends.low + 4)))
        start, limit = (origin + b.choices.between(-4, 8 if origin == 0 else 4) for _ in "ab")
        step = b.choices.pick((1, 2, 3, -1, -2, 5))
        counting = Counting(limit, start, test, op, step, dtype, *map(b.choices.chance, (0.3, 0.2, 0.5)))
        counts = counting.counts(_MOST_TRIPS)
        if counts and ((len(counts) == 1) == skipped or b.choices.chance(0.1)):
            return counting
    return Counting(0 if skipped else b.choices.weighted(weights.TRIPS))
