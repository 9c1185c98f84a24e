"""`crash` and `hang`: the optimized run kills its process, or never returns."""

import re
from collections.abc import Iterator

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.checks.outcomes import outcome
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs

# Past this the baseline is itself too near our limit on resident memory to have "ample room".
_AMPLE_SHARE = 0.25
FATAL_LINE = re.compile(r"(?:^F\d{4} |: F ).*?\] (.*)", re.MULTILINE)


def deaths(runs: Runs) -> Iterator[Divergence | Unknown]:
    death = runs.optimized.death
    if death is None:
        return
    expected, limits = outcome(runs.baseline.calls[0]), runs.limits
    if death.cause == "crash":
        yield Divergence(
            Kind.CRASH,
            expected,
            f"the process dies of {death.signal}",
            message=_last_words(death.log),
            signal=death.signal,
            log=death.log,
            stack=death.stack,
        )
    elif death.cause == "hang":
        yield Divergence(Kind.HANG, expected, "the call never returns", log=death.log, stack=death.stack)
    elif runs.baseline.peak_bytes < limits.resident_bytes * _AMPLE_SHARE:
        actual = f"the process grows past {limits.resident_bytes >> 20} MiB"
        yield Divergence(Kind.OOM, expected, actual, log=death.log, stack=death.stack)
    else:
        yield Unknown("the optimized run passes the limit on memory, and the baseline comes near it")


def _last_words(log: str) -> str:
    """The failed CHECK, if there was one."""
    fatal = FATAL_LINE.findall(log)
    return str(fatal[-1]) if fatal else ""
