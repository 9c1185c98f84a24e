"""The stored and shipped cases that a campaign is to run, and what follows once one has run."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest
from grapfuzz.engines.packing import Packed
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Card


class Agenda:
    """A stored case waits as its card, and is read when a job takes it."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.waiting: deque[Card | Case] = deque()
        # By job, the cases of its batch.
        self._taken: dict[int, list[Card | Case]] = {}
        # The digests of the shipped cases that have run, and of those that are still to.
        self.seeds_run, self._seeds = set[str](), set[str]()
        # By digest, entries of earlier builds. Once its case has run here, one is kept anew or not at all.
        self._outdated: dict[str, list[Card]] = {}

    def __len__(self) -> int:
        """The cases that wait or are under way."""
        return len(self.waiting) + sum(map(len, self._taken.values()))

    def add_entry(self, card: Card, *, is_outdated: bool) -> None:
        self.waiting.append(card)
        if is_outdated:
            self._outdated.setdefault(card.digest, []).append(card)

    def add_seeds(self, seeds: Iterable[Case]) -> None:
        """What earlier runs on the folder have run of them is in the folder's own corpus."""
        done = self._folder.progress().seeds_run
        left = {name: case for case in seeds if (name := digest(case)) not in done}
        self._seeds.update(left)
        self.waiting += left.values()

    def put_first(self, cases: Iterable[Card | Case], *, ops: Collection[str]) -> None:
        """Whether or not they have run on this folder. Those that hold one of the ops go before the rest."""
        distinct = {_digest(each): each for each in (*cases, *self.waiting)}.values()
        self.waiting = deque(sorted(distinct, key=lambda each: bool(ops) and _ops(each).isdisjoint(ops)))

    def take(self, job: int, count: int) -> Packed[Case]:
        taken = self._taken[job] = []

        def read() -> Iterator[Case]:
            while self.waiting and len(taken) < count:
                due = self.waiting.popleft()
                if case := self._case_of(due):
                    taken.append(due)
                    yield case

        return Packed(Case, read())

    def settle(self, job: int, unplayed: int) -> None:
        """The job has run what it took, but for so many cases at the end."""
        taken = self._taken.pop(job, [])
        self.waiting.extendleft(taken.pop() for _ in range(unplayed))
        played = set(map(_digest, taken))
        self.seeds_run |= played & self._seeds
        for card in (each for name in played for each in self._outdated.pop(name, ())):
            self._folder.remove_from_corpus(card)

    def put_back(self, job: int) -> None:
        """A lost job's cases go last, as one of them may be what killed it."""
        self.waiting += self._taken.pop(job, [])

    def _case_of(self, due: Card | Case) -> Case | None:
        """None if another run has pruned it meanwhile."""
        if isinstance(due, Case):
            return due
        entry = self._folder.entry(due.name)
        return entry.case if entry else None


def _digest(due: Card | Case) -> str:
    return due.digest if isinstance(due, Card) else digest(due)


def _ops(due: Card | Case) -> set[str]:
    return set(due.ops) if isinstance(due, Card) else {node.op for node in due.walk()}
