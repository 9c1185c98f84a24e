"""Bounds on the values in a tensor, which keep operands inside an op's domain with no need to run it."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from grapfuzz.corpus.case import INTEGERS


class Span(NamedTuple):
    low: float
    high: float

    @property
    def reach(self) -> float:
        return max(-self.low, self.high)

    def holds(self, other: "Span") -> bool:
        return self.low <= other.low and other.high <= self.high

    def meet(self, other: "Span") -> "Span":
        return Span(max(self.low, other.low), min(self.high, other.high))


# Only a tensor with this span may hold a NaN.
ANY = Span(-math.inf, math.inf)
ZERO = Span(0, 0)
UNIT = Span(0, 1)
SIGNED_UNIT = Span(-1, 1)
SMALL = Span(-4, 4)
MODEST = Span(-16, 16)
POSITIVE = Span(0.25, 64)
NONNEGATIVE = Span(0, 1024)

LIMITS = {"bool": UNIT} | {each: Span(np.iinfo(each).min, np.iinfo(each).max) for each in INTEGERS}


def tame(dtype: str) -> Span:
    """What a tame case computes on: the product of two such values is still finite."""
    return Span(-64, 64) if dtype in ("float16", "bfloat16") else Span(-1024, 1024)


def around(reach: float) -> Span:
    return Span(-reach, reach) if reach < math.inf else ANY


def of(values: Iterable[float]) -> Span:
    listed = list(values) or [0]
    return Span(min(listed), max(listed)) if math.isfinite(sum(listed)) else ANY


def hull(*spans: Span) -> Span:
    return of(end for span in spans for end in span)


def image(function: Callable[..., float], x: Span, y: Span | None = None) -> Span:
    """The span of a function of one or two arguments that is monotonic on each side of 0."""

    def probes(span: Span) -> tuple[float, ...]:
        return (*span, 0) if span.low < 0 < span.high else span

    if ANY in (x, y):
        return ANY
    try:
        if y is None:
            return of(map(function, probes(x)))
        return of(function(left, right) for left in probes(x) for right in probes(y))
    except (ArithmeticError, ValueError):
        return ANY


def fitted(span: Span, dtype: str) -> Span:
    """What is left of a bound over the reals once the dtype has wrapped round or overflowed."""
    limits = LIMITS.get(dtype)
    if limits:
        return Span(math.floor(span.low), math.ceil(span.high)) if limits.holds(span) else limits
    return span if span.reach < (6e4 if dtype == "float16" else 1e38) else ANY
