"""The known bugs that ship with grapfuzz, with their reduced cases."""

import functools
from dataclasses import dataclass

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import op_stem
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding, Presence
from grapfuzz.findings.known import Family, KnownBug, shipped_bugs, shipped_families, shipped_nightly

NIGHTLY = "nightly"
INCIDENTAL = ("Placeholder", "Const", "Identity", "EnsureShape", "NoOp", "VarHandleOp", "IteratorV2")


@dataclass(frozen=True)
class Entry:
    """One check that one rewrite lacks."""

    cause: Cause
    kind: Kind
    bug: KnownBug

    @property
    def id(self) -> str:
        return self.cause.id

    @property
    def family(self) -> Family | None:
        return shipped_families()[self.bug.family] if self.bug.family else None

    @property
    def is_a_bug(self) -> bool:
        """As a maintainer would see it."""
        return not (self.bug.intended or self.bug.artefact)

    @property
    def releases(self) -> dict[str, Presence]:
        """As a finding has them."""
        measured = self.bug.measured
        return {shipped_nightly() if name == NIGHTLY else name: each for name, each in measured.items()}

    def case(self) -> Case:
        return self.bug.case()

    def ops(self) -> set[str]:
        """Those of its case that compute something."""
        return {op_stem(node.op) for node in self.case().walk() if node.op not in INCIDENTAL}


@functools.cache
def catalogue() -> tuple[Entry, ...]:
    """By optimizer, then worst first: by kind, and within a kind those that ordinary code can meet."""
    entries = (Entry(Cause.parse(bug.name), bug.kind, bug) for bug in shipped_bugs() if bug.kind)
    return tuple(
        sorted(
            entries,
            key=lambda each: (each.cause.optimizer, each.kind.rank, not each.bug.ordinary, each.cause),
        )
    )


@functools.cache
def entry_of(signature: str) -> Entry | None:
    return next((each for each in catalogue() if each.bug.name == signature), None)


def own_entry(finding: Finding) -> Entry | None:
    """The entry whose very case it has. Another case of that name may meet another missing check."""
    entry = entry_of(finding.signature)
    return entry if entry and entry.case().graph == finding.case.graph else None


def relatives(entry: Entry) -> list[Entry]:
    """The others of its family."""
    return [each for each in catalogue() if entry.family and each.family == entry.family and each != entry]


def has_siblings(cause: Cause) -> bool:
    """Whether the catalogue has another bug of the same rewrite."""
    return any(each.cause != cause and each.cause.under(()) == cause.under(()) for each in catalogue())


def entries_with(op: str) -> list[Entry]:
    """Those whose case holds the op, in any letter case and version."""
    stem = op_stem(op.strip().upper())
    return [each for each in catalogue() if stem in map(str.upper, each.ops())]


def entry_named(part: str) -> Entry:
    """By its id, or by any part that only it has."""
    entries, part = catalogue(), part.strip()
    if exact := [each for each in entries if part.lower() in (each.id, *each.bug.cases)]:
        return exact[0]
    for fits in (
        lambda entry: part.lower() in entry.id,
        lambda entry: any(part.lower() in each for each in entry.bug.cases),
    ):
        matches = list(filter(fits, entries))
        if len(matches) > 1:
            raise BadInput(
                f"{len(matches)} ids contain {part!r}, such as {matches[0].id} and {matches[1].id}"
            )
        if matches:
            return matches[0]
    rewrites = (name for each in OPTIMIZERS.values() for name in each.pass_of)
    hint = near_miss(part, [*rewrites, *(each.id for each in entries)]) or "`grapfuzz bugs` lists them"
    raise BadInput(
        f"no known bug's id contains {part!r}, and none involves a rewrite or op of that name: {hint}"
    )
