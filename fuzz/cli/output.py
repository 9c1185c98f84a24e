"""How commands show findings, to people and to scripts. All that they print goes through here."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import typer
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from grapfuzz.corpus.words import as_text, one_line
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.wording import stack, status
from grapfuzz.store.folder import home_of, private_file

# Where a message's own lines begin: at a blank first line, or at the colon that announces a log.
_LAID_OUT = re.compile(r"\A\n|:\n")


class _TextOnly(Console):
    """File names, node names and messages are the user's, so nothing that is printed is markup or a code.

    A string is one line, and a line end in it is taken for the user's, unless it is `_LAID_OUT`.
    Give several lines as a `Text`.
    """

    def __init__(self, *, stderr: bool) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        start = found.start() if (found := _LAID_OUT.search(text)) else len(text)
        return super().render_str(one_line(text[:start]) + as_text(text[start:]), **options)

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterator[Segment]:
        for each in super().render(renderable, options):
            yield each if each.control else Segment(as_text(each.text), each.style)


class Warnings(logging.Handler):
    """For what the layers below have to say on their way, such as that a file is damaged."""

    def emit(self, record: logging.LogRecord) -> None:
        errors.print(record.getMessage(), style="yellow")


class TextOnlyErrors:
    """Standard error, for what Typer and other libraries print on their own. Their colours stay."""

    def __init__(self) -> None:
        self._stream = sys.stderr

    def write(self, text: str) -> int:
        self._stream.write(text if self._stream.isatty() else "\x1b".join(map(as_text, text.split("\x1b"))))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


results, errors = _TextOnly(stderr=False), _TextOnly(stderr=True)


def headline(finding: Finding) -> Text:
    color = "red" if finding.kind.serious else "yellow"
    return Text.assemble(
        (f"{status(finding):<6} ", f"bold {color}" if status(finding) == "new" else "dim"),
        (f"{finding.kind:<13} ", color),
        one_line(finding.title),
    )


def details(finding: Finding, home: Path) -> Text:
    lines = [f"off: {finding.expected}", f"on:  {finding.actual}"]
    if finding.stack:
        lines.append(f"in:  {stack(finding.stack)}")
    if finding.is_regression:
        lines.append("this is a regression: the base build gets this case right")
    if finding.is_unlike_its_entry:
        lines.append(
            "it is named like a known bug but triggered differently, so it may be another bug of that rewrite"
        )
    if not (finding.rewrite or Cause.parse(finding.signature).op):
        lines.append(
            "only the pass is named, because the faulty rewrite cannot be switched off on this build"
        )
    if finding.hits < finding.tries:
        lines.append(f"a race, seen in {finding.hits} of {finding.tries} runs")
    lines.append(str(home / "repro.py"))
    if finding.needs_private_values:
        lines.append("the bug needs your own values, but that script has made-up ones and may not show it")
        lines.append(f"{private_file(home)} has the real ones: do not share it")
    elif finding.caveat:
        lines.append("no stand-alone script reproduces the bug, but `grapfuzz check` on its case.json does")
    return headline(finding) + Text("".join(f"\n      {one_line(line)}" for line in lines), "dim")


def as_json(finding: Finding, out: Path) -> dict[str, Any]:
    ops = [node.op for node in finding.case.walk()]
    return {
        "id": finding.id,
        "kind": finding.kind.value,
        "serious": finding.kind.serious,
        "optimizer": finding.optimizer,
        "pass": finding.guilty,
        "rewrite": finding.rewrite,
        "circumstances": finding.circumstances,
        "needs": finding.needs,
        "where": msgspec.to_builtins(finding.where),
        "regression": finding.is_regression,
        "title": finding.title,
        "known": finding.known or finding.inherited,
        "unlike": finding.is_unlike_its_entry,
        "path": str(home_of(finding, out)),
        "ops": sorted(set(ops)),
        "nodes": len(ops),
        "stack": finding.stack,
        "signature": finding.signature,
        "count": finding.count,
    }


def as_in_json(character: str) -> str:
    """TOML reads it too."""
    return f"\\u{ord(character):04x}"


def as_in_xml(character: str) -> str:
    return f"&#{ord(character)};"


def print_document(text: str, spell: Callable[[str], str] = as_in_json) -> None:
    """What is spelled in its format's own way stays the same to a parser."""
    print(as_text(text, spell), end="", flush=True)


def print_json(fields: dict[str, Any]) -> None:
    print_document(json.dumps(fields, indent=1) + "\n")


def conclude(findings: Sequence[Finding], *, strict: bool, is_sure: bool = True) -> NoReturn:
    raise typer.Exit(1 if any(each.fails(strict=strict) for each in findings) else 0 if is_sure else 3)
