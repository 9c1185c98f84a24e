"""A campaign as it runs, and its summary."""

import contextlib
import textwrap
from collections.abc import Iterator

from rich.live import Live
from rich.text import Text

from grapfuzz.campaign.tally import Tally
from grapfuzz.cli.output import details, errors, headline, results
from grapfuzz.corpus.words import counted
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.account import Compared, Run
from grapfuzz.reports.wording import status
from grapfuzz.store.folder import Folder

_SECONDS_BETWEEN_LINES = 15.0
_MOST_SCRIPT_LINES = 25


class Display:
    """One live line on a terminal, and a plain line now and then in a log."""

    def __init__(self, folder: Folder, live: Live | None) -> None:
        self._folder, self._live = folder, live
        self._next_line = _SECONDS_BETWEEN_LINES
        # One shows what a finding is. More would bury the list.
        self._has_shown_a_script = False

    def note(self, text: str) -> None:
        errors.print(text)

    def found(self, finding: Finding) -> None:
        errors.print(details(finding, self._folder.path_of(finding)))
        is_short = finding.script.count("\n") <= _MOST_SCRIPT_LINES
        if finding.kind.serious and finding.printed and is_short and not self._has_shown_a_script:
            self._has_shown_a_script = True
            errors.print(textwrap.indent(f"\n{finding.script}\nIt prints:\n\n{finding.printed}\n", " " * 8))

    def progress(self, tally: Tally, findings: list[Finding]) -> None:
        if self._live:
            self._live.update(Text(_figures(tally, findings), "bold"))
        elif tally.seconds > self._next_line:
            self._next_line = tally.seconds + _SECONDS_BETWEEN_LINES
            errors.print(_figures(tally, findings))


@contextlib.contextmanager
def display(folder: Folder) -> Iterator[Display]:
    if not errors.is_terminal:
        yield Display(folder, None)
        return
    with Live(Text("Starting TensorFlow...", "bold"), console=errors, transient=True) as live:
        yield Display(folder, live)


def summarize(tally: Tally, run: Run, findings: list[Finding], folder: Folder) -> None:
    like = [each for each in findings if status(each) != "unlike"]
    groups = {
        "Serious findings": [each for each in like if each.kind.serious],
        "Minor findings": [each for each in like if not each.kind.serious],
        "Findings named like a known bug but triggered differently": [
            each for each in findings if status(each) == "unlike"
        ],
    }
    for title, group in groups.items():
        if group:
            results.print(f"\n{title}, and how often this run saw each", style="bold")
            for finding in group:
                results.print(Text(f"{finding.count:>6}x ", "dim") + headline(finding))
    if tally.comparison:
        _summarize_comparison(tally.comparison.record(), tally.comparison.fixes)
    results.print(f"\nThis run: {_figures(tally, findings)}", style="bold")
    if run.short_cut.used:
        results.print(str(run.short_cut))
    asides = (
        (
            tally.untriaged,
            "divergence",
            "left untriaged when time ran out; the next run continues the triage",
        ),
        (
            tally.inconclusive.total(),
            "difference",
            f"could not be judged: see {folder.path / 'inconclusive'}",
        ),
        *((count, "", f"  of them: {reason}") for reason, count in tally.inconclusive.most_common()),
        (
            tally.kernel_bugs,
            "case",
            f"went wrong even with the optimizer off: see {folder.path / 'kernel-bugs'}",
        ),
        (
            tally.faults.total(),
            "fault",
            f"in grapfuzz itself or the machine: see {folder.path / 'faults.txt'}",
        ),
    )
    for count, noun, what in asides:
        if count:
            number, subject = counted(count, noun).split(" ")
            results.print(f"{number:>7} {subject} {what}" if noun else f"{number:>7} {what}")
    results.print(str(folder.totals()))
    if findings or (tally.comparison and tally.comparison.fixes):
        results.print(f"Scripts and issue drafts: {folder.path / 'findings'}")
        results.print(f"Report: {folder.path / 'report.html'}")


def _summarize_comparison(compared: Compared, fixes: list[Finding]) -> None:
    results.print(f"\nFixed: {len(fixes) or 'nothing'}", style="bold")
    for finding in fixes:
        results.print(f"  {finding.kind:<13} {finding.title}")
    results.print(f"\nGraphs that changed: {compared.changed:,}", style="bold")
    for group in compared.groups:
        results.print(
            f"{group.count:>6}x changed, with correct results: {group.rewrite}. "
            f"The smallest example has {counted(group.nodes, 'node')}:"
        )
        results.print(Text(textwrap.indent(group.example, " " * 10), "dim"))
    results.print(f"\nBase:   TensorFlow {compared.base}")
    results.print(f"Target: TensorFlow {compared.target}")
    for gap in compared.gaps:
        results.print(gap, style="yellow")


def _figures(tally: Tally, findings: list[Finding]) -> str:
    minutes, seconds = divmod(int(tally.seconds), 60)
    new = sum(each.fails(strict=True) for each in findings)
    parts = (
        f"{minutes}:{seconds:02}",
        counted(tally.cases, "case"),
        f"{tally.cases / max(tally.seconds, 1):.0f}/s",
        f"{tally.valid / max(tally.cases, 1):.1%} valid",
        counted(tally.new_blocks, "new block") if tally.blocks else "",
        f"{counted(tally.comparison.changed, 'graph')} changed" if tally.comparison else "",
        f"findings: {len(findings)} ({new} new)",
    )
    return "  ".join(filter(None, parts))
