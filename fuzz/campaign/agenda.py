"""The stored and shipped cases that a campaign is to run, and what follows once one has run."""

from collections.abc import Collection, Iterable

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry


class Agenda:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.waiting: list[Case] = []
        # The digests of the shipped cases that have run, and of those that are still to.
        self.seeds_run, self._seeds = set[str](), set[str]()
        # By digest, entries of earlier builds. Once its case has run here, one is kept anew or not at all.
        self._outdated: dict[str, list[Entry]] = {}

    def add_entry(self, entry: Entry, *, is_outdated: bool) -> None:
        self.waiting.append(entry.case)
        if is_outdated:
            self._outdated.setdefault(digest(entry.case), []).append(entry)

    def add_seeds(self, seeds: Iterable[Case]) -> None:
        """What earlier runs on the folder have run of them is in the folder's own corpus."""
        done = self._folder.progress().seeds_run
        left = {name: case for case in seeds if (name := digest(case)) not in done}
        self._seeds.update(left)
        self.waiting += left.values()

    def put_first(self, cases: Iterable[Case], *, ops: Collection[str]) -> None:
        """Whether or not they have run on this folder. Those that hold one of the ops go before the rest."""
        distinct = {digest(case): case for case in (*cases, *self.waiting)}.values()
        self.waiting = sorted(
            distinct, key=lambda case: bool(ops) and all(n.op not in ops for n in case.walk())
        )

    def take(self, count: int) -> tuple[Case, ...]:
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return tuple(taken)

    def settle(self, taken: tuple[Case, ...], unplayed: tuple[Case, ...]) -> None:
        self.waiting[:0] = unplayed
        played = set(map(digest, taken)).difference(map(digest, unplayed))
        self.seeds_run |= played & self._seeds
        for entry in (each for name in played for each in self._outdated.pop(name, ())):
            self._folder.remove_from_corpus(entry)
