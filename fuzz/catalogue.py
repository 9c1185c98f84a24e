"""What ships with grapfuzz: the known bugs with their reduced cases, and a corpus to start from."""

import lzma
from dataclasses import dataclass

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.file import loads, read_case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.finding import Finding
from grapfuzz.known import SHIPPED, KnownBug, read_known
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.naming import slug
from grapfuzz.triage.pipeline import triage

CASES = SHIPPED.with_name("cases")
# One case a line.
STARTING_CORPUS = SHIPPED.with_name("start.jsonl.xz")
# Some are races.
_TRIES = 8


@dataclass(frozen=True)
class Entry:
    # That of its finding, and the name of its case's file.
    id: str
    kind: Kind
    guilty: str
    bug: KnownBug

    def case(self) -> Case:
        return read_case(CASES / f"{self.id}.json")


def catalogue() -> list[Entry]:
    """Worst first: by kind, and within a kind those that ordinary code can meet."""
    entries = []
    for bug in read_known(SHIPPED):
        kind, guilty, *_ = bug.signature.split(" | ")
        entries.append(Entry(slug(bug.signature), Kind(kind), guilty, bug))
    return sorted(entries, key=lambda each: (each.kind.rank, not each.bug.ordinary, each.guilty, each.id))


def reproduce(lab: Lab, entry: Entry) -> Finding | None:
    """The finding that the entry's case gives on this TensorFlow, if it gives one."""
    case = entry.case()
    for _ in range(_TRIES):
        for divergence in judge(Runs(lab, case), only=entry.kind).divergences:
            # It is reduced already.
            if isinstance(outcome := triage(lab, case, divergence, seconds=0), Finding):
                return outcome
    return None


def starting_corpus(skip: int = 0) -> tuple[Case, ...]:
    return tuple(map(loads, lzma.decompress(STARTING_CORPUS.read_bytes()).splitlines()[skip:]))
