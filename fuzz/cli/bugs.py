"""`grapfuzz bugs`."""

from typing import Annotated

import typer
from rich.text import Text

from grapfuzz.catalogue import Entry, catalogue, reproduce
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.validate import missing_from
from grapfuzz.known import load_known
from grapfuzz.reports.bugs import bugs_page
from grapfuzz.reports.issue import issue_text
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.ledger import Ledger


def bugs(
    entry: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An entry's id, or any part that only it has.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the list as a page.")] = False,
    out: options.Out = DEFAULT,
    target: options.Target = None,
) -> None:
    """List the Grappler bugs that grapfuzz knows, or reproduce one and print its issue draft."""
    if entry is not None:
        _draft(_chosen(entry), Folder(out), target)
    elif markdown:
        print(bugs_page(catalogue()), end="")
    else:
        for each in catalogue():
            results.print(Text.assemble((each.id, "bold"), f"\n    {each.bug.title}"))


def _chosen(part: str) -> Entry:
    matches = [each for each in catalogue() if part.lower() in each.id]
    if not matches:
        raise BadInput(f"no entry's id holds {part!r}: `grapfuzz bugs` lists them")
    if len(matches) > 1:
        raise BadInput(f"{len(matches)} ids hold {part!r}, such as {matches[0].id} and {matches[1].id}")
    return matches[0]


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
