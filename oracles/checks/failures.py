"""`error`, `leak`, `kernel-gap` and `oom`: a call raises with the optimizer alone.

An error gets the first kind that fits: `oom`, `kernel-gap`, `leak`, and otherwise `error`. A race that can
strike on the first call is an `error` and not a `leak`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Step
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import is_dataset
from grapfuzz.oracles.checks import oracle
from grapfuzz.oracles.checks.excuses import is_excused
from grapfuzz.oracles.checks.outcomes import (
    is_assertion,
    is_end_of_data,
    lacks_kernel,
    outcome,
    raiser,
    summary,
)
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Error
from grapfuzz.oracles.runs import Pair, Runs

# These depend on the data, so they say nothing while the state is left to chance.
_DATA_ERRORS = ("InvalidArgument", "OutOfRange")
_AMPLE_SHARE = 0.6
_FIRST_CALL_TRIES = 6


@oracle(Kind.ERROR, Kind.LEAK, Kind.KERNEL_GAP, Kind.OOM, Kind.WRONG_VALUE, Kind.DEVICE)
def failures(runs: Runs) -> Iterator[Divergence | Unknown]:
    for pair in runs.pairs:
        error = pair.optimized.error
        if error is None or not (pair.settled or error.code not in _DATA_ERRORS):
            continue
        if pair.baseline.error and not (is_end_of_data(pair.baseline.error) and _spoils_the_end(runs, error)):
            continue
        kind = _kind(runs, pair, error)
        if isinstance(kind, Unknown):
            yield kind
        elif kind is not None:
            message, (name, owner) = summary(error), raiser(runs.case, error)
            peaks = ((runs.baseline.peak_bytes,), (runs.optimized.peak_bytes,)) if kind is Kind.OOM else None
            yield Divergence(
                kind,
                outcome(pair.baseline),
                message,
                owner,
                message,
                raiser=name,
                log=error.message,
                memory=peaks,
            )
        return


def _spoils_the_end(runs: Runs, error: Error) -> bool:
    """Whether the pipeline raises where it should just end. Any other op may beat the iterator to failing."""
    name, _ = raiser(runs.case, error)
    ops = {node.name: node.op for node in runs.case.walk()}
    is_in_pipeline = not name or ops[name].startswith("Iterator") or is_dataset(ops[name])
    return is_in_pipeline and error.code not in ("OutOfRange", "Cancelled") and not is_assertion(error)


def _kind(runs: Runs, pair: Pair, error: Error) -> Kind | Unknown | None:
    if error.code == "ResourceExhausted":
        cap = runs.case.settings.memory_cap_mib
        return Kind.OOM if cap is None or runs.baseline.peak_bytes <= (cap << 20) * _AMPLE_SHARE else None
    if lacks_kernel(error):
        return Kind.KERNEL_GAP
    if error.code in _DATA_ERRORS and (excuse := is_excused(runs, pair, error)) is not False:
        return excuse if isinstance(excuse, Unknown) else None
    if error.code == "Unimplemented" and _is_the_plain_kernels(runs, error):
        return Unknown("an op that only oneDNN implements fails with the optimizer as it does without oneDNN")
    if is_end_of_data(error):
        return Kind.WRONG_VALUE
    return Kind.LEAK if _needs_an_earlier_call(runs, pair, error) else Kind.ERROR


def _is_the_plain_kernels(runs: Runs, error: Error) -> bool:
    """What only oneDNN implements fails wherever the runtime keeps it from a node, as in a branch's body."""
    settings = runs.case.settings
    if not settings.onednn or settings.xla:
        return False
    plain = runs.aside(replace(runs.case, settings=replace(settings, onednn=False))).baseline
    return any(call.error and summary(call.error) == summary(error) for call in plain.calls)


def _needs_an_earlier_call(runs: Runs, pair: Pair, error: Error) -> bool:
    case, calls = runs.case, runs.optimized.calls
    step = case.schedule[pair.optimized.step]
    earlier = [call for call in calls if call.step < pair.optimized.step] or calls[: pair.index]
    # A later call sees other data too. That is no leak, though it takes earlier calls to get there.
    is_about_data = error.code in _DATA_ERRORS and (case.datasets or case.variables)
    if not earlier or step.action == "race" or is_about_data:
        return False
    alone = replace(case, schedule=(Step("call", step.feeds),))
    was_cut_short = any(call.error for call in earlier)
    # A race may spare the first call, but not every first call.
    may_be_a_race = case.settings.threads > 1 and (runs.fresh or not was_cut_short)
    for _ in range(_FIRST_CALL_TRIES if may_be_a_race else 1):
        if any(call.error and call.error.code == error.code for call in runs.aside(alone).optimized.calls):
            return False
    if was_cut_short:
        return True
    return [bool(call.error) for call in runs.again().optimized.calls] == [bool(call.error) for call in calls]
