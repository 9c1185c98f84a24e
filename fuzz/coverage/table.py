"""A folder's coverage, in the form that reports show."""

from collections import defaultdict

from grapfuzz.generators import hazards
from grapfuzz.reports.figures import CoverageTable
from grapfuzz.store.records import Progress


def coverage_table(progress: Progress) -> CoverageTable | None:
    tried: dict[str, set[str]] = defaultdict(set)
    for rewrite, hazard in progress.pairs:
        tried[rewrite].update([hazard] if hazard else [])
    if not tried and not progress.passes:
        return None
    return CoverageTable(
        progress.passes, {name: frozenset(tried[name]) for name in sorted(tried)}, tuple(hazards.NAMES)
    )
