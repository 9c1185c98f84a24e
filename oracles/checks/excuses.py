"""When a call may rightly fail on one side and not on the other."""

import sys

from grapfuzz.corpus.answers import Answer
from grapfuzz.corpus.case import DTYPES
from grapfuzz.corpus.op_traits import LOOPS
from grapfuzz.oracles.checks.outcomes import raiser
from grapfuzz.oracles.checks.refusals import is_refusal
from grapfuzz.oracles.lab import Error
from grapfuzz.oracles.rounding.conditioning import UNMEASURED, has_decisions
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.oracles.runs import Pair, Runs


def is_excused(runs: Runs, pair: Pair, error: Error) -> Answer:
    """Whether chance, or a decision that rounding can turn, lies between the inputs and this error."""
    # What XLA was told to compile fails while it is compiled, before it has met any value.
    if runs.is_users and pair.optimized.error and runs.case.settings.xla in ("compile", "calls"):
        return False
    name, owner = raiser(runs.case, error)
    if owner in runs.unpredictable or owner in runs.unspecified:
        return True
    if pair.optimized.error and _is_in_an_idle_loop(runs, name, error):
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


def _is_in_an_idle_loop(runs: Runs, name: str, error: Error) -> bool:
    """XLA compiles a loop of no trips too. Nothing then says that the op which it rejects is valid."""
    if not runs.optimizer.liberties.own_kernels or is_refusal(error, runs.optimizer):
        return False
    loops = (each for each in runs.case.graph.walk() if each.op in LOOPS)
    inside = (each for loop in loops for body in loop.bodies() for each in body.walk())
    node = next((each for each in inside if each.name == name), None)
    if node is None or not node.outputs or node.outputs[0].dtype not in DTYPES:
        return False
    return name not in values_seen(runs.lab, runs.case, sys.maxsize, runs.limits)
