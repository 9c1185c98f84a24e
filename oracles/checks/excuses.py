"""When a call may rightly fail on one side and not on the other."""

from grapfuzz.corpus.answers import Answer
from grapfuzz.oracles.checks.outcomes import raiser
from grapfuzz.oracles.lab import Error
from grapfuzz.oracles.rounding.conditioning import UNMEASURED, has_decisions
from grapfuzz.oracles.runs import Pair, Runs


def is_excused(runs: Runs, pair: Pair, error: Error) -> Answer:
    """Whether chance, or a decision that rounding can turn, lies between the inputs and this error."""
    # What XLA was told to compile fails while it is compiled, before it has met any value.
    if runs.is_users and pair.optimized.error and runs.case.settings.xla in ("compile", "calls"):
        return False
    name, owner = raiser(runs.case, error)
    if owner in runs.unpredictable or owner in runs.unspecified:
        return True
    if not has_decisions(runs.case):
        return False
    conditioning = runs.conditioning(owner)
    if conditioning is None:
        return UNMEASURED
    checks_numerics = any(node.name == name and node.op == "CheckNumerics" for node in runs.case.walk())
    if owner in conditioning.brittle or (
        checks_numerics and owner in conditioning.special | conditioning.extreme
    ):
        return True
    fails = pair.baseline.error is not None
    return any(
        pair.index >= len(calls) or (calls[pair.index].error is not None) != fails
        for calls in conditioning.nudged
    )
