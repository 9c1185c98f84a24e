"""The state of a reduction, and the ordering by which one case is simpler than another."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import msgspec

from grapfuzz.corpus.case import Case, Node, Tensor
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.rounding.taps import Seeing, last_values_seen, values_seen
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Crew
from grapfuzz.triage.parts import well_formed
from grapfuzz.triage.reduce.loops import has_broken_frames, runs_on, uncounted_loops
from grapfuzz.triage.reduce.shapes import tells_a_false_shape

Item = TypeVar("Item")
_MOST_INFERRED = 40

_USUAL_DTYPES = ("float32", "int32", "bool", "resource", "variant")
_LEAVES = ("Placeholder", "Const")


class OutOfBudget(Exception):
    pass


class Reducer:
    """`case` is always the simplest so far for which `holds` was true."""

    def __init__(
        self, start: Runs, holds: Callable[[Runs], bool], is_spent: Callable[[], bool], crew: Crew
    ) -> None:
        self.lab, self.limits, self.case = start.lab, start.limits, start.case
        self._start, self._holds, self._is_spent, self._crew = start, holds, is_spent, crew
        # Where the failure is the baseline's own, it is the last values before it that bring it about.
        self.values_seen: Seeing = last_values_seen if start.side == BASELINE else values_seen
        # Into how many chunks a list may be split.
        self.most_chunks = math.inf
        # Later experiments change a case's values, which could make a loop without its counter endless.
        self.keeps_counters = True
        self._weight = weight(start.case)
        self._tried: set[str] = set()

    def attempt(self, candidate: Case | None) -> bool:
        """Adopt the candidate if it is simpler, well formed, and still shows the bug."""
        return self.first([candidate])

    def first(self, candidates: Iterable[Case | None]) -> bool:
        return self._adopt_first(enumerate(candidates)) is not None

    def each_node(self, edits: Callable[[Node], Iterable[Case | None]]) -> None:
        """Try edits on each node, last first, as it stands once the earlier edits are made."""
        names = [node.name for node in self.case.walk()]
        count: int | None = len(names)
        while count:
            nodes = {node.name: node for node in self.case.walk()}
            pending = (index for index in reversed(range(count)) if names[index] in nodes)
            count = self._adopt_first(
                (index, each) for index in pending for each in edits(nodes[names[index]])
            )

    def in_chunks(
        self, items: Callable[[], Sequence[Item]], without: Callable[[Sequence[Item]], Case | None]
    ) -> None:
        """Delta debugging: do without all of the items, then halves of them, down to single ones."""
        size = len(items())
        while size and len(items()) <= size * self.most_chunks:
            start: int | None = 0
            while start is not None:
                current = items()
                starts = range(start, len(current), size)
                start = self._adopt_first((each, without(current[each : each + size])) for each in starts)
                if start is not None and len(items()) >= len(current):
                    start += size
            size = min(size // 2, len(items()))

    def _adopt_first(self, candidates: Iterable[tuple[int, Case | None]]) -> int | None:
        """Gives the number of the candidate that it adopts. Helpers only try later ones ahead of time."""
        labs = [self.lab, *self._crew.helpers]
        worthy = ((number, case) for number, each in candidates if (case := self._worth_a_test(each)))
        while batch := list(islice(worthy, len(labs))):
            answers = self._tested([case for _, case in batch], labs)
            adopted = None
            for (number, case), holds in zip(batch, answers, strict=True):
                if holds and adopted is None and not self._is_unwritable(case):
                    self.case, self._weight, adopted = case, weight(case), number
                elif holds and adopted is not None:  # A later pass may come to the same case.
                    self._tried.discard(digest(case))
                self._crew.watch(self.case)
            if adopted is not None:
                return adopted
        return None

    def _tested(self, cases: list[Case], labs: list[Lab]) -> list[bool]:
        first, *rest = (
            replace(self._start.of(case), lab=lab) for case, lab in zip(cases, labs, strict=False)
        )
        with ThreadPoolExecutor(len(labs)) as pool:
            later = pool.map(self._holds, rest)
            return [self._holds(first), *later]

    def _worth_a_test(self, candidate: Case | None) -> Case | None:
        if self._is_spent():
            raise OutOfBudget
        if (candidate := candidate and well_formed(candidate)) is None:
            return None
        if weight(candidate) >= self._weight or (key := digest(candidate)) in self._tried:
            return None
        self._tried.add(key)
        if any(flaw(candidate) and not flaw(self.case) for flaw in (tells_a_false_shape, has_broken_frames)):
            return None
        return None if self._may_never_end(candidate) else candidate

    def _is_unwritable(self, candidate: Case) -> bool:
        """A kernel may take a scalar for a vector where Python does not, and so no readable script."""
        is_small = candidate.size <= _MOST_INFERRED
        return is_small and self.lab.infer(candidate) is None and self.lab.infer(self.case) is not None

    def _may_never_end(self, candidate: Case) -> bool:
        if self.keeps_counters and not uncounted_loops(candidate) <= uncounted_loops(self.case):
            return True
        return runs_on(self.lab, candidate, self.limits) and not runs_on(self.lab, self.case, self.limits)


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
