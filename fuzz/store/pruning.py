"""Keeping the corpus small, by what its entries say that they cover."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

from packaging.version import Version

from grapfuzz.coverage.rewrites import Pair
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Card, Entry

Record = TypeVar("Record", bound=Entry | Card)

MOST_ENTRIES = 8000
# So that the next run does not have to prune again at once.
_FILL = 0.8


def cover(entries: Sequence[Record]) -> list[Record]:
    """Entries of one build that cover all that `entries` do, none of them spare; the most useful first.

    The choice is greedy, as the true minimum is NP-hard. Between equals the smaller case wins.
    """
    features: list[tuple[int | Pair, ...]] = [(*each.blocks, *each.pairs) for each in entries]
    heap = [(-len(own), entries[index].size, index) for index, own in enumerate(features)]
    heapq.heapify(heap)
    holders: Counter[int | Pair] = Counter()
    chosen = []
    while heap:
        claimed, size, index = heapq.heappop(heap)
        gain = sum(feature not in holders for feature in features[index])
        if gain and gain == -claimed:
            chosen.append(index)
            holders.update(features[index])
        elif gain:
            heapq.heappush(heap, (-gain, size, index))
    for index in chosen[::-1]:
        if all(holders[feature] > 1 for feature in features[index]):
            chosen.remove(index)
            holders.subtract(features[index])
    return [entries[index] for index in chosen]


def prune(folder: Folder, most: int | None = None) -> None:
    """Keep a cover for each build. With `most`, drop the least useful too, those of other builds first."""
    entries = [each for each in folder.cards() if not each.is_users]
    current = {each.build for each in folder.progress().reached.values()}
    builds = sorted({each.build for each in entries})
    covers = (cover([each for each in entries if each.build == build]) for build in builds)
    # The builds take turns, as each optimizer may have a current one of its own.
    kept = [each for turn in zip_longest(*covers) for each in turn if each]
    kept.sort(key=lambda each: each.build not in current)
    keep_only(folder, kept[:most], among=entries)


def keep_only(folder: Folder, kept: Iterable[Card], *, among: Iterable[Card]) -> None:
    """What another run has added since `among` was read stays."""
    names = {each.name for each in kept}
    for entry in among:
        if entry.name not in names:
            folder.remove_from_corpus(entry)


def level_off(folder: Folder, most: int = MOST_ENTRIES) -> None:
    if folder.corpus_size() > most:
        prune(folder, int(most * _FILL))


def is_outdated(entry: Entry | Card, version: str, build: str) -> bool:
    """Whether a replay on this TensorFlow makes the entry needless. One on an older release does not."""

    def release(text: str) -> tuple[int, ...]:
        return Version(text).release[:2]

    return not entry.is_users and entry.build != build and release(entry.version) <= release(version)
