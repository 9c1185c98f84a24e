"""A compiler that was told to take a graph may decline it, if it says so clearly."""

import re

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
    errors = (pair.optimized.error for pair in valid)
    return next((summary(each) for each in errors if each and is_refusal(each, runs.optimizer)), "")


def is_refusal(error: Error, optimizer: Optimizer) -> bool:
    said = f"{error.code}: {without_preamble(error.message).strip()}"
    return error.code != "Internal" and any(re.search(each, said) for each in optimizer.liberties.refusals)
