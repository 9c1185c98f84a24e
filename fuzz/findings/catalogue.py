"""What ships with grapfuzz: the known bugs with their reduced cases, and a corpus to start from."""

import lzma
from dataclasses import dataclass

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import loads, read_case
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.known import SHIPPED, KnownBug, id_of, shipped_bugs

CASES = SHIPPED.with_name("cases")
# One case a line.
STARTING_CORPUS = SHIPPED.with_name("start.jsonl.xz")


@dataclass(frozen=True)
class Entry:
    cause: Cause
    kind: Kind
    bug: KnownBug

    @property
    def id(self) -> str:
        return self.cause.id

    @property
    def old_ids(self) -> list[str]:
        return list(map(id_of, self.bug.also))

    def case(self) -> Case:
        return read_case(CASES / f"{self.bug.cases[0]}.json")


def catalogue() -> list[Entry]:
    """By optimizer, then worst first: by kind, and within a kind those that ordinary code can meet."""
    entries = (Entry(Cause.parse(bug.signature), bug.kind, bug) for bug in shipped_bugs() if bug.kind)
    return sorted(
        entries, key=lambda each: (each.cause.optimizer, each.kind.rank, not each.bug.ordinary, each.cause)
    )


def starting_corpus() -> tuple[Case, ...]:
    return tuple(map(loads, lzma.decompress(STARTING_CORPUS.read_bytes()).splitlines()))


def entry_named(part: str) -> Entry:
    """By its id, or by any part that only it has."""
    entries, part = catalogue(), part.strip()
    # An id of release 6c7e054 may stand for several causes. The one with its case goes first.
    exact = [each for each in entries if part.lower() in (each.id, *each.bug.cases)]
    if exact := exact or [each for each in entries if part.lower() in each.old_ids]:
        return exact[0]
    for fits in (
        lambda entry: part.lower() in entry.id,
        lambda entry: any(part.lower() in each for each in entry.bug.cases),
        lambda entry: any(part.lower() in each for each in entry.old_ids),
    ):
        matches = list(filter(fits, entries))
        if len(matches) > 1:
            raise BadInput(f"{len(matches)} ids hold {part!r}, such as {matches[0].id} and {matches[1].id}")
        if matches:
            return matches[0]
    rewrites = (name for each in OPTIMIZERS.values() for name in each.pass_of)
    hint = near_miss(part, [*rewrites, *(each.id for each in entries)]) or "`grapfuzz bugs` lists them"
    raise BadInput(f"no entry's id holds {part!r}, and no rewrite has that name: {hint}")
