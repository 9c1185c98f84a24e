"""Put a case before all the oracles."""

from dataclasses import dataclass

from grapfuzz.oracles.checks.deaths import deaths
from grapfuzz.oracles.checks.devices import by_device, kernels_disagree
from grapfuzz.oracles.checks.failures import failures
from grapfuzz.oracles.checks.graphs import failed_passes, missing_kernels
from grapfuzz.oracles.checks.lost_failures import lost_failures
from grapfuzz.oracles.checks.memory import growth, peaks
from grapfuzz.oracles.checks.outcomes import is_assertion, is_end_of_data, summary
from grapfuzz.oracles.checks.values import values
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs

ORACLES = (values, lost_failures, failures, missing_kernels, failed_passes, peaks, growth)


@dataclass(frozen=True)
class Judgement:
    # Worst first.
    divergences: tuple[Divergence, ...] = ()
    # How the baseline failed, other than by an assertion or at the end of a dataset.
    invalid: str = ""
    # A bug of TensorFlow's that shows with the optimizer off.
    kernel_bug: str = ""


def judge(runs: Runs) -> Judgement:
    baseline = runs.baseline
    if baseline.death:
        cause = f"the baseline ends in a {baseline.death.cause} {baseline.death.signal}".strip()
        return Judgement(invalid=cause, kernel_bug=cause if baseline.death.cause == "crash" else "")
    if baseline.rejected or not baseline.calls:
        return Judgement(invalid=baseline.rejected or "the schedule makes no call")
    errors = (call.error for call in baseline.calls if call.error)
    invalid = next((summary(each) for each in errors if not (is_assertion(each) or is_end_of_data(each))), "")
    if runs.optimized.rejected:
        return Judgement(invalid=runs.optimized.rejected)
    if runs.optimized.death:
        # A program that is invalid anyway has no right to a tidy error.
        return Judgement(() if invalid else tuple(deaths(runs)), invalid)
    if kernel_bug := kernels_disagree(runs):
        return Judgement(invalid=invalid, kernel_bug=kernel_bug)
    divergences = by_device(runs, [each for oracle in ORACLES for each in oracle(runs)])
    return Judgement(tuple(sorted(divergences, key=lambda each: each.kind.rank)), invalid)
