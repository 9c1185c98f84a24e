"""`grapfuzz bisect`."""

import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from grapfuzz.catalogue import catalogue
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, headline, print_json, results
from grapfuzz.corpus.errors import Fault
from grapfuzz.finding import Presence, age
from grapfuzz.store.folder import DEFAULT, locate
from grapfuzz.triage.presence import presence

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
    folder, found = locate(_current(finding, out), out)
    tried: dict[str, Presence] = {}
    unavailable: dict[str, str] = {}
    for target in targets:
        try:
            with options.open_lab(target) as lab:
                errors.print(f"Trying TensorFlow {lab.target.version}...")
                tried[lab.target.version] = presence(lab, found)
        except Fault as error:  # The other releases can still say something.
            unavailable[target] = str(error)
            errors.print(f"grapfuzz: {target}: {error}")
    found = folder.update_finding(found, lambda stored: replace(stored, releases=stored.releases | tried))
    releases = dict(sorted(found.releases.items(), key=lambda item: age(item[0])))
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


def _current(name: str, out: Path) -> str:
    """An id of release 6c7e054 stands for the finding that has its cause."""
    ids = (name, *(entry.id for entry in catalogue() if name in entry.old_ids))
    return next((each for each in ids if os.path.isdir(out / "findings" / each)), name)


def history(releases: Mapping[str, Presence]) -> Iterator[str]:
    """In sentences. `releases` are oldest first; one without an answer says nothing either way."""
    ran = [(version, state == "shows") for version, state in releases.items() if state in ("shows", "absent")]
    if ran and ran[0][1]:
        yield f"Already in {ran[0][0]}, the oldest release tried that can run it."
    for (older, before), (newer, after) in itertools.pairwise(ran):
        if before != after:
            yield f"{'Introduced' if after else 'Fixed'} after {older}, by {newer}."
    if ran and ran[-1][1]:
        yield f"Still live in {ran[-1][0]}."
