"""Cause each failure that leaves no value behind, and see that it is noticed."""

from collections.abc import Callable
from functools import partial
from typing import cast

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, Step, Tensor, Type
from grapfuzz.corpus.optimizers.record import BASELINE, Side
from grapfuzz.oracles.checks.memory import growth
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Lab, Limits, Observation
from grapfuzz.oracles.runs import Runs


def _dies(failure: str, cause: str, signal: str, lab: Lab) -> bool:
    death = lab.provoke(failure)
    return death is not None and (death.cause, death.signal) == (cause, signal)


class _Leaking:
    """A Lab whose "optimized" side puts its result in a queue at each call, and never takes it out."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    def run(self, case: Case, side: Side, limits: Limits, **_: bool) -> Observation:
        optimized = side != BASELINE
        if optimized:
            value, result = case.graph.nodes
            queue = Node("queue", "FIFOQueueV2", (), (Type("resource"),), {"component_types": ("float32",)})
            enqueue = Node("enqueue", "QueueEnqueueV2", ("queue", result.name))
            case = replace(
                case, graph=Graph((value, result, queue, enqueue), (result.name,), (enqueue.name,))
            )
        return self._lab.run(case, side, limits, fresh=optimized)


def _leak(lab: Lab) -> bool | None:
    if not lab.target.counts_bytes:
        return None
    vector = Type("float32", (1024,))
    graph = Graph((Node("x", "Placeholder", (), (vector,)), Node("y", "Neg", ("x",), (vector,))), ("y",))
    case = Case(graph, ({"x": Tensor("float32", (1024,), (1.0,))},), schedule=(Step("call"),) * 2)
    return any(isinstance(each, Divergence) for each in growth(Runs(cast(Lab, _Leaking(lab)), case)))


# Each says whether its failure was detected, or None if the target cannot show it.
SELF_TESTS: dict[str, Callable[[Lab], bool | None]] = {
    "abort": partial(_dies, "abort", "crash", "SIGABRT"),
    "segfault": partial(_dies, "segfault", "crash", "SIGSEGV"),
    "hang": partial(_dies, "hang", "hang", ""),
    "leak": _leak,
}
