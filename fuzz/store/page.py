"""A folder's report.html, and its coverage in the form that reports show."""

from collections import defaultdict
from pathlib import Path

from grapfuzz.generators import hazards
from grapfuzz.reports.figures import CoverageTable
from grapfuzz.reports.html import page
from grapfuzz.store import files
from grapfuzz.store.folder import Folder
from grapfuzz.store.progress import Progress


def coverage_table(progress: Progress) -> CoverageTable | None:
    tried: dict[str, set[str]] = defaultdict(set)
    for rewrite, hazard in progress.pairs:
        tried[rewrite].update([hazard] if hazard else [])
    if not tried and not progress.passes:
        return None
    return CoverageTable(
        progress.passes, {name: frozenset(tried[name]) for name in sorted(tried)}, tuple(hazards.NAMES)
    )


def write_page(folder: Folder) -> Path:
    progress, path = folder.progress(), folder.path / "report.html"
    findings, coverage = folder.findings(), coverage_table(progress)
    # `check` and `compare` add findings, and take no sample.
    timeline = (*progress.timeline[:-1], progress.sample(len(findings)))
    files.write(path, page(findings, folder.account(), timeline=timeline, coverage=coverage))
    return path
