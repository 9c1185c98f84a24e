"""The signs that a call goes wrong as a whole: by an error, a death, a missing kernel, or its memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from grapfuzz.oracles.checks.graphs import failed_passes, missing_kernels
from grapfuzz.oracles.checks.memory import growth, peaks
from grapfuzz.oracles.checks.outcomes import is_end_of_data
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs


@dataclass(frozen=True)
class Sign:
    """What stays the same while the search narrows a model down. The oracles have the last word."""

    what: str
    # The optimized side gives no values, so other bugs may hide behind this one.
    is_fatal: bool = False


HANG = Sign("ends in a hang", is_fatal=True)


def signs(runs: Runs, *, of_memory: bool = True) -> Iterator[Sign]:
    if not runs.baseline.calls:
        return
    if runs.optimized.rejected or runs.optimized.death:
        yield Sign(
            f"ends in a {runs.optimized.death.cause}" if runs.optimized.death else "is rejected",
            is_fatal=True,
        )
        return
    for pair in (each for each in runs.pairs if each.settled):
        expected, actual = pair.baseline.error, pair.optimized.error
        if actual and not (expected and (is_end_of_data(actual) or not is_end_of_data(expected))):
            yield Sign(f"raises {actual.code}", is_fatal=True)
        elif (
            expected
            and not actual
            and (is_end_of_data(expected) or not runs.optimizer.liberties.ignores_errors)
        ):
            yield Sign(f"loses {expected.code}")
    for oracle in (missing_kernels, failed_passes, *((peaks, growth) if of_memory else ())):
        yield from (Sign(each.kind if isinstance(each, Divergence) else each.reason) for each in oracle(runs))
