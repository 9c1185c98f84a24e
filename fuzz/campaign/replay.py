"""Prune a corpus by running it again.

The cases run twice, the richest first and then the survivors in reverse, and a greedy set cover follows. The
result covers what the corpus covers on replay. It is small, but not a proven minimum, and it can lose a block
that only a race reaches.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.corpus.errors import Fault
from grapfuzz.corpus.words import counted
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.engines.packing import packed, unpacked
from grapfuzz.store import pruning
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Card, Entry


def prune_by_replay(folder: Folder, target: str | None, progress: Callable[[str], None]) -> None:
    stored = [each for each in folder.cards() if not each.is_users]
    for name in sorted({each.optimizer for each in stored}):
        cards = [each for each in stored if each.optimizer == name]
        _prune(folder, cards, Setup(0, "random", target=target, optimizer=name), progress)


def _prune(folder: Folder, stored: list[Card], setup: Setup, progress: Callable[[str], None]) -> None:
    """A breakpoint fires once, so a replay shows only what each case adds to those before it.

    A second replay, backwards, drops the early cases that the later ones have made needless.
    """
    progress(f"Replaying {counted(len(stored), 'case')}...")
    richest_first = sorted(stored, key=lambda each: (-len(each.pairs), each.size))
    forwards = list(map(packed, _adding_coverage(folder.entries(each.name for each in richest_first), setup)))
    progress(f"Replaying the remaining {counted(len(forwards), 'case')} in reverse order...")
    records, cards, shared = dict[str, bytes](), list[Card](), dict[Pair, Pair]()
    for entry in _adding_coverage((unpacked(each, Entry) for each in reversed(forwards)), setup):
        records[entry.name] = packed(entry)
        cards.append(Card.of(entry, entry.name, shared))
    kept = pruning.cover(cards[::-1])
    for card in kept:
        folder.add_to_corpus(unpacked(records[card.name], Entry))
    if kept:
        version, build = kept[0].version, kept[0].build
        replaced = (
            each for each in stored if each.build == build or pruning.is_outdated(each, version, build)
        )
        pruning.keep_only(folder, kept, among=replaced)


def _adding_coverage(entries: Iterable[Entry], setup: Setup) -> Iterator[Entry]:
    with contextlib.closing(Job(setup, 0)) as job:
        for entry in entries:
            harvest = job.fuzz(Batch(0, 1, math.inf, {}, (entry.case,)))
            if harvest.faults:
                raise Fault(f"{entry.name} cannot be replayed, so nothing is pruned:\n{harvest.faults[0]}")
            yield from harvest.entries
