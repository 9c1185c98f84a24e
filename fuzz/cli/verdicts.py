"""What `check`, `reduce` and `diagnose` do with the findings in a user's program."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich.text import Text

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.wording import where_in_words
from grapfuzz.cli.output import as_json, details, errors, headline, results
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.findings.finding import Finding
from grapfuzz.loading.request import keep
from grapfuzz.reports.wording import upstream_url
from grapfuzz.store.folder import check_place, home_of

_HARMED, _UNREADABLE, _NOT_COMPARED = 1, 2, 3


@dataclass
class Verdicts:
    """Nothing is written until `keep`, so that a full disk cannot cost a user the verdict."""

    out: Path
    lists: Lists
    strict: bool
    _is_unwritable: bool = False

    def __post_init__(self) -> None:
        check_place(self.out)

    def show(self, finding: Finding, home: Path | None = None) -> None:
        """In the user's model first, and then reduced. By default its `home` is among the findings."""
        met = self.lists.as_met(finding)
        results.print(Text("\n") + headline(met))
        if url := upstream_url(met):
            results.print(f"      Reported upstream: {url}")
        if self.lists.accepts(finding):
            results.print(
                "      Your --known list accepts this bug, but the program's behaviour is still wrong."
            )
        for line in where_in_words(finding.where):
            results.print(f"      {line}")
        results.print("      On the smallest graph that shows it:")
        for detail in details(met, home or home_of(met, self.out)).split()[1:]:
            results.print(Text("  ") + detail)

    def as_json(self, finding: Finding) -> dict[str, Any]:
        met = self.lists.as_met(finding)
        more = {
            "accepted": self.lists.accepts(finding),
            "upstream": met.upstream,
            "workaround": met.workaround,
        }
        return as_json(met, self.out) | more

    def keep(self, findings: Iterable[Finding]) -> None:
        self.write(lambda: keep(self.out, findings, self.lists.labels))

    def write(self, files: Callable[[], None]) -> None:
        try:
            files()
        except (BadInput, Fault) as error:
            if not self._is_unwritable:
                errors.print(f"grapfuzz: {error}")
            self._is_unwritable = True

    def conclude(
        self,
        findings: Sequence[Finding],
        *,
        is_complete: bool,
        is_harmed: bool = False,
        is_readable: bool = True,
    ) -> NoReturn:
        """Harm comes first, so that exit status 1 is never hidden behind another."""
        if is_harmed or any(self.lists.fails(each, strict=self.strict) for each in findings):
            raise typer.Exit(_HARMED)
        if not is_readable:
            raise typer.Exit(_UNREADABLE)
        raise typer.Exit(0 if is_complete and not self._is_unwritable else _NOT_COMPARED)
