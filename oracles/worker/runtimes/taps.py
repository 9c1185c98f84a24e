"""Run the baseline with Python callbacks on its edges, which watch the values or disturb them.

A tap is a PyFunc node, so it works wherever a node can stand: in loops, branches and dataset functions.
"""

from __future__ import annotations

import contextlib
import pickle
import zlib
from typing import Any

import numpy as np
from tensorflow.python.ops import script_ops

from ..protos import values
from .schedule import REFUSALS, open_runtime, play

# A larger tensor repeats its noise. A prime, so that no axis keeps step with it.
_MOST_DRAWN = 4099
_MOST_JOURNAL_BYTES = 1 << 30
_MOST_SLOWDOWN, _LEAST_ALLOWANCE = 4, 1000


class _Trial:
    """What all taps do in the current play of the schedule."""

    def __init__(self, seed: int, journal: str) -> None:
        self.mode, self.passages = "plain", 0
        self._journal, self._journal_bytes = journal, 0
        self.random = np.random.RandomState(seed)
        # How many more values may pass. A disturbed loop or filter may never end, and its calls then fail.
        self.allowance = np.inf
        self._noise = np.zeros(0)

    def begin(self, mode: str) -> None:
        self.mode, self.passages, self._noise = mode, 0, np.zeros(0)

    def record(self, tap: int, value: Any) -> None:
        """In the journal, if there is one, where it outlasts this process."""
        if self._journal and self._journal_bytes < _MOST_JOURNAL_BYTES:
            with open(self._journal, "ab") as file:
                self._journal_bytes += file.write(pickle.dumps((tap, values.plain(value)), protocol=4))

    def signs(self, shape: Any) -> Any:
        if self.mode.endswith(("up", "down")):
            return np.full(shape, 1.0 if self.mode.endswith("up") else -1.0)
        return self.random.randint(0, 2, shape) * 2.0 - 1.0

    def noise(self, count: int) -> Any:
        """Sizes from a half to one. They are drawn in bulk, as most tensors are tiny."""
        noise = self._noise
        if len(noise) < count:
            noise = self.signs(_MOST_DRAWN) * self.random.uniform(0.5, 1, _MOST_DRAWN)
        self._noise = noise[count:]
        return noise[:count] if count <= len(noise) else np.resize(noise, count)


class _Tap:
    def __init__(self, number: int, spec: dict[str, Any], trial: _Trial) -> None:
        self._number, self._spec, self._trial = number, spec, trial
        self.digest = 0
        self.facts: dict[str, Any] = {"special": False, "negative": False, "values": []}
        self.facts.update(largest=0.0, smallest=np.inf)

    def __call__(self, value: Any) -> Any:
        mode = self._trial.mode
        self._trial.passages += 1
        if self._trial.passages > self._trial.allowance:
            raise ValueError("the disturbed graph runs far longer than the plain one")
        if self._spec["watch"]:
            # A sum, as iterations and dataset elements may come by in any order.
            self.digest += zlib.crc32((value + 0 if self._spec["eps"] else value).tobytes())
        if mode == "plain":
            self._keep(value)
            self._trial.record(self._number, value)
        if not self._spec["eps"]:
            return value
        wide = value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)
        with np.errstate(all="ignore"):
            if mode == "plain":
                self._note(value, wide)
                return value
            disturbed = self._scrubbed(wide) if mode.startswith("scrub") else self._nudged(wide)
            return np.asarray(disturbed).astype(value.dtype)

    def _keep(self, value: Any) -> None:
        kept, first, last = self.facts["values"], self._spec["keep"], self._spec["keep_last"]
        if last or len(kept) < first:
            kept.append(values.plain(value))
        if len(kept) > first + last:
            del kept[first]

    def _note(self, value: Any, wide: Any) -> None:
        parts, facts = _parts(wide), self.facts
        if not parts.size:
            return
        sizes = np.abs(parts)
        # Told by its bits, as TensorFlow's threads read a subnormal number as zero.
        bits = np.frombuffer(value.tobytes(), f"u{value.nbytes // parts.size}")
        subnormal = ((sizes == 0) & (bits + bits != 0)).any()
        ordinary = sizes[np.isfinite(sizes) & (sizes > 0)]
        facts["special"] |= bool(subnormal or not np.isfinite(sizes).all())
        facts["negative"] |= bool((parts < 0).any())
        if ordinary.size:
            facts["largest"] = max(facts["largest"], float(ordinary.max()))
            facts["smallest"] = min(facts["smallest"], float(ordinary.min()))

    def _nudged(self, wide: Any) -> Any:
        """Off by a few units in the last place. A zero has none, and stays unless the error is absolute."""
        ulps = self._spec["ulps"]
        if not ulps:
            return wide

        def noise() -> Any:
            return self._trial.noise(wide.size).reshape(wide.shape) * (ulps * self._spec["eps"])

        relative = noise() + 1j * noise() if wide.dtype.kind == "c" else noise()
        return wide + (wide + np.copysign(1, wide.real) if self._spec["absolute"] else wide) * relative

    def _scrubbed(self, wide: Any) -> Any:
        """With ordinary numbers for NaN and the infinities, and zeros of either sign."""
        parts = _parts(wide).copy()
        signs = self._trial.signs(parts.shape)
        parts = np.where(np.isfinite(parts), parts, signs * self._trial.random.uniform(100, 200, parts.shape))
        return np.where(parts == 0, signs * 0.0, parts).view(wide.dtype).reshape(wide.shape)


def probe(
    case: dict[str, Any],
    taps: dict[str, Any],
    modes: list[str],
    seed: int,
    most_drained: int,
    journal: str = "",
) -> Any:
    """Play the schedule once in each mode. `taps` describes each PyFunc node's callback, by token."""
    trial = _Trial(seed, journal)
    callbacks = {token: _Tap(number, taps[token], trial) for number, token in enumerate(taps)}
    script_ops._py_funcs._funcs.update(callbacks)
    try:
        runtime = open_runtime(case, optimized=False)
    except REFUSALS:
        return None
    trials = []
    with contextlib.closing(runtime):
        for mode in modes:
            for tap in callbacks.values():
                tap.digest = 0
            trial.begin(mode)
            calls = play(runtime, case, most_drained)
            if mode == "plain":
                trial.allowance = _MOST_SLOWDOWN * trial.passages + _LEAST_ALLOWANCE
            trials.append(
                {"calls": calls, "digests": {token: tap.digest for token, tap in callbacks.items()}}
            )
    return {"trials": trials, "facts": {token: tap.facts for token, tap in callbacks.items()}}


def _parts(wide: Any) -> Any:
    """Flat, with a complex number as two floats."""
    return np.ascontiguousarray(wide).reshape(-1).view(np.float64)
