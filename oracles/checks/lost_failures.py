"""`lost-effect` and `lost-error`: the baseline raises, and the optimized run returns a value."""

from collections.abc import Iterator

from grapfuzz.corpus.analysis.feeds import as_run
from grapfuzz.corpus.analysis.state import owed
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import producer
from grapfuzz.corpus.case.edits import on_one_cpu
from grapfuzz.corpus.kinds import Kind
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
from grapfuzz.oracles.runs import Runs


@oracle(Kind.LOST_EFFECT, Kind.LOST_ERROR, Kind.WRONG_VALUE, Kind.DEVICE)
def lost_failures(runs: Runs) -> Iterator[Divergence | Unknown]:
    for pair in runs.pairs:
        error = pair.baseline.error
        if error is None or pair.optimized.error or not pair.settled:
            continue
        name, owner = raiser(runs.case, error)
        kind = _kind(runs, error, name, owner)
        if kind is None:
            continue
        excuse = is_excused(runs, pair, error)
        if isinstance(excuse, Unknown):
            yield excuse
        elif not excuse:
            yield Divergence(kind, summary(error), outcome(pair.optimized), owner, summary(error))


def _kind(runs: Runs, error: Error, name: str, owner: str) -> Kind | None:
    case, graph = runs.case, as_run(runs.case)
    if runs.optimizer.liberties.ignores_errors and not is_end_of_data(error):
        return None
    if name not in owed(graph) and owner not in case.datasets:
        return None
    feeds_a_result = owner in graph.ancestors(map(producer, graph.results), control=False)
    if is_end_of_data(error):
        # An element too many is a wrong value. A read that is only waited for, and is skipped, gives none.
        return Kind.WRONG_VALUE if feeds_a_result else Kind.LOST_EFFECT
    if any(each.drops_checks and each.is_on(case.settings) for each in runs.optimizer.pipeline):
        return None
    if is_assertion(error):
        return Kind.LOST_EFFECT
    is_invalid_program = error.code == "InvalidArgument" and not lacks_kernel(error)
    return Kind.LOST_ERROR if is_invalid_program and feeds_a_result and _fails_on_the_cpu(runs) else None


def _fails_on_the_cpu(runs: Runs) -> bool:
    """Another device's kernel may reject a valid program."""
    if all(device.startswith("CPU") for device in runs.case.devices):
        return True
    return any(call.error for call in runs.aside(on_one_cpu(runs.case)).baseline.calls)
