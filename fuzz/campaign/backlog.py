"""The suspects that wait for triage. There are more than there is time for, so the most unusual go first."""

import math
from collections import Counter
from collections.abc import Iterable

from grapfuzz.corpus.kinds import Kind
from grapfuzz.triage.recognize import Suspect
from grapfuzz.triage.symptom import Symptom

_MOST_WAITING = 400
_MINOR_PENALTY = 1.5
_QUICK_ONES_FIRST = 5
# A race or a peak may well be dismissed, so a kind without a finding stays in front for this many suspects.
_TRIES_FOR_A_KIND = 5
# Each of these takes as long as ten others, which a user would rather see first.
_SLOW_TO_TRIAGE = {Kind.OOM: 2.5, Kind.HANG: 2.5, Kind.LEAK: 2.0, Kind.KERNEL_GAP: 1.5}


class Backlog:
    def __init__(self) -> None:
        self._waiting: list[tuple[Suspect, Symptom, int]] = []
        # How often a symptom, alone and with each rewrite, has been triaged already.
        self._symptoms: Counter[Symptom] = Counter()
        self._kinds: Counter[Kind] = Counter()
        self._marks: Counter[tuple[Symptom, str]] = Counter()
        self.dropped = 0
        # The kinds of which there is a finding.
        self.found: set[Kind] = set()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, suspects: Iterable[Suspect]) -> None:
        self._waiting += [
            (each, Symptom.of(each.divergence), sum(1 for _ in each.case.walk())) for each in suspects
        ]
        if len(self._waiting) > _MOST_WAITING * 1.25:
            self._waiting.sort(key=self._staleness)
            self.dropped += len(self._waiting) - _MOST_WAITING
            del self._waiting[_MOST_WAITING:]

    def take(self) -> Suspect:
        index = min(range(len(self._waiting)), key=lambda each: self._staleness(self._waiting[each]))
        suspect, symptom, _ = self._waiting.pop(index)
        self._symptoms[symptom] += 1
        self._kinds[symptom.kind] += 1
        self._marks.update((symptom, mark) for mark in suspect.marks)
        return suspect

    def best(self, count: int) -> list[Suspect]:
        return [suspect for suspect, _, _ in sorted(self._waiting, key=self._staleness)[:count]]

    def _staleness(self, item: tuple[Suspect, Symptom, int]) -> float:
        suspect, symptom, size = item
        tried = self._symptoms[symptom]
        rarest_rewrite = min((self._marks[symptom, mark] for mark in suspect.marks), default=tried)
        is_wanted = symptom.kind not in self.found and self._kinds[symptom.kind] < _TRIES_FOR_A_KIND
        is_due = (is_wanted or not tried) and self._kinds.total() >= _QUICK_ONES_FIRST
        slowness = 0 if is_due else _SLOW_TO_TRIAGE.get(symptom.kind, 0)
        if symptom.kind.serious and is_wanted:
            return slowness + size / 500 + self._kinds[symptom.kind] / 4
        familiarity = rarest_rewrite + math.sqrt(tried) / 2 + (tried > 0) + min(self._kinds[symptom.kind], 2)
        # A large case is slow to reduce, and has a rare rewrite by its size alone.
        cost = size / 50 + slowness
        return familiarity + cost + _MINOR_PENALTY * (not symptom.kind.serious)
