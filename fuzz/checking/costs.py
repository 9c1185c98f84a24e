"""A word on an optimized side that is right, and needs many times the time or the memory of the baseline."""

from collections.abc import Iterator

from msgspec.structs import replace
from rich.filesize import decimal

from grapfuzz.oracles.lab import Observation
from grapfuzz.oracles.runs import Runs

_MANY_TIMES = 5
# Below these, a pause of the machine or the compiler's own memory could be the cause.
_LEAST_SECONDS, _LEAST_BYTES = 0.02, 400 << 20
# Of the limit on one run.
_SHARE_TO_OPTIMIZE = 0.005


def costs(runs: Runs) -> Iterator[str]:
    if not runs.pairs or not all(pair.has_values for pair in runs.pairs):
        return
    who = runs.optimizer.title
    grown, needed = runs.optimized.grown_bytes, max(runs.baseline.grown_bytes, runs.baseline.peak_bytes)
    if grown > _LEAST_BYTES + _MANY_TIMES * needed:
        yield f"With {who} the model needs {decimal(grown - needed)} more memory."
    # The first call on a shape also optimizes and compiles, which takes longer the larger the program is.
    is_repeated = len(runs.case.feeds) < len(runs.pairs) or (
        len(runs.pairs) > 1 and not runs.case.settings.xla
    )
    if not _is_slower(runs, _LEAST_SECONDS if is_repeated else runs.limits.cpu_seconds * _SHARE_TO_OPTIMIZE):
        return
    again = runs.of(replace(runs.case, schedule=runs.case.schedule[:1] * 3))
    if _is_slower(again, _LEAST_SECONDS):
        on, off = _quickest(again.optimized), _quickest(again.baseline)
        yield (
            f"With {who} a call takes {on / off:,.0f} times the CPU time: {on:.2g} s instead of {off:.2g} s."
        )


def _is_slower(runs: Runs, margin: float) -> bool:
    return _quickest(runs.optimized) > margin + _MANY_TIMES * _quickest(runs.baseline) > margin


def _quickest(seen: Observation) -> float:
    return min((call.cpu_seconds for call in seen.calls), default=0.0)
