"""`grapfuzz report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.cli import options
from grapfuzz.cli.output import results
from grapfuzz.findings.known import as_known
from grapfuzz.reports.issue import issue_text
from grapfuzz.reports.junit import junit_xml
from grapfuzz.reports.sarif import sarif_json
from grapfuzz.reports.summary import markdown
from grapfuzz.store.folder import DEFAULT, Folder, locate
from grapfuzz.store.page import write_page


class Format(StrEnum):
    HTML = "html"
    ISSUE = "issue"
    JUNIT = "junit"
    SARIF = "sarif"
    MARKDOWN = "markdown"
    KNOWN = "known"


def report(
    path: Annotated[
        Path, typer.Argument(metavar="DIR", help="An output folder, or one finding's folder or id.")
    ] = DEFAULT,
    format: Annotated[
        Format,
        typer.Option(case_sensitive=False, help="html is written into the folder; the rest is printed."),
    ] = Format.HTML,
    strict: options.Strict = False,
) -> None:
    """Report on an output folder."""
    if (path / "grapfuzz.json").exists() or path == DEFAULT:
        folder = Folder(path, create=False)
        findings = folder.findings()
    else:
        folder, finding = locate(path)
        findings = [finding]
    match format:
        case Format.HTML:
            results.print(str(write_page(folder)))
        case Format.ISSUE:
            print("\n\n---\n\n".join(issue_text(each) for each in findings if not each.fixed))
        case Format.JUNIT:
            print(junit_xml(findings, strict=strict))
        case Format.SARIF:
            print(sarif_json(findings, strict=strict))
        case Format.MARKDOWN:
            print(markdown(findings, strict=strict))
        case Format.KNOWN:
            print(as_known(each for each in findings if each.fails(strict=strict)), end="")
