"""How commands show findings, to people and to scripts."""

import json
from collections.abc import Sequence
from typing import Any, NoReturn

import typer
from rich.console import Console
from rich.text import Text

from grapfuzz.findings.finding import Finding
from grapfuzz.reports.wording import status
from grapfuzz.store.folder import Folder

# Node names and messages are the user's, so nothing that is printed is read as markup.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def headline(finding: Finding) -> Text:
    color = "red" if finding.kind.serious else "yellow"
    return Text.assemble(
        (f"{status(finding):<5} ", f"bold {color}" if status(finding) == "new" else "dim"),
        (f"{finding.kind:<13} ", color),
        finding.title,
    )


def details(finding: Finding, folder: Folder) -> Text:
    lines = [f"off: {finding.expected}", f"on:  {finding.actual}"]
    if finding.is_regression:
        lines.append("a regression: the base target does this case right")
    if finding.measured and not finding.rewrite:
        lines.append("named by its pass alone: the rewrite has no switch on this build")
    if finding.hits < finding.tries:
        lines.append(f"a race, seen in {finding.hits} of {finding.tries} runs")
    lines.append(str(folder.path_of(finding) / "repro.py"))
    return headline(finding) + Text("".join(f"\n      {line}" for line in lines), "dim")


def as_json(finding: Finding, folder: Folder) -> dict[str, Any]:
    ops = [node.op for node in finding.case.walk()]
    return {
        "id": finding.id,
        "kind": finding.kind.value,
        "serious": finding.kind.serious,
        "optimizer": finding.optimizer,
        "pass": finding.guilty,
        "rewrite": finding.rewrite,
        "circumstances": finding.circumstances,
        "regression": finding.is_regression,
        "title": finding.title,
        "known": finding.known or finding.inherited,
        "path": str(folder.path_of(finding)),
        "ops": sorted(set(ops)),
        "nodes": len(ops),
        "signature": finding.signature,
        "count": finding.count,
    }


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, indent=1))


def conclude(findings: Sequence[Finding], *, strict: bool, is_sure: bool = True) -> NoReturn:
    raise typer.Exit(1 if any(each.fails(strict=strict) for each in findings) else 0 if is_sure else 3)
