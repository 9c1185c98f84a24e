"""Children of the cases whose graphs have changed. A change that does one case no harm may harm its kin."""

import random
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.compare.changes import Change, Look
from grapfuzz.corpus.case import DTYPES, Case, Node
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.target import Target
from grapfuzz.coverage.rewrites import SCAFFOLDING
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.mutation import mutate

_MOST_PARENTS_OF_A_LOOK = 12
_TRANSPLANTED = 0.5


class Breeder:
    """Each look of a change gets its turn, so that a common and harmless one does not starve a rare one."""

    def __init__(self, target: Target, rng: random.Random) -> None:
        self._target, self._rng = target, rng
        self._choices = Choices.seeded(rng.getrandbits(64))
        self._parents: dict[Look, list[Change]] = {}
        self._turns: Counter[Look] = Counter()
        self._unexposed: list[Change] = []

    def __bool__(self) -> bool:
        return bool(self._parents)

    def adopt(self, change: Change, *, is_child: bool) -> None:
        kin = [*self._parents.get(change.look, ()), change]
        self._parents[change.look] = sorted(kin, key=lambda each: -each.promise)[:_MOST_PARENTS_OF_A_LOOK]
        if not is_child:
            self._unexposed.append(change)

    def child(self) -> Case:
        if self._unexposed and self._rng.random() < 0.5:
            self._unexposed.sort(key=lambda each: each.promise)
            if exposed := _exposed(self._unexposed.pop()):
                return exposed
        look = min(self._parents, key=lambda each: self._turns[each])
        self._turns[look] += 1
        parent = self._rng.choice(self._parents[look])
        sites = [each.name for each in _computing(parent)] or parent.nodes
        site = self._rng.choice(sites) if sites and self._rng.random() < _TRANSPLANTED else ""
        focus = Focus(optimizer_of(parent.case).name)
        return mutate(parent.case, self._choices, self._target, focus=focus, rewritten=site)


def _computing(change: Change) -> Iterator[Node]:
    changed = set(change.nodes)
    return (node for node in change.case.walk() if node.name in changed and node.op not in SCAFFOLDING)


def _exposed(change: Change) -> Case | None:
    """With the changed nodes as its only results, so that nothing after them can hide a wrong value."""
    graph = change.case.graph
    readers = tuple(
        Node(f"read {node.name}", "Identity", (node.name,), node.outputs[:1])
        for node in _computing(change)
        if node in graph.nodes and node.op != "Switch" and node.outputs and node.outputs[0].dtype in DTYPES
    )
    if not readers:
        return None
    fetching = replace(graph, nodes=graph.nodes + readers, results=tuple(each.name for each in readers))
    return renumber(prune(replace(change.case, graph=fetching)))
