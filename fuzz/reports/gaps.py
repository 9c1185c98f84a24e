"""A folder's coverage, with what is least covered first."""

from dataclasses import dataclass

from grapfuzz.corpus.optimizers import GRAPPLER
from grapfuzz.corpus.words import abridged
from grapfuzz.reports.figures import CoverageTable

_MOST_NAMED = 8


@dataclass(frozen=True)
class Gap:
    name: str
    covered: int
    total: int
    remark: str = ""


def passes(table: CoverageTable) -> list[Gap]:
    optional = {name for name, each in GRAPPLER.passes.items() if not each.default}
    gaps = (
        Gap(name, covered, total, "off by default" * (name in optional))
        for name, (covered, total) in table.passes.items()
        if total
    )
    return sorted(gaps, key=lambda each: (each.covered / each.total, -each.total, each.name))


def rewrites(table: CoverageTable) -> list[Gap]:
    gaps = []
    for name, tried in table.pairs.items() if table.hazards else ():
        met = [each for each in table.hazards if each in tried]
        unmet = [each for each in table.hazards if each not in tried]
        word, shorter = ("tested only with", met) if len(met) < len(unmet) else ("not yet tested with", unmet)
        remark = f"{word}: {abridged(shorter, _MOST_NAMED)}" if shorter else ""
        gaps.append(Gap(name, len(met), len(table.hazards), remark))
    return sorted(gaps, key=lambda each: (each.covered, each.name))
