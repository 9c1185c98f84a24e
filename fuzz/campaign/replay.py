"""Prune a corpus by running it again."""

import contextlib
import math
from collections.abc import Callable

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.corpus.errors import Fault
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.store import pruning
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry


def prune_by_replay(folder: Folder, target: str | None, progress: Callable[[str], None]) -> None:
    stored = [each for each in folder.corpus() if not each.is_users]
    for name in sorted({optimizer_of(each.case).name for each in stored}):
        entries = [each for each in stored if optimizer_of(each.case).name == name]
        _prune(folder, entries, Setup(0, "random", target=target, optimizer=name), progress)


def _prune(folder: Folder, stored: list[Entry], setup: Setup, progress: Callable[[str], None]) -> None:
    """A breakpoint fires once, so a replay shows only what each case adds to those before it.

    A second replay, backwards, drops the early cases that the later ones have made needless.
    """
    kept = sorted(stored, key=lambda each: (-len(each.pairs), each.case.size))
    for _ in range(2):
        progress(f"Replaying {len(kept):,} cases...")
        kept = _adding_coverage(kept, setup)[::-1]
    kept = pruning.cover(kept)
    for entry in kept:
        folder.add_to_corpus(entry)
    if kept:
        version, build = kept[0].version, kept[0].build
        replaced = (
            each for each in stored if each.build == build or pruning.is_outdated(each, version, build)
        )
        pruning.keep_only(folder, kept, among=replaced)


def _adding_coverage(entries: list[Entry], setup: Setup) -> list[Entry]:
    kept = []
    with contextlib.closing(Job(setup, 0)) as job:
        for entry in entries:
            harvest = job.fuzz(Batch(0, 1, math.inf, {}, (entry.case,)))
            if harvest.faults:
                raise Fault(f"{entry.name} cannot be replayed, so nothing is pruned:\n{harvest.faults[0]}")
            kept += harvest.entries
    return kept
