"""A compiler that was told to take a graph may decline it, if it says so clearly and has a reason."""

import re

from grapfuzz.corpus.op_traits import SIZED_BY_DATA
from grapfuzz.corpus.optimizers.record import Optimizer
from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.oracles.checks.outcomes import is_meant, summary, without_preamble
from grapfuzz.oracles.lab import Error
from grapfuzz.oracles.runs import Runs


def refusal(runs: Runs) -> str:
    """How it declines the case, if it does. What auto-clustering chose by itself, it must compile."""
    case = runs.case
    if not case.settings.xla:
        return ""
    if case.settings.xla == "cluster" and not any(node.attrs.get(MUST_COMPILE) for node in case.walk()):
        return ""
    valid = (pair for pair in runs.pairs if not pair.baseline.error or is_meant(pair.baseline.error))
    errors = (pair.optimized.error for pair in valid if pair.optimized.error)
    return next((summary(each) for each in errors if _is_accepted(runs, each)), "")


def is_refusal(error: Error, optimizer: Optimizer) -> bool:
    return _says(error, optimizer.liberties.refusals)


def _is_accepted(runs: Runs, error: Error) -> bool:
    """A user is told of any refusal as one. A campaign reports one that no documentation explains."""
    if not is_refusal(error, runs.optimizer):
        return False
    is_documented = _says(error, runs.optimizer.liberties.documented_refusals)
    return is_documented or runs.is_users or _has_run_time_sizes(runs)


def _says(error: Error, patterns: tuple[str, ...]) -> bool:
    said = f"{error.code}: {without_preamble(error.message).strip()}"
    return error.code != "Internal" and any(re.search(each, said) for each in patterns)


def _has_run_time_sizes(runs: Runs) -> bool:
    """Whether a size may rest on what only a run tells: data, a loop's counter, a branch, or state."""
    ops = runs.lab.target.ops
    return any(
        node.op.startswith(SIZED_BY_DATA)
        or any(node.bodies())
        or "Random" in node.op
        or ops[node.op].stateful
        for node in runs.case.graph.nodes
    )
