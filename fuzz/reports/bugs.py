"""The catalogue of known bugs as a Markdown page."""

from collections.abc import Sequence

from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.findings.catalogue import Entry
from grapfuzz.reports.templating import render


def bugs_page(entries: Sequence[Entry]) -> str:
    sections = [
        (optimizer, [each for each in entries if each.cause.optimizer == optimizer.name])
        for optimizer in OPTIMIZERS.values()
    ]
    return render("bugs.md.j2", sections=[each for each in sections if each[1]])
