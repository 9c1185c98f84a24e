"""A tensor of any size in a few kilobytes, such that one wrong element still shows. It needs only numpy."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

# A prime, so that elements that a bug exchanges are seldom added to the same sum.
MOST_KEPT = 1021


def folded(value: Any) -> dict[str, Any]:
    """The fields of `grapfuzz.diagnose.outcome.Value`."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    flat = array.reshape(-1)
    if array.dtype.kind in "OSU":
        flat = np.array([zlib.crc32(repr(each).encode()) for each in flat], np.int64)
    elif array.dtype.kind == "c":
        flat = np.stack([flat.real, flat.imag], -1).reshape(-1)
    numbers = _sums(flat, np.int64 if flat.dtype.kind in "biu" else np.float64)
    dtype = "string" if array.dtype.kind in "OSU" else array.dtype.name
    return {"dtype": dtype, "shape": array.shape, "numbers": numbers.tobytes()}


def change(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """What a call has added to a variable. Against the variable itself, a wrong step would look small."""
    if before["shape"] != after["shape"] or "float" not in after["dtype"]:
        return after
    old, new = np.frombuffer(before["numbers"]), np.frombuffer(after["numbers"])
    with np.errstate(all="ignore"):
        return dict(after, numbers=(new - old).tobytes(), added_to=float(np.abs(old).max(initial=0)))


def _sums(flat: Any, wide: Any) -> Any:
    if flat.size <= MOST_KEPT:
        return flat.astype(wide)
    if wide is np.float64 and not np.isfinite(flat).all():  # One of these would hide the rest of its sum.
        flat = np.where(np.isfinite(flat), flat, np.where(np.isnan(flat), 3, 7 * np.sign(flat)))
    rest = flat.size % MOST_KEPT
    sums = flat[rest:].reshape(-1, MOST_KEPT).sum(0, wide)
    sums[:rest] += flat[:rest].astype(wide)
    return sums
