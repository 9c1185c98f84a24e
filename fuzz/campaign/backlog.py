"""The suspects that wait for triage. There are more than there is time for, so the kinds take turns.

Nearly every suspect that is not recognized gets a new name, so within a kind the cheapest goes first.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from grapfuzz.corpus.kinds import Kind
from grapfuzz.triage.recognize import Suspect
from grapfuzz.triage.symptom import wording

_MOST_WAITING = 400
# Each kind's share of the turns, if it is not 1: about as many bugs as there are of it.
_TURNS = {
    Kind.WRONG_VALUE: 6,
    Kind.ERROR: 4,
    Kind.LOST_EFFECT: 2,
    Kind.SPECIAL_VALUE: 1.5,
    Kind.INVALID_GRAPH: 0.5,
}
_QUICK_ONES_FIRST = 5
# A race or a peak may well be dismissed, so a kind without a finding stays in front for this many suspects.
_TRIES_FOR_A_KIND = 5
# Each of these takes as long as ten others, which a user would rather see first.
_SLOW_TO_TRIAGE = {Kind.OOM: 2.5, Kind.HANG: 2.5, Kind.LEAK: 2.0, Kind.KERNEL_GAP: 1.5}


class _Waiting(NamedTuple):
    suspect: Suspect
    # Its kind, and what its error says.
    look: tuple[Kind, str]
    size: int


class Backlog:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        # How often a kind, and a look with each rewrite, has been triaged already.
        self._kinds: Counter[Kind] = Counter()
        self._marks: Counter[tuple[tuple[Kind, str], str]] = Counter()
        self.dropped = 0
        # The kinds of which there is a finding.
        self.found: set[Kind] = set()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, suspects: Iterable[Suspect]) -> None:
        self._waiting += [
            _Waiting(each, (each.divergence.kind, wording(each.divergence.message)), each.case.size)
            for each in suspects
        ]
        if len(self._waiting) > _MOST_WAITING * 1.25:
            self._waiting.sort(key=self._staleness)
            self.dropped += len(self._waiting) - _MOST_WAITING
            del self._waiting[_MOST_WAITING:]

    def take(self) -> Suspect:
        index = min(range(len(self._waiting)), key=lambda each: self._staleness(self._waiting[each]))
        suspect, look, _ = self._waiting.pop(index)
        self._kinds[suspect.divergence.kind] += 1
        self._marks.update((look, mark) for mark in ("", *suspect.marks))
        return suspect

    def refund(self, suspect: Suspect) -> None:
        """It was a repeat of a bug that got its name meanwhile, which took no time to tell."""
        self._kinds[suspect.divergence.kind] -= 1

    def best(self, count: int) -> list[Suspect]:
        return [suspect for suspect, _, _ in sorted(self._waiting, key=self._staleness)[:count]]

    def _staleness(self, item: _Waiting) -> float:
        suspect, look, size = item
        kind, words = look
        turns = self._kinds[kind]
        is_wanted = kind.serious and kind not in self.found and turns < _TRIES_FOR_A_KIND
        is_due = is_wanted and self._kinds.total() >= _QUICK_ONES_FIRST
        slowness = 0 if is_due else _SLOW_TO_TRIAGE.get(kind, 0)
        if is_wanted:
            return slowness + size / 500 + turns / 4 - 1
        # An error comes with all the rewrites of its case, of which one is always rare. Its words tell more.
        seen = min(self._marks[look, mark] for mark in ("", *(() if words else suspect.marks)))
        return turns * (1 + slowness) / _TURNS.get(kind, 1) + math.sqrt(seen) + size / 25 + slowness
