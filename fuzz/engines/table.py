"""What has been tried on each pattern, and with what result. It says where the next case is best spent.

A row is a pattern. A cell is one answer to one question that planting it asks: which hazard, at which op,
in which dtype, with which attribute.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import starmap

from grapfuzz.generators.pattern import Pattern

# A question, and one of its options.
Answer = tuple[Hashable, Hashable]

# The generators' odds suit a first try. After that the usual answer has little to add, and a rare one much.
_FLATTENING = 0.75
# So many ordinary plantings are assumed of a cell, so that one piece of bad luck does not close it.
_BENEFIT_OF_THE_DOUBT = 3.0
# What a pattern is still worth once it reaches nothing new, and once it wastes every case.
_STALE, _LEAST = 0.3, 0.04
_PLANTINGS_REMEMBERED = 12
_PAIRS_OF_FULL_PROMISE = 3


class Outcome(Enum):
    UNFIT = auto()
    # The rewrite declined. That tests its guard, and nothing behind it.
    DECLINED = auto()
    FIRED = auto()
    NEW_BUG = auto()
    # The case was invalid or slow, or repeated a bug, whose naming costs several more runs.
    WASTED = auto()


# What a planting gave, and what it cost beside an ordinary one.
_WORTH_AND_COST = {
    Outcome.UNFIT: (0.0, 0.3),
    Outcome.DECLINED: (0.5, 1.0),
    Outcome.FIRED: (1.0, 1.0),
    Outcome.NEW_BUG: (1.0, 1.0),
    Outcome.WASTED: (0.0, 6.0),
}

# A rewrite that lacks one check mostly lacks several.
_PROMISES = {Outcome.NEW_BUG: 6.0, Outcome.WASTED: -1.5}


@dataclass(slots=True)
class _Cell:
    tries: int = 0
    worth: float = _BENEFIT_OF_THE_DOUBT
    cost: float = _BENEFIT_OF_THE_DOUBT


_EMPTY = _Cell()


@dataclass
class Row:
    cells: defaultdict[Answer, _Cell] = field(default_factory=lambda: defaultdict(_Cell))
    # A moving average of how much its plantings reach that is new.
    promise: float = 1.0
    plantings: int = 0
    nodes: int = 0

    def odds(self, question: Hashable, options: Sequence[tuple[Hashable, float]]) -> list[float]:
        """For options with the generators' odds. One that lags behind its share is drawn the sooner."""

        def odds_of(option: Hashable, prior: float) -> float:
            cell = self.cells.get((question, option), _EMPTY)
            share: float = prior**_FLATTENING * cell.worth / cell.cost
            return share * share / (cell.tries + 0.5)

        return list(starmap(odds_of, options))

    def learn(self, answers: Sequence[Answer], outcome: Outcome, *, nodes: int = 0, news: int = 0) -> None:
        """`news` counts the pairs of a rewrite and a hazard that no case had before."""
        worth, cost = _WORTH_AND_COST[outcome]
        if outcome is not Outcome.UNFIT:
            self.plantings, self.nodes = self.plantings + 1, self.nodes + nodes
            cost *= (nodes + 1) / (self.nodes / self.plantings + 1)
            gain = _PROMISES.get(outcome, min(news / _PAIRS_OF_FULL_PROMISE, 1))
            self.promise += (gain - self.promise) / _PLANTINGS_REMEMBERED
        for cell in map(self.cells.__getitem__, answers):
            cell.tries, cell.worth, cell.cost = cell.tries + 1, cell.worth + worth, cell.cost + cost


class Table:
    def __init__(self) -> None:
        self.rows: defaultdict[Pattern, Row] = defaultdict(Row)
        # How often the second has fired on what the first had left.
        self.chains: Counter[tuple[Pattern | None, Pattern]] = Counter()

    def odds(self, patterns: Mapping[Pattern, int], after: Pattern | None) -> list[float]:
        """Of each being the next in a case. It is likely to read the result of the one before."""
        return [
            weight * max(_STALE + self.rows[each].promise, _LEAST) / (1 + self.chains[after, each])
            for each, weight in patterns.items()
        ]
