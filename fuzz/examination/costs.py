"""A word on an optimized side that is right, and needs many times the time or the memory of the baseline."""

from collections.abc import Iterator

from msgspec.structs import replace
from rich.filesize import decimal

from grapfuzz.oracles.lab import Observation
from grapfuzz.oracles.runs import Runs

_MANY_TIMES = 5
# Below these, a pause of the machine or the compiler's own memory could be the cause.
_LEAST_SECONDS, _LEAST_BYTES = 0.02, 400 << 20


def costs(runs: Runs) -> Iterator[str]:
    if not runs.pairs or not all(pair.has_values for pair in runs.pairs):
        return
    who = runs.optimizer.title
    grown, needed = runs.optimized.grown_bytes, max(runs.baseline.grown_bytes, runs.baseline.peak_bytes)
    if grown > _LEAST_BYTES + _MANY_TIMES * needed:
        yield f"With {who} it needs {decimal(grown - needed)} more memory."
    # The first call on each shape also optimizes and compiles, so only a repeated call tells.
    if _is_slower(runs) and _is_slower(
        again := runs.of(replace(runs.case, schedule=runs.case.schedule[:1] * 3))
    ):
        on, off = _quickest(again.optimized), _quickest(again.baseline)
        yield f"With {who} a call takes {on / off:,.0f} times the CPU time: {on:.2g} s for {off:.2g} s."


def _is_slower(runs: Runs) -> bool:
    return (
        _quickest(runs.optimized) > _LEAST_SECONDS + _MANY_TIMES * _quickest(runs.baseline) > _LEAST_SECONDS
    )


def _quickest(seen: Observation) -> float:
    return min((call.cpu_seconds for call in seen.calls), default=0.0)
