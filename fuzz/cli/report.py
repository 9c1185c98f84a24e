"""`grapfuzz report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.cli import options
from grapfuzz.cli.output import as_in_xml, conclude, print_document, results
from grapfuzz.corpus.errors import Fault
from grapfuzz.reports.issue import issue_text, worth_filing
from grapfuzz.reports.junit import junit_xml
from grapfuzz.reports.summary import markdown
from grapfuzz.store import publishing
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
        typer.Option(
            case_sensitive=False,
            help="The report's format. html is written into the output folder, and the others are printed. "
            "issue prints the issue drafts, and known prints --known entries for the failing findings.",
        ),
    ] = Format.HTML,
    into: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write all the reports for CI into this folder, and ignore --format."
        ),
    ] = None,
    anchor: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file of your repository to attach SARIF alerts to."),
    ] = None,
    exit_code: Annotated[
        bool,
        typer.Option(
            "--exit-code", help="Exit with 3 if the last run failed, or else with 1 on a new serious finding."
        ),
    ] = False,
    strict: options.Strict = False,
) -> None:
    """Write a report of an output folder's findings, for people or for a CI system."""
    is_of_all = (path / "grapfuzz.json").exists() or path == DEFAULT
    if is_of_all:
        folder = Folder(path, create=False)
        findings = folder.findings()
    else:
        folder, finding = locate(path)
        findings = [finding]
    account = folder.account()
    match format:
        case _ if into:
            publishing.publish(folder, into, anchor, strict=strict)
        case Format.HTML:
            results.print(str(write_page(folder)))
        case Format.ISSUE:
            drafted = worth_filing(findings) if is_of_all else findings
            print_document("\n\n---\n\n".join(map(issue_text, drafted)) + "\n")
        case Format.JUNIT:
            print_document(junit_xml(findings, account, strict=strict) + "\n", as_in_xml)
        case Format.SARIF:
            print_document(publishing.sarif(findings, account, anchor, strict=strict) + "\n")
        case Format.MARKDOWN:
            print_document(markdown(findings, account, strict=strict) + "\n")
        case Format.KNOWN:
            # One that is named is meant, even if it is minor: it may be serious in a user's program.
            print_document(publishing.accepting(findings, strict=strict or not is_of_all))
    if exit_code:
        # Even beside a finding, as a job may be told to pass over those.
        if account.problems:
            raise Fault("; ".join(account.problems))
        conclude(findings, strict=strict)
