"""The `atheris` engine: libFuzzer picks the parents, and the generators breed cases from them."""

import hashlib
import random
import zlib
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

import msgspec

from grapfuzz.corpus.case import Case
from grapfuzz.engines.libfuzzer import LibFuzzer, Proposal

# Most bugs are a missing check, to which no coverage leads, so blind generation keeps a large share.
FRESH_SHARE = 0.4
# After this many proposals that give no new case, a fresh one is cheaper than asking on.
_MOST_PROPOSALS = 4
_MOST_BYTES = 128 << 20
_ENCODER = msgspec.msgpack.Encoder(order="deterministic")
_DECODER = msgspec.msgpack.Decoder(Case)


@dataclass
class _Entry:
    packed: bytes
    # A moving average, over its children, of whether they were of use.
    promise: float

    def case(self) -> Case:
        return _DECODER.decode(zlib.decompress(self.packed))

    def note_child(self, *, wasted: bool) -> None:
        self.promise += ((0.0 if wasted else 1.0) - self.promise) / 3


@dataclass(frozen=True)
class _Trial:
    key: int
    case: Case
    parents: tuple[_Entry, ...] = ()


class GuidedEngine:
    """`breed` makes a case from one parent or from two. The corpus takes at most `most_bytes`."""

    def __init__(
        self,
        fresh: Callable[[int], Case],
        breed: Callable[..., Case],
        rng: random.Random,
        most_bytes: int = _MOST_BYTES,
    ) -> None:
        self._fresh, self._breed, self._rng = fresh, breed, rng
        self.libfuzzer = LibFuzzer(rng.getrandbits(31))
        # The cases behind the keys in libFuzzer's corpus, oldest first.
        self._entries: dict[int, _Entry] = {}
        self._free_bytes = most_bytes
        self._covered: set[int] = set()
        self._digests: set[bytes] = set()
        self._adopted: deque[tuple[Case, Collection[int]]] = deque()
        self._running: _Trial | None = None

    def next_case(self, index: int) -> Case:
        self.feedback((), wasted=False)  # The last case may have got none.
        while self._adopted:
            case, features = self._adopted.popleft()
            self._conclude(_Trial(self.libfuzzer.propose().key, case), features, wasted=False)
        wants_child = self._entries and self._rng.random() >= FRESH_SHARE
        self._running = (self._child() if wants_child else None) or self._newcomer(index)
        return self._running.case

    def feedback(self, features: Collection[int], *, wasted: bool) -> None:
        if self._running is not None:
            self._conclude(self._running, features, wasted=wasted)
            self._running = None

    def adopt(self, case: Case, features: Collection[int]) -> None:
        self._claim(case)
        # libFuzzer takes an entry only as the answer to a proposal, and one may be open now.
        if not self._covered.issuperset(features):
            self._adopted.append((case, features))

    def cpu_seconds(self) -> float:
        return self.libfuzzer.cpu_seconds()

    def close(self) -> None:
        self.libfuzzer.close()

    def _newcomer(self, index: int) -> _Trial:
        while not self._claim(case := self._fresh(index)):
            index = self._rng.getrandbits(48)
        return _Trial(self.libfuzzer.propose().key, case)

    def _child(self) -> _Trial | None:
        for _ in range(_MOST_PROPOSALS):
            proposal = self.libfuzzer.propose()
            if parents := self._accepted_parents(proposal):
                case = self._breed(*(parent.case() for parent in parents))
                if self._claim(case):
                    return _Trial(proposal.key, case, parents)
            self.libfuzzer.report(())  # Which also lowers the parent's energy there.
        return None

    def _accepted_parents(self, proposal: Proposal) -> tuple[_Entry, ...]:
        keys = dict.fromkeys((proposal.parent, proposal.mate))
        entries = (self._entries[key] for key in keys if key in self._entries)
        # The floor lets a parent recover from a run of bad luck.
        return tuple(entry for entry in entries if self._rng.random() < max(entry.promise**2, 0.02))

    def _claim(self, case: Case) -> bool:
        """Whether the case is new. From now on it is not."""
        digest = hashlib.sha1(_ENCODER.encode(case), usedforsecurity=False).digest()[:8]
        is_new = digest not in self._digests
        self._digests.add(digest)
        return is_new

    def _conclude(self, trial: _Trial, features: Collection[int], *, wasted: bool) -> None:
        # Once each: libFuzzer would take another count of hits for another feature.
        reached = set(features)
        self.libfuzzer.report(reached)
        for parent in trial.parents:
            parent.note_child(wasted=wasted)
        if not reached <= self._covered:  # The test by which libFuzzer has just kept the key.
            self._covered |= reached
            # The children of a wasted case mostly inherit its flaw.
            self._keep(
                trial.key, _Entry(zlib.compress(_ENCODER.encode(trial.case), 1), 0.3 if wasted else 1.0)
            )

    def _keep(self, key: int, entry: _Entry) -> None:
        self._entries[key] = entry
        self._free_bytes -= len(entry.packed)
        while self._free_bytes < 0:
            self._free_bytes += len(self._entries.pop(next(iter(self._entries))).packed)
