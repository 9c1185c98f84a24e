"""The catalogue of known bugs as a Markdown page."""

import itertools
from collections.abc import Sequence

from grapfuzz.findings.catalogue import Entry
from grapfuzz.reports.templating import render


def bugs_page(entries: Sequence[Entry]) -> str:
    by_kind = [(kind, list(group)) for kind, group in itertools.groupby(entries, lambda each: each.kind)]
    return render("bugs.md.j2", entries=entries, by_kind=by_kind)
