"""The sweep of XLA's ops beside aimed graphs. What reaches new blocks of XLA's gets a second turn."""

import heapq
import random

from grapfuzz.corpus.case import Case
from grapfuzz.engines.guided import Aiming
from grapfuzz.engines.reach import Reach
from grapfuzz.generators.sweep.order import Sweep, Swept

# Of the new cases: at first, and once each op has had about two turns in each trial.
_FIRST_SHARE, _LATER_SHARE = 0.8, 0.5
_CASES_PER_OP = 20
_SECOND_TURNS = 0.12
_MOST_WAITING = 200


class Sweeper:
    def __init__(self, sweep: Sweep, others: Aiming, rng: random.Random) -> None:
        self._sweep, self._others, self._rng = sweep, others, rng
        self._count = 0
        self._last: Swept | None = None
        # A heap, with what has reached the most new blocks on top.
        self._promising: list[tuple[int, int, Swept]] = []

    def aim(self) -> Case:
        is_early = self._count < _CASES_PER_OP * len(self._sweep.subjects)
        if not self._sweep.subjects or self._rng.random() >= (_FIRST_SHARE if is_early else _LATER_SHARE):
            self._last = None
            return self._others.aim()
        self._count += 1
        self._last = self._second_turn() or self._sweep.draw()
        return self._last.case

    def learn(self, reach: Reach, *, wasted: bool) -> None:
        last, self._last = self._last, None
        if last and reach.new_blocks and not wasted:
            heapq.heappush(self._promising, (-reach.new_blocks // len(last.cells), self._count, last))
            del self._promising[_MOST_WAITING:]
        self._others.learn(reach, wasted=wasted)

    def _second_turn(self) -> Swept | None:
        if not self._promising or self._rng.random() >= _SECOND_TURNS:
            return None
        *_, swept = heapq.heappop(self._promising)
        return self._sweep.tried(swept.trial, swept.cells)
