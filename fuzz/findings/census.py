"""How many bugs the catalogue holds, as a maintainer would count them: one missing check once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from grapfuzz.findings.catalogue import Entry

LATEST, NIGHTLY = "2.22.0", "nightly"


@dataclass(frozen=True)
class Census:
    entries: int
    # Entries that a maintainer would close as intended. They count in nothing below.
    intended: int
    # Families, and entries that have none. Each figure below is a part of the one before it.
    causes: int
    serious: int
    live: int
    fuzzed: int
    ordinary: int
    # Of the fuzzer's: those that upstream has not mended since the latest release.
    on_nightly: int


def is_live(entry: Entry) -> bool:
    return LATEST in entry.bug.releases or NIGHTLY in entry.bug.releases


def distinct(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The entries of each cause, in the order given."""
    causes = defaultdict[str, list[Entry]](list)
    for each in entries:
        if not each.bug.intended:
            causes[each.bug.family or each.id].append(each)
    return list(causes.values())


def census(entries: list[Entry]) -> Census:
    """A family counts in a figure if one and the same member has all that the figure asks for."""
    serious = [each for each in entries if each.kind.serious]
    live = [each for each in serious if is_live(each)]
    fuzzed = [each for each in live if each.bug.fuzzed]
    ordinary = [each for each in fuzzed if each.bug.ordinary]
    on_nightly = [each for each in fuzzed if NIGHTLY in each.bug.releases]
    counts = (len(distinct(each)) for each in (entries, serious, live, fuzzed, ordinary, on_nightly))
    return Census(len(entries), sum(bool(each.bug.intended) for each in entries), *counts)
