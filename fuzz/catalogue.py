"""What ships with grapfuzz: the known bugs with their reduced cases, and a corpus to start from."""

import lzma
from dataclasses import dataclass

from grapfuzz.cause import Cause
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.file import loads, read_case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.validate import missing_from
from grapfuzz.finding import Finding
from grapfuzz.known import SHIPPED, KnownBug, id_of, shipped_bugs
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import is_seen_at_work, switch_of
from grapfuzz.triage.confirm import confirmed
from grapfuzz.triage.harm import Harm
from grapfuzz.triage.naming import Named
from grapfuzz.triage.rates import may_race
from grapfuzz.triage.symptom import Symptom

CASES = SHIPPED.with_name("cases")
# One case a line.
STARTING_CORPUS = SHIPPED.with_name("start.jsonl.xz")
# Some are races.
_TRIES = 8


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
    """Worst first: by kind, and within a kind those that ordinary code can meet."""
    entries = (Entry(Cause.parse(bug.signature), bug.kind, bug) for bug in shipped_bugs() if bug.kind)
    return sorted(entries, key=lambda each: (each.kind.rank, not each.bug.ordinary, each.cause))


def reproduce(lab: Lab, entry: Entry) -> Finding | None:
    """The finding that the entry's case gives on this TensorFlow, if it gives one."""
    runs = Runs(lab, entry.case())
    if missing_from(lab.target, runs.case):
        return None
    harm = Harm.of(entry.kind, _TRIES if may_race(runs.case, entry.kind) else 1)
    seen = harm.seen_in(runs)
    if not isinstance(seen, Divergence):
        return None
    named = Named(runs, Symptom.of(seen), entry.cause, (entry.cause.guilty,))
    switch = switch_of(entry.cause, runs)
    # With its switch off another rewrite may step in, and do the same harm.
    if named.symptom.shown_by(runs.without([switch])) and not is_seen_at_work(runs, switch):
        return None
    finding = confirmed(named, is_shipped=True)
    return finding if isinstance(finding, Finding) else None


def starting_corpus(skip: int = 0) -> tuple[Case, ...]:
    return tuple(map(loads, lzma.decompress(STARTING_CORPUS.read_bytes()).splitlines()[skip:]))
