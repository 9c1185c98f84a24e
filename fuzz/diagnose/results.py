"""Compare what the graphs of two runs returned, and what they did to the variables.

A difference here is only a sign. Whether it is legal is for the oracles to say, of the call that shows it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grapfuzz.corpus.case import INEXACT, Array, Type, float_info
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.words import counted
from grapfuzz.diagnose.outcome import GraphCall, Outcome, Result, Value
from grapfuzz.diagnose.printed import Difference
from grapfuzz.diagnose.shim.folding import MOST_KEPT
from grapfuzz.oracles.rounding.arrays import compare, noise_floor

_MOST_SHOWN = 4
# Two runs of one graph, on other threads or in another process, commonly differ by up to this size.
_COMMON_SIZE = 12


@dataclass(frozen=True)
class Gap:
    """How one call differs in two runs, where it differs most."""

    call: GraphCall
    # Whether it is large enough to look into.
    is_sign: bool
    # In units of the noise floor. That of the usual element counts too, as one near zero says little.
    size: float
    difference: Difference
    is_in_an_output: bool = True

    @property
    def is_clear(self) -> bool:
        return self.size > _COMMON_SIZE


def gaps(baseline: Outcome, other: Outcome) -> Iterator[Gap]:
    """Of each call that both runs kept and that is not the same to the bit, in the order of the calls."""
    expected = {each.call.key: each for each in baseline.results}
    for result in other.results:
        if result.call.key in expected and (found := gap(expected[result.call.key], result)):
            yield found


def gap(expected: Result, actual: Result) -> Gap | None:
    call = actual.call
    if expected.error != actual.error or len(expected.outputs) != len(actual.outputs):
        kind = Kind.ERROR if actual.error else Kind.LOST_ERROR if expected.error else Kind.WRONG_VALUE
        # A dataset's end is one of its values.
        is_an_end = call.runtime == "dataset" and "OutOfRange" in (expected.error, actual.error)
        endings = _ending(expected), _ending(actual)
        return Gap(call, True, math.inf, Difference(Kind.WRONG_VALUE if is_an_end else kind, *endings))
    found = [
        Gap(call, *_compared(f"output {index}", ours, theirs))
        for index, (ours, theirs) in enumerate(zip(expected.outputs, actual.outputs, strict=True))
        if ours != theirs
    ]
    for name, some in (expected.updates | actual.updates).items():
        nothing = Value(some.dtype, some.shape, bytes(len(some.numbers)), some.added_to)
        ours, theirs = expected.updates.get(name, nothing), actual.updates.get(name, nothing)
        if ours.numbers != theirs.numbers:
            found.append(Gap(call, *_compared(f"the change of {name}", ours, theirs), is_in_an_output=False))
    return max(found, key=lambda each: (each.is_sign and each.is_in_an_output, each.size), default=None)


def _ending(result: Result) -> str:
    return (
        f"it raises {result.error}" if result.error else f"it gives {counted(len(result.outputs), 'tensor')}"
    )


def _compared(what: str, expected: Value, actual: Value) -> tuple[bool, float, Difference]:
    types = [Type(each.dtype, each.shape) for each in (expected, actual)]
    if types[0] != types[1]:
        return True, math.inf, Difference(Kind.WRONG_VALUE, *(f"{what} is {each}" for each in types))
    ours, theirs = _numbers(expected), _numbers(actual)
    own, usual = _floors(ours, expected)
    # A sum may cancel, and then has the rounding of its terms.
    comparison = compare(ours, theirs, floor=own + usual if _is_folded(expected) else own)
    with np.errstate(all="ignore"):
        sizes = np.where(comparison.distance > 0, comparison.distance / (own + usual), 0)
    worst = (
        int(np.argmax(np.where(comparison.apart, sizes, -1) if comparison.differs else sizes))
        if sizes.size
        else 0
    )
    is_special = comparison.differs and not np.isfinite(ours[comparison.apart]).any()
    shown = (f"{what}, {types[0]}, {_shown(each, worst, expected)}" for each in (ours, theirs))
    difference = Difference(Kind.SPECIAL_VALUE if is_special else Kind.WRONG_VALUE, *shown)
    return comparison.differs, float(sizes.max(initial=0)), difference


def _numbers(value: Value) -> Array:
    return np.frombuffer(
        value.numbers, np.float64 if value.dtype in INEXACT or "float" in value.dtype else np.int64
    )


def _floors(numbers: Array, value: Value) -> tuple[Array, float]:
    """The noise floor of each number, and of the usual one. An update is rounded as its variable is."""
    own, finite = noise_floor(numbers, value.dtype), np.isfinite(numbers)
    added = 2 * float(float_info(value.dtype).eps) * value.added_to if value.dtype in INEXACT else 0
    return own + added, float(own[finite].mean()) if finite.any() else 0.0


def _is_folded(value: Value) -> bool:
    return value.dtype.startswith("complex") or math.prod(value.shape) > MOST_KEPT


def _shown(numbers: Array, worst: int, value: Value) -> str:
    if value.dtype == "string" or _is_folded(value):
        return f"has the checksum {numbers[worst]:.7g}"
    if numbers.size <= _MOST_SHOWN:
        return f"is {' '.join(f'{each:.7g}' for each in numbers)}"
    return f"has {numbers[worst]:.7g} at {list(map(int, np.unravel_index(worst, value.shape)))}"
