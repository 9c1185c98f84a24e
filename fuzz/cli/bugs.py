"""`grapfuzz bugs`."""

from typing import Annotated

import typer
from rich.text import Text

from grapfuzz.catalogue import Entry, catalogue, reproduce
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, results
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.grappler import GRAPPLER
from grapfuzz.corpus.validate import missing_from
from grapfuzz.known import load_known
from grapfuzz.reports.bugs import bugs_page
from grapfuzz.reports.issue import issue_text
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.ledger import Ledger


def bugs(
    entry: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID|REWRITE]",
            help="An entry's id, or any part that only it has; or a rewrite, to list its bugs.",
        ),
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the list as a page.")] = False,
    out: options.Out = DEFAULT,
    target: options.Target = None,
) -> None:
    """List the Grappler bugs that grapfuzz knows, or reproduce one and print its issue draft."""
    rewrite = next((each for each in GRAPPLER.pass_of if entry and each.lower() == entry.lower()), None)
    if entry is not None and rewrite is None:
        _draft(_chosen(entry), Folder(out), target)
        return
    entries = [each for each in catalogue() if rewrite in (None, each.cause.rewrite)]
    if markdown:
        print(bugs_page(entries), end="")
    elif not entries:
        results.print(f"No bug of {rewrite} is known. To look for one: grapfuzz run --focus {rewrite}")
    for each in () if markdown else entries:
        results.print(Text.assemble((each.id, "bold"), (f"  {each.kind}", "dim"), f"\n    {each.bug.title}"))


def _chosen(part: str) -> Entry:
    entries, part = catalogue(), part.strip()
    # An id of release 6c7e054 may stand for several causes. The one with its case goes first.
    exact = [each for each in entries if part.lower() in (each.id, *each.bug.cases)]
    if exact := exact or [each for each in entries if part.lower() in each.old_ids]:
        return exact[0]
    for fits in (
        lambda entry: part.lower() in entry.id,
        lambda entry: any(part.lower() in each for each in entry.bug.cases),
        lambda entry: any(part.lower() in each for each in entry.old_ids),
    ):
        matches = list(filter(fits, entries))
        if len(matches) > 1:
            raise BadInput(f"{len(matches)} ids hold {part!r}, such as {matches[0].id} and {matches[1].id}")
        if matches:
            return matches[0]
    hint = (
        near_miss(part, [*GRAPPLER.pass_of, *(each.id for each in entries)]) or "`grapfuzz bugs` lists them"
    )
    raise BadInput(f"no entry's id holds {part!r}, and no rewrite has that name: {hint}")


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
    errors.print(f"The draft, its script and its case are in {folder.path_of(finding)}. Nothing was sent.")
