"""Cases that are dense with patterns, each planted where the table is emptiest."""

import contextlib
import dataclasses
import random
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from grapfuzz.corpus.case import Case, Node, producer
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.target import Target
from grapfuzz.engines.reach import Reach, Sighting
from grapfuzz.engines.table import Answer, Outcome, Table
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.finish import assembled
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import draw_size, grown
from grapfuzz.generators.hazards.feeding import feed_intermediates
from grapfuzz.generators.pattern import Pattern, plant

T = TypeVar("T")

# A rewrite has few cells without a hazard, and many with one.
_HAZARDS_PER_PATTERN = {0: 3, 1: 5, 2: 3, 3: 1}
_FED_INTERMEDIATE = 0.22
# A longer list is a registry of ops or a pool of values, and no choice of the pattern's.
_MOST_OPTIONS = 40
_BLOCKS_PER_PAIR = 2


@dataclass
class _Planting:
    pattern: Pattern
    answers: list[Answer] = field(default_factory=list)
    nodes: set[str] = field(default_factory=set)
    # The one before it, if it reads that one's result.
    fed_by: "_Planting | None" = None
    asked: Counter[Hashable] = field(default_factory=Counter)
    # The last answer that was a name, such as a hazard's. What is picked next is picked for that.
    topic: str = ""


class _Planter:
    """Plants the patterns of one case, and answers their questions from the table."""

    def __init__(self, table: Table, rng: random.Random) -> None:
        self._table, self._rng = table, rng
        self.choices = _Steered(Choices.seeded(rng.getrandbits(64)).below, self)
        self.plantings: list[_Planting] = []
        self.current: _Planting | None = None

    def __call__(self, b: Builder, patterns: Mapping[Pattern, int]) -> list[Value]:
        last = self.plantings[-1] if self.plantings else None
        # A case has one mode of oneDNN, and the patterns that it holds may count on it.
        taken = {not each.pattern.onednn for each in self.plantings if each.pattern.onednn is not None}
        fitting = {each: weight for each, weight in patterns.items() if each.onednn not in taken}
        if not fitting:
            raise Unfit("no pattern suits those that the case has")
        (pattern,) = self._rng.choices(
            list(fitting), self._table.odds(fitting, last.pattern if last else None)
        )
        planting, start = _Planting(pattern), len(b.nodes)
        try:
            with self.steering(planting):
                results = plant(b, dataclasses.replace(pattern, hazards=_HAZARDS_PER_PATTERN))
        except Unfit:
            self._table.rows[pattern].learn(planting.answers, Outcome.UNFIT)
            raise
        made = b.made_since(start)
        planting.nodes = {each.name for node in made for each in node.walk()}
        if last and any(producer(ref) in last.nodes for node in made for ref in node.inputs):
            planting.fed_by = last
        self.plantings.append(planting)
        return results

    @contextlib.contextmanager
    def steering(self, planting: _Planting) -> Iterator[None]:
        outer, self.current = self.current, planting
        try:
            yield
        finally:
            self.current = outer

    def answer(self, kind: Hashable, options: Sequence[tuple[Hashable, float]]) -> int:
        """The place of one of the options. A question is told from others by its kind and its turn."""
        planting = self.current
        assert planting is not None
        planting.asked[kind] += 1
        question = hash((kind, planting.asked[kind]))
        odds = self._table.rows[planting.pattern].odds(question, options)
        (index,) = self._rng.choices(range(len(options)), odds)
        planting.answers.append((question, options[index][0]))
        return index


@dataclass(frozen=True)
class _Steered(Choices):
    planter: _Planter

    def chance(self, probability: float) -> bool:
        if self.planter.current is None or not 0 < probability < 1:
            return super().chance(probability)
        return bool(self.planter.answer(probability, ((False, 1 - probability), (True, probability))))

    def weighted(self, weights: Mapping[T, int]) -> T:
        planting = self.planter.current
        if planting is None or not 1 < len(weights) <= _MOST_OPTIONS or not any(weights.values()):
            return super().weighted(weights)
        options = tuple(weights)
        option = options[self.planter.answer(options, list(weights.items()))]
        planting.topic = option if isinstance(option, str) else planting.topic
        return option

    def pick(self, options: Sequence[T]) -> T:
        planting = self.planter.current
        if planting is None or not 1 < len(options) <= _MOST_OPTIONS:
            return super().pick(options)
        return options[self.planter.answer(planting.topic, [(each, 1) for each in _labels(options)])]


def _labels(options: Sequence[object]) -> Iterator[Hashable]:
    """What an option will be called in the next planting too: a node is "the second Mul"."""
    seen = Counter[Hashable]()
    for each in options:
        kind = each.op if isinstance(each, Node) else each if isinstance(each, str | int) else None
        seen[kind] += 1
        yield kind, seen[kind]


class Aimer:
    """Makes one case at a time, and learns from what became of it."""

    def __init__(self, target: Target, rng: random.Random) -> None:
        self._target, self._rng = target, rng
        self.table = Table()
        self._plantings: list[_Planting] = []
        self._causes: set[str] = set()

    def aim(self, focus: Focus) -> Case:
        planter = _Planter(self.table, self._rng)
        choices = planter.choices
        draft = assembled(grown(choices, self._target, draw_size(choices, focus), focus, planter))
        case = renumber(draft)
        names = {old.name: new.name for old, new in zip(draft.walk(), case.walk(), strict=True)}
        self._plantings = planter.plantings
        for planting in self._plantings:
            planting.nodes = {names[each] for each in planting.nodes if each in names}
            with planter.steering(planting), contextlib.suppress(Unfit):
                if (
                    case.settings.runtime == "session"
                    and planting.nodes
                    and choices.chance(_FED_INTERMEDIATE)
                ):
                    planting.topic = "fed intermediate"
                    case = feed_intermediates(case, choices, self._target, one_of=planting.nodes)
        return case

    def learn(self, reach: Reach, *, wasted: bool) -> None:
        """Of any case that has run. Where it was not the last one aimed, only its bugs count."""
        plantings, self._plantings = self._plantings, []
        # A bug is laid at one planting's door. What else wastes a case is laid at all.
        outcomes = [
            Outcome.WASTED
            if wasted and not reach.sightings
            else Outcome.DECLINED
            if each.nodes.isdisjoint(reach.fired)
            else Outcome.FIRED
            for each in plantings
        ]
        for sighting in reach.sightings:
            is_new = sighting.cause.signature not in self._causes
            self._causes.add(sighting.cause.signature)
            for index in _behind(sighting, plantings):
                outcomes[index] = Outcome.NEW_BUG if is_new else Outcome.WASTED
        for each, outcome in zip(plantings, outcomes, strict=True):
            news = sum(reach.news.get(name, 0) for name in each.nodes)
            # XLA's rewrites leave no trace in a graph, so its blocks have to speak for them.
            if each.pattern.xla:
                news += reach.new_blocks // (_BLOCKS_PER_PAIR * len(plantings))
            self.table.rows[each.pattern].learn(each.answers, outcome, nodes=len(each.nodes), news=news)
            if each.fed_by and outcome is Outcome.FIRED and not each.fed_by.nodes.isdisjoint(reach.fired):
                self.table.chains[each.fed_by.pattern, each.pattern] += 1


def _behind(sighting: Sighting, plantings: Sequence[_Planting]) -> list[int]:
    """The places of those that fit it best: by its rewrite, by its node, by its pass."""
    cause = sighting.cause
    fits = [
        (
            each.pattern.rewrite == cause.rewrite != "",
            sighting.node in each.nodes,
            each.pattern.pass_name == cause.guilty,
        )
        for each in plantings
    ]
    return [index for index, each in enumerate(fits) if any(each) and each == max(fits)]
