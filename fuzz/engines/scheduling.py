"""What picks the parents for the guided engine: libFuzzer, or a plain stand-in where there is no Atheris."""

import itertools
import random
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Protocol

_CROSSOVER_SHARE = 0.1
_CANDIDATES = 3


class Proposal(NamedTuple):
    """A key for a new case, and the keys of the corpus entries to make it from. 0 is no entry."""

    key: int
    parent: int
    mate: int


class Scheduler(Protocol):
    def propose(self) -> Proposal:
        """The same proposal until it gets its report."""

    def report(self, features: Iterable[int]) -> None:
        """The proposed key joins the corpus if any of these is new."""

    def cpu_seconds(self) -> float:
        """Spent outside this process."""

    def close(self) -> None: ...


class RarityScheduler:
    """Of a few entries drawn at random, it proposes the one whose own features have been met least."""

    def __init__(self, seed: int) -> None:
        self._rng, self._keys = random.Random(seed), itertools.count(1)
        # Each entry's key, and the features that it was the first to reach.
        self._entries: list[tuple[int, set[int]]] = []
        self._met: Counter[int] = Counter()
        self._open: Proposal | None = None

    def propose(self) -> Proposal:
        if self._open is None:
            mate = self._pick() if self._rng.random() < _CROSSOVER_SHARE else 0
            self._open = Proposal(next(self._keys), self._pick(), mate)
        return self._open

    def report(self, features: Iterable[int]) -> None:
        key, reached, self._open = self.propose().key, set(features), None
        if own := reached.difference(self._met):
            self._entries.append((key, own))
        self._met.update(reached)

    def cpu_seconds(self) -> float:
        return 0.0

    def close(self) -> None:
        pass

    def _pick(self) -> int:
        drawn = self._rng.choices(self._entries, k=_CANDIDATES) if self._entries else []
        return min(drawn, key=lambda entry: min(self._met[each] for each in entry[1]), default=(0,))[0]
