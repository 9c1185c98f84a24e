"""Element-by-element comparisons of two results of the same type."""

import numpy as np

from grapfuzz.corpus.case import INEXACT, Array, float_info
from grapfuzz.corpus.words import abridged


def is_inexact(array: Array) -> bool:
    return array.dtype.name in INEXACT


def alike(first: Array, second: Array) -> bool:
    return first.dtype == second.dtype and first.shape == second.shape


def identical(first: Array, second: Array) -> bool:
    if first.dtype == object:
        return alike(first, second) and first.tolist() == second.tolist()
    return alike(first, second) and first.tobytes() == second.tobytes()


def widened(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def finite(array: Array) -> Array:
    return np.asarray(np.isfinite(widened(array))) if is_inexact(array) else np.ones(array.shape, bool)


def infinite(array: Array) -> Array:
    return np.asarray(np.isinf(widened(array))) if is_inexact(array) else np.zeros(array.shape, bool)


def distance(first: Array, second: Array) -> Array:
    """Zero where they are equal or both NaN, and infinite where they differ without a measure."""
    if not is_inexact(first):
        return np.where(first == second, 0.0, np.inf)
    first, second = widened(first), widened(second)
    with np.errstate(all="ignore"):
        gap = np.abs(first - second)
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))


def noise_floor(array: Array) -> Array:
    """A difference too small to look into: the last third of the digits, or a flushed subnormal."""
    if not is_inexact(array):
        return np.zeros(array.shape)
    info = float_info(array.dtype.name)
    with np.errstate(all="ignore"):
        size = np.nan_to_num(np.abs(widened(array)), nan=0.0, posinf=0.0)
    return np.asarray(size * float(info.eps) ** 0.7 + float(info.tiny))


def apart(first: Array, second: Array) -> Array:
    return np.asarray(distance(first, second) > noise_floor(first))


def roughly_equal(first: Array, second: Array) -> bool:
    """Whether they agree in the first third of the digits of the largest element."""
    if not is_inexact(first):
        return False
    largest = np.abs(widened(first))[finite(first)].max(initial=0)
    return bool((distance(first, second) <= largest * float(float_info(first.dtype.name).eps) ** 0.35).all())


def zeros_differ_in_sign(first: Array, second: Array) -> bool:
    if not is_inexact(first):
        return False
    ours, theirs = (
        np.ascontiguousarray(widened(each)).reshape(-1).view(np.float64) for each in (first, second)
    )
    return bool(((ours == 0) & (theirs == 0) & (np.signbit(ours) != np.signbit(theirs))).any())


def show(array: Array, around: int = 0, most: int = 12) -> str:
    """The type, and some elements from the flat index `around` on."""
    start = max(min(around, array.size - most), 0)
    elements = abridged([str(each) for each in array.reshape(-1)[start : start + most + 1]], most)
    dtype = "string" if array.dtype == object else array.dtype.name
    return f"{dtype}[{','.join(map(str, array.shape))}] = [{'..., ' if start else ''}{elements}]"
