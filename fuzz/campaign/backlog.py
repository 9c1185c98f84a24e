"""The suspects that wait for triage. There are more than there is time for, so the likeliest news goes first.

A rewrite that many suspects share, and that few triages have met, is most likely a bug without a name.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from grapfuzz.corpus.kinds import Kind
from grapfuzz.triage.recognize import Suspect
from grapfuzz.triage.symptom import wording

# A kind, what its error says, and a rewrite or "".
_Clue = tuple[Kind, str, str]

_MOST_WAITING = 400
# What a triage is taken to cost, until the kind's own have been timed.
_QUICK_SECONDS = 5
_SLOW_SECONDS = {Kind.OOM: 60, Kind.HANG: 120, Kind.LEAK: 30, Kind.KERNEL_GAP: 15}
_WORTH_OF_A_MINOR_BUG = 0.6
# A case of this size takes twice as long to reduce as a tiny one.
_LARGE_NODES = 40
# A user would rather see these than wait for a slow one.
_QUICK_ONES_FIRST = 5
# A race or a peak may well be dismissed, so a serious kind without a finding stays in front for a while.
_TRIES_IN_FRONT, _SECONDS_IN_FRONT = 5, 200


class _Waiting(NamedTuple):
    suspect: Suspect
    clues: tuple[_Clue, ...]
    size: int


class Backlog:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._tried: Counter[_Clue] = Counter()
        # For each kind: its triages, those under way, the time that they took, and its findings.
        self._turns: Counter[Kind] = Counter()
        self._under_way: Counter[Kind] = Counter()
        self._seconds: dict[Kind, float] = dict.fromkeys(Kind, 0.0)
        self.found: Counter[Kind] = Counter()
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, suspects: Iterable[Suspect]) -> None:
        self._waiting += [_Waiting(each, _clues(each), each.case.size) for each in suspects]
        if len(self._waiting) > _MOST_WAITING * 1.25:
            self._waiting.sort(key=self._urgency(), reverse=True)
            self.dropped += len(self._waiting) - _MOST_WAITING
            del self._waiting[_MOST_WAITING:]

    def take(self) -> Suspect:
        urgencies = list(map(self._urgency(), self._waiting))
        suspect, clues, _ = self._waiting.pop(urgencies.index(max(urgencies)))
        self._turns[suspect.divergence.kind] += 1
        self._under_way[suspect.divergence.kind] += 1
        self._tried.update(clues)
        return suspect

    def settle(self, suspect: Suspect, seconds: float, *, was_recognized: bool) -> None:
        """One whose bug got its name while it waited takes no time to tell, and does not count as a try."""
        self._seconds[suspect.divergence.kind] += seconds
        self._under_way[suspect.divergence.kind] -= 1
        if was_recognized:
            self._turns[suspect.divergence.kind] -= 1
            self._tried.subtract(_clues(suspect))

    def best(self, count: int) -> list[Suspect]:
        return [each.suspect for each in sorted(self._waiting, key=self._urgency(), reverse=True)[:count]]

    def _urgency(self) -> Callable[[_Waiting], tuple[bool, float]]:
        support = Counter(clue for each in self._waiting for clue in each.clues)
        prospects = {kind: (self._is_in_front(kind), self._findings_a_second(kind)) for kind in Kind}
        # A second one is most likely the same bug, and would tie up another job for a minute.
        prospects |= {kind: (False, 0.0) for kind in _SLOW_SECONDS if self._under_way[kind]}

        def urgency(item: _Waiting) -> tuple[bool, float]:
            is_in_front, rate = prospects[item.suspect.divergence.kind]
            novelty = max(math.log2(1 + support[clue]) * 0.5 ** self._tried[clue] for clue in item.clues)
            return is_in_front, rate * novelty / (1 + item.size / _LARGE_NODES)

        return urgency

    def _is_in_front(self, kind: Kind) -> bool:
        is_due = kind not in _SLOW_SECONDS or self._turns.total() >= _QUICK_ONES_FIRST
        has_tries_left = self._turns[kind] < _TRIES_IN_FRONT and self._seconds[kind] < _SECONDS_IN_FRONT
        return kind.serious and not self.found[kind] and is_due and has_tries_left

    def _findings_a_second(self, kind: Kind) -> float:
        rate = (self.found[kind] + 1) / (self._seconds[kind] + _SLOW_SECONDS.get(kind, _QUICK_SECONDS))
        return rate if kind.serious else rate * _WORTH_OF_A_MINOR_BUG


def _clues(suspect: Suspect) -> tuple[_Clue, ...]:
    kind, words = suspect.divergence.kind, wording(suspect.divergence.message)
    return tuple((kind, words, mark) for mark in ("", *suspect.marks))
