"""The state of a reduction, and the ordering by which one case is simpler than another."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from grapfuzz.corpus.case import Case, Node, Tensor
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.corpus.case.file import digest
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.parts import well_formed
from grapfuzz.triage.reduce.loops import runs_on, uncounted_loops
from grapfuzz.triage.reduce.shapes import tells_a_false_shape

Item = TypeVar("Item")
_MOST_INFERRED = 40

_USUAL_DTYPES = ("float32", "int32", "bool", "resource", "variant")
_LEAVES = ("Placeholder", "Const")


class OutOfBudget(Exception):
    pass


@dataclass(frozen=True)
class Budget:
    """For a reduction or a search. Only a deadline, which a user sets, depends on the machine's load."""

    # As the Lab counts them.
    runs: float = math.inf
    cpu_seconds: float = math.inf
    # By `time.monotonic`.
    deadline: float = math.inf

    def opened(self, lab: Lab) -> Callable[[], bool]:
        """Says whether it is spent, counting from now."""

        def clock() -> float:
            return time.process_time() + lab.cpu_seconds() if math.isfinite(self.cpu_seconds) else 0.0

        runs, seconds = lab.runs + self.runs, clock() + self.cpu_seconds
        return lambda: lab.runs >= runs or clock() >= seconds or time.monotonic() >= self.deadline


class Reducer:
    """`case` is always the simplest so far for which `holds` was true."""

    def __init__(self, start: Runs, holds: Callable[[Case], bool], is_spent: Callable[[], bool]) -> None:
        self.lab, self.limits, self.case = start.lab, start.limits, start.case
        self._holds, self._is_spent = holds, is_spent
        self._weight = weight(start.case)
        self._tried: set[str] = set()

    def attempt(self, candidate: Case | None) -> bool:
        """Adopt the candidate if it is simpler, well formed, and still shows the bug."""
        if self._is_spent():
            raise OutOfBudget
        if (candidate := candidate and well_formed(candidate)) is None:
            return False
        heft = weight(candidate)
        if heft >= self._weight or (key := digest(candidate)) in self._tried:
            return False
        self._tried.add(key)
        if tells_a_false_shape(candidate) and not tells_a_false_shape(self.case):
            return False
        if self._may_never_end(candidate) or not self._holds(candidate) or self._is_unwritable(candidate):
            return False
        self.case, self._weight = candidate, heft
        return True

    def _is_unwritable(self, candidate: Case) -> bool:
        """A kernel may take a scalar for a vector where Python does not, and so no readable script."""
        is_small = candidate.size <= _MOST_INFERRED
        return is_small and self.lab.infer(candidate) is None and self.lab.infer(self.case) is not None

    def _may_never_end(self, candidate: Case) -> bool:
        if not uncounted_loops(candidate) <= uncounted_loops(self.case):
            return True
        return runs_on(self.lab, candidate, self.limits) and not runs_on(self.lab, self.case, self.limits)

    def first(self, candidates: Iterable[Case | None]) -> bool:
        return any(map(self.attempt, candidates))

    def each_node(self, edits: Callable[[Node], Iterable[Case | None]]) -> None:
        """Try edits on each node, last first, as it stands once the earlier edits are made."""
        nodes, seen = {node.name: node for node in self.case.walk()}, self.case
        for name in reversed(list(nodes)):
            if self.case is not seen:
                nodes, seen = {node.name: node for node in self.case.walk()}, self.case
            if name in nodes:
                self.first(edits(nodes[name]))

    def in_chunks(
        self, items: Callable[[], Sequence[Item]], without: Callable[[Sequence[Item]], Case | None]
    ) -> None:
        """Delta debugging: do without all of the items, then halves of them, down to single ones."""
        size = len(items())
        while size:
            start = 0
            while start < len(current := items()):
                if not self.attempt(without(current[start : start + size])) or len(items()) >= len(current):
                    start += size
            size = min(size // 2, len(items()))


def weight(case: Case) -> tuple[int, ...]:
    nodes, values = list(case.walk()), tensors(case)
    return (
        sum(node.op not in (*_LEAVES, "Identity", "EnsureShape") for node in nodes),
        len(nodes),
        len(case.graph.results)
        + len(case.schedule)
        + len(case.feeds)
        + sum(step.action != "call" for step in case.schedule),
        sum(len(node.after) + len(node.inputs) + len(node.outputs) + bool(node.device) for node in nodes),
        sum(not tensor.size for tensor in values),
        # An input says "any value will do"; a constant is there because the rewrite needs one.
        sum(
            node.op == "Const" and node.outputs[0].dtype not in ("int32", "int64", "string") for node in nodes
        ),
        sum(output.dtype not in _USUAL_DTYPES for node in nodes for output in node.outputs),
        sum(tensor.size + len(tensor.shape) for tensor in values),
        sum(map(_oddness, values)),
        case.settings.threads
        + len(msgspec.json.encode(case.settings))
        + sum(len(node.attrs) for node in nodes),
        sum(
            body.noinline + len(body.effects) + len(body.attrs) + len(body.twins)
            for node in nodes
            for body in node.bodies()
        ),
    )


def _oddness(tensor: Tensor) -> int:
    """Short numbers before long ones, small before large, and positive before negative."""
    if isinstance(tensor.values, bytes):
        return 100 * len(tensor.values)
    spelled = sum(len(str(value).removesuffix(".0")) + 20 * isinstance(value, str) for value in tensor.values)
    small = (
        sum(min(abs(value), 9) for value in tensor.values if isinstance(value, int))
        if tensor.size == 1
        else 0
    )
    return 10 * spelled + small
