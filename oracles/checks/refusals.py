"""A compiler that was told to take a graph may decline it, if it says so clearly."""

import re

from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.oracles.checks.outcomes import summary, without_preamble
from grapfuzz.oracles.runs import Runs


def refusal(runs: Runs) -> str:
    """How it declines the case, if it does. What auto-clustering chose by itself, it must compile."""
    case, patterns = runs.case, runs.optimizer.liberties.refusals
    if not patterns:
        return ""
    if case.settings.xla == "cluster" and not any(node.attrs.get(MUST_COMPILE) for node in case.walk()):
        return ""
    for error in (pair.optimized.error for pair in runs.pairs if not pair.baseline.error):
        said = error and f"{error.code}: {without_preamble(error.message).strip()}"
        if error and said and error.code != "Internal" and any(re.search(each, said) for each in patterns):
            return summary(error)
    return ""
