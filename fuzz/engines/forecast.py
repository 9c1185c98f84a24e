"""How many new pairs a case will cover, guessed from what Grappler did to like nodes before."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from grapfuzz.corpus.case import Case, producer
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.coverage.rewrites import SCAFFOLDING, family
from grapfuzz.engines.reach import Reach
from grapfuzz.generators import hazards

# The families of an op and of its first two operands.
_Setting = tuple[str, ...]

# What a setting is worth, in pairs, that no case has had yet.
_UNTRIED = 1.0
# A run costs as much as this many nodes, however few it has.
_OVERHEAD_NODES = 8


class Forecast:
    def __init__(self) -> None:
        # How often each rewrite fired in a setting. "" is none.
        self._fates: dict[_Setting, Counter[str]] = defaultdict(Counter)
        self._met: dict[str, set[str]] = defaultdict(set)

    def learn(self, case: Case, reach: Reach) -> None:
        for name, setting in _settings(case):
            self._fates[setting][reach.sites.get(name, "")] += 1
        for fate, hazard in reach.pairs:
            self._met[fate].add(hazard)

    def gain(self, case: Case) -> float:
        """For each node's worth of time."""
        present, untried = hazards.present(case), set[_Setting]()
        chances: dict[tuple[str, str], float] = {}
        for name, setting in _settings(case):
            if setting not in self._fates:
                untried.add(setting)
                continue
            fates = self._fates[setting]
            tries = fates.total() + 1
            for fate, times in fates.items():
                for hazard in present[name] - self._met[fate] if fate else ():
                    chances[fate, hazard] = max(chances.get((fate, hazard), 0), times / tries)
        return (sum(chances.values()) + _UNTRIED * len(untried)) / (case.size + _OVERHEAD_NODES)


def _settings(case: Case) -> Iterator[tuple[str, _Setting]]:
    for graph in graphs(case):
        families = {node.name: family(node.op) for node in graph.nodes}
        for node in graph.nodes:
            if node.op not in SCAFFOLDING:
                yield node.name, (families[node.name], *(families[producer(ref)] for ref in node.inputs[:2]))
