"""`grapfuzz bisect`."""

from typing import Annotated

import typer
from msgspec.structs import replace
from packaging.version import Version

from grapfuzz.checking.releases import current_id, history, try_releases
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, headline, print_json, results
from grapfuzz.store.folder import DEFAULT, locate

_WORDS = {
    "shows": "shows the bug",
    "absent": "does not show it",
    "cannot-run": "cannot run the case",
    "inconclusive": "differs, but perhaps by another bug",
}


def bisect(
    finding: Annotated[str, typer.Argument(help="A finding's folder, or its id in the output folder.")],
    targets: options.Targets,
    out: options.Out = DEFAULT,
    json: options.Json = False,
) -> None:
    """Say on which releases a finding shows, and where it came and went."""
    folder, found = locate(current_id(finding, out), out)
    tried, unavailable = try_releases(found, targets, errors.print)
    found = folder.update_finding(found, lambda stored: replace(stored, releases=stored.releases | tried))
    releases = dict(sorted(found.releases.items(), key=lambda item: Version(item[0])))
    if json:
        print_json(
            {
                "id": found.id,
                "releases": releases,
                "history": list(history(releases)),
                "unavailable": unavailable,
            }
        )
    else:
        results.print(headline(found))
        for version, state in releases.items():
            results.print(f"  {version:<24}{_WORDS[state]}")
        results.print(" ".join(history(releases)))
    raise typer.Exit(3 if unavailable or "inconclusive" in tried.values() else 0)
