"""`grapfuzz bugs`."""

from typing import Annotated

import typer
from rich.text import Text

from grapfuzz.cli import options
from grapfuzz.cli.output import errors, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.catalogue import Entry, catalogue, entries_with, entry_named
from grapfuzz.findings.known import load_known
from grapfuzz.reports.bugs import bugs_page
from grapfuzz.reports.issue import issue_text
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.triage.write_up import reproduce


def bugs(
    entry: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID|REWRITE|OP]",
            help="An entry's id or a part of it, or a family; or a rewrite or an op, to list its bugs.",
        ),
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the list as a page.")] = False,
    out: options.Out = DEFAULT,
    target: options.Target = None,
) -> None:
    """List the bugs that grapfuzz knows, or reproduce one and print its issue draft."""
    owners = {name: each.name for each in OPTIMIZERS.values() for name in each.pass_of}
    rewrite = next((each for each in owners if entry and each.lower() == entry.lower()), None)
    with_op = entries_with(entry) if entry and not rewrite else []
    if entry is not None and not (rewrite or with_op):
        members = (each for each in catalogue() if each.bug.family == entry.lower() != "")
        _draft(next(members, None) or entry_named(entry), Folder(out), target)
        return
    entries = with_op or [each for each in catalogue() if rewrite in (None, each.cause.rewrite)]
    if markdown:
        print(bugs_page(entries), end="")
    elif rewrite and not entries:
        command = f"grapfuzz run --focus {rewrite} --optimizer {owners[rewrite]}"
        results.print(f"No bug of {rewrite} is known. To look for one: {command}")
    for each in () if markdown else entries:
        label = f"  {each.kind}{', likely intended' if each.bug.intended else ''}"
        results.print(Text.assemble((each.id, "bold"), (label, "dim"), f"\n    {each.bug.title}"))


def _draft(entry: Entry, folder: Folder, target: str | None) -> None:
    with options.open_lab(target) as lab, errors.status("Reproducing it..."):
        version = lab.target.version
        if lack := missing_from(lab.target, entry.case()):
            raise BadInput(f"{entry.id}: {lack}")
        finding = reproduce(lab, entry)
    if finding is None:
        errors.print(f"It does not show on TensorFlow {version} here, so there is no draft.")
        return
    finding = Ledger(folder, load_known(), version, fresh=True).add(finding)
    print(issue_text(finding))
    errors.print(
        f"The draft, its script and its attachments are in {folder.path_of(finding)}. Nothing was sent."
    )
