"""`grapfuzz bisect`."""

from typing import Annotated

import msgspec
import typer
from msgspec.structs import replace

from grapfuzz.bisecting.narrowing import Narrowing
from grapfuzz.bisecting.releases import history, try_releases
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, headline, print_json, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.findings.filing import oldest_first
from grapfuzz.findings.finding import Finding, Presence, Turn
from grapfuzz.store.folder import DEFAULT, Folder, locate
from grapfuzz.targets.environments import check_target

_WORDS = {
    "shows": "shows the bug",
    "absent": "does not show it",
    "cannot-run": "cannot run the case",
    "inconclusive": "gives a wrong result, but perhaps because of another bug",
}


def bisect(
    finding: Annotated[str, typer.Argument(help="A finding's folder, or its id in the output folder.")],
    targets: options.Targets = None,
    between: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="TARGET TARGET",
            help="Bisect the releases and nightlies between two builds, of which only one shows the bug.",
        ),
    ] = None,
    out: options.Out = DEFAULT,
    json: options.Json = False,
) -> None:
    """Find out which releases have a finding's bug, and when it was introduced or fixed."""
    if bool(targets) == bool(between):
        raise BadInput("give either --target, once for each TensorFlow to try, or --between with two of them")
    folder, found = locate(finding, out)
    if between:
        turn, found = _narrowed(folder, found, between)
        unavailable, is_sure = dict[str, str](), not turn.untried
    else:
        tried, unavailable = try_releases(found, targets or (), errors.print)
        turn, found = None, _noted(folder, found, tried)
        is_sure = not unavailable and "inconclusive" not in tried.values()
    releases = oldest_first(found.releases)
    if json:
        fields = {
            "id": found.id,
            "releases": releases,
            "history": list(history(releases)),
            "unavailable": unavailable,
        }
        print_json(fields | (msgspec.to_builtins(turn) | {"commits": turn.commits} if turn else {}))
    else:
        results.print(headline(found))
        for version, state in releases.items():
            results.print(f"  {version:<24}{_WORDS[state]}")
        results.print(f"{turn} {turn.commits}".strip() if turn else " ".join(history(releases)))
    raise typer.Exit(0 if is_sure else 3)


def _narrowed(folder: Folder, found: Finding, ends: tuple[str, str]) -> tuple[Turn, Finding]:
    """The answers so far are stored, however the search ends."""
    for each in ends:
        check_target(each)
    narrowing = Narrowing(found, errors.print)
    try:
        turn = narrowing.between(*ends)
    finally:
        _noted(folder, found, narrowing.tried)
    return turn, folder.update_finding(found, lambda stored: replace(stored, turn=turn))


def _noted(folder: Folder, found: Finding, tried: dict[str, Presence]) -> Finding:
    return folder.update_finding(found, lambda stored: replace(stored, releases=stored.releases | tried))
