"""`slow`, and XLA's `oom`: a compiled call needs a hundred times the baseline's time or memory."""

from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.checks import oracle
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Observation
from grapfuzz.oracles.runs import Runs

_MANY_TIMES = 100
_MIB = 1 << 20
# Any call costs about this much, so nothing counts as quicker or smaller.
_LEAST_SECONDS, _LEAST_BYTES = 0.0002, _MIB // 2
# To fill a hundred times the memory takes at least so many times as long.
_SUSPICIOUS = 20
_CALLS = 4
# XLA's allocations are counted only under a cap.
_AMPLE_MIB = 2048


@oracle(Kind.OOM, Kind.SLOW)
def costs(runs: Runs) -> Iterator[Divergence | Unknown]:
    """A user's program is told what it costs in a remark, as its results are right."""
    if not takes_longer(runs):
        return
    case = runs.case
    weighed = runs.aside(replace(case, settings=replace(case.settings, memory_cap_mib=_AMPLE_MIB)))
    if not all(pair.has_values for pair in weighed.pairs) or not weighed.pairs:
        yield Unknown("a compiled call takes far longer, and its memory could not be measured")
        return
    needed, taken = weighed.baseline.peak_bytes, weighed.optimized.peak_bytes
    if taken > _MANY_TIMES * max(needed, _LEAST_BYTES):
        cap = taken // _MIB // 2
        expected = f"a peak of {needed / _MIB:.1f} MiB, which fits under a cap of {cap} MiB"
        actual = f"a peak of {taken / _MIB:.0f} MiB, and ResourceExhausted under that cap"
        capped = replace(
            case, schedule=case.schedule[:1], settings=replace(case.settings, memory_cap_mib=cap)
        )
        yield Divergence(Kind.OOM, expected, actual, memory=((needed,), (taken,)), variant=capped)
        return
    # The quickest of several calls is not the machine's doing.
    again = runs.aside(replace(case, schedule=case.schedule[:1] * _CALLS))
    if _is_slower(again, _MANY_TIMES):
        expected, actual = (
            f"a call takes {1000 * _quickest(each):.2g} ms" for each in (again.baseline, again.optimized)
        )
        yield Divergence(Kind.SLOW, expected, actual, variant=again.case)


def takes_longer(runs: Runs) -> bool:
    return not (runs.is_users or runs.case.settings.memory_cap_mib) and _is_slower(runs, _SUSPICIOUS)


def repeated_call_seconds(runs: Runs) -> float:
    """Of a compiled call. It is 0 unless one is made twice on the same feeds, as the first one compiles."""
    case = runs.case
    is_repeated = len(case.schedule) > len(case.feeds) and all(
        step.action == "call" for step in case.schedule
    )
    has_values = runs.pairs and all(pair.has_values for pair in runs.pairs)
    return _quickest(runs.optimized) if case.settings.xla == "compile" and is_repeated and has_values else 0


def _is_slower(runs: Runs, times: int) -> bool:
    return repeated_call_seconds(runs) > times * max(_quickest(runs.baseline), _LEAST_SECONDS)


def _quickest(seen: Observation) -> float:
    return min((call.cpu_seconds for call in seen.calls), default=0.0)
