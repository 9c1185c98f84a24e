"""The guided engine: mostly aimed cases, some blind ones, and some children of those that reached far."""

import hashlib
import random
from array import array
from collections import Counter, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from grapfuzz.corpus.case import Case
from grapfuzz.engines.packing import packed, unpacked
from grapfuzz.engines.reach import Reach
from grapfuzz.engines.scheduling import Proposal, Scheduler

# Of the new cases. What no pattern aims at, such as a gradient or a long chain of odd ops, is left to these.
_BLIND_SHARE = 0.15
# After this many proposals that give no new case, a fresh one is cheaper than asking on.
_MOST_PROPOSALS = 4
_MOST_BYTES = 128 << 20


class Aiming(Protocol):
    def aim(self) -> Case: ...

    def learn(self, reach: Reach, *, wasted: bool) -> None: ...


@dataclass
class _Entry:
    # The case and its sites.
    packed: bytes
    # A moving average, over its children, of whether they were of use.
    promise: float = 1.0

    def read(self) -> tuple[Case, dict[str, str]]:
        return unpacked(self.packed, tuple[Case, dict[str, str]])

    def note_child(self, *, wasted: bool) -> None:
        self.promise += ((0.0 if wasted else 1.0) - self.promise) / 3


@dataclass(frozen=True)
class _Trial:
    key: int
    case: Case
    parents: tuple[_Entry, ...] = ()


class GuidedEngine:
    """`breed` makes a case from one parent or from two, and `scheduler` takes a seed.

    A new case is new in all its nodes, and a child in few, so the `bred_share` had better be small.
    """

    def __init__(
        self,
        blind: Callable[[int], Case],
        aimer: Aiming,
        breed: Callable[..., Case],
        rng: random.Random,
        scheduler: Callable[[int], Scheduler],
        bred_share: float,
        most_bytes: int = _MOST_BYTES,
    ) -> None:
        self._blind, self._aimer, self._breed, self._rng = blind, aimer, breed, rng
        self._bred_share = bred_share
        self.scheduler = scheduler(rng.getrandbits(31))
        # The cases behind the keys in the scheduler's corpus, oldest first.
        self._entries: dict[int, _Entry] = {}
        self._free_bytes = most_bytes
        self._covered: set[int] = set()
        # How often each rewrite has fired, or been bred from.
        self._tried: Counter[str] = Counter()
        self._digests: set[bytes] = set()
        # Each with its features. A replay adopts the whole corpus before it asks for a case.
        self._adopted: deque[tuple[_Entry, Collection[int]]] = deque()
        self._running: _Trial | None = None

    def next_case(self, index: int) -> Case:
        self.feedback(Reach(), wasted=False)  # The last case may have got none.
        while self._adopted:
            entry, features = self._adopted.popleft()
            key = self.scheduler.propose().key
            if self._report(features):
                self._keep(key, entry)
        wants_child = self._entries and self._rng.random() < self._bred_share
        self._running = (self._child() if wants_child else None) or self._newcomer(index)
        return self._running.case

    def feedback(self, reach: Reach, *, wasted: bool) -> None:
        if self._running is not None:
            self._aimer.learn(reach, wasted=wasted)
            self._conclude(self._running, reach, wasted=wasted)
            self._running = None

    def adopt(self, case: Case, reach: Reach) -> None:
        self._claim(case)
        # A scheduler takes an entry only as the answer to a proposal, and one may be open now.
        if not self._covered.issuperset(reach.features):
            self._adopted.append((_Entry(packed((case, reach.sites))), array("I", reach.features)))
            self._tried.update(set(reach.sites.values()))

    def cpu_seconds(self) -> float:
        return self.scheduler.cpu_seconds()

    def close(self) -> None:
        self.scheduler.close()

    def _newcomer(self, index: int) -> _Trial:
        case = self._blind(index) if self._rng.random() < _BLIND_SHARE else self._aimer.aim()
        while not self._claim(case):
            case = self._aimer.aim()
        return _Trial(self.scheduler.propose().key, case)

    def _child(self) -> _Trial | None:
        for _ in range(_MOST_PROPOSALS):
            proposal = self.scheduler.propose()
            if parents := self._accepted_parents(proposal):
                case = self._bred(*parents)
                if self._claim(case):
                    return _Trial(proposal.key, case, parents)
            self.scheduler.report(())  # Which also lowers the parent's energy in libFuzzer.
        return None

    def _accepted_parents(self, proposal: Proposal) -> tuple[_Entry, ...]:
        keys = dict.fromkeys((proposal.parent, proposal.mate))
        entries = (self._entries[key] for key in keys if key in self._entries)
        # The floor lets a parent recover from a run of bad luck.
        return tuple(entry for entry in entries if self._rng.random() < max(entry.promise**2, 0.02))

    def _bred(self, parent: _Entry, mate: _Entry | None = None) -> Case:
        case, sites = parent.read()
        if mate is not None:
            return self._breed(case, mate.read()[0])
        if not sites:
            return self._breed(case)
        # The rarest rewrite has the most hazards still to meet.
        rarest = min(sites, key=lambda name: self._tried[sites[name]])
        self._tried[sites[rarest]] += 1
        return self._breed(case, rewritten=rarest)

    def _claim(self, case: Case) -> bool:
        """Whether the case is new. From now on it is not."""
        digest = hashlib.sha1(packed(case), usedforsecurity=False).digest()[:8]
        is_new = digest not in self._digests
        self._digests.add(digest)
        return is_new

    def _conclude(self, trial: _Trial, reach: Reach, *, wasted: bool) -> None:
        self._tried.update(set(reach.sites.values()))
        for parent in trial.parents:
            parent.note_child(wasted=wasted)
        if self._report(reach.features):
            # The children of a wasted case mostly inherit its flaw.
            self._keep(trial.key, _Entry(packed((trial.case, reach.sites)), 0.3 if wasted else 1.0))

    def _report(self, features: Collection[int]) -> bool:
        """Answer the open proposal. Gives whether the scheduler has kept its key."""
        # Once each: libFuzzer would take another count of hits for another feature.
        reached = set(features)
        self.scheduler.report(reached)
        is_new = not reached <= self._covered
        self._covered |= reached
        return is_new

    def _keep(self, key: int, entry: _Entry) -> None:
        self._entries[key] = entry
        self._free_bytes -= len(entry.packed)
        while self._free_bytes < 0:
            self._free_bytes += len(self._entries.pop(next(iter(self._entries))).packed)
