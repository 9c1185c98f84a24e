"""`grapfuzz bugs`."""

from typing import Annotated

import msgspec
import typer
from packaging.version import InvalidVersion, Version
from rich.text import Text

from grapfuzz.cli import drafting, options
from grapfuzz.cli.output import errors, print_document, print_json, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import op_stem
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.words import one_line
from grapfuzz.findings.alone import Owner
from grapfuzz.findings.catalogue import NIGHTLY, catalogue, entries_with, entry_named
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import load_known
from grapfuzz.findings.listing import Listed, Status, all_bugs, to_file, urgency
from grapfuzz.reports.bugs import bugs_page
from grapfuzz.store.folder import DEFAULT, Folder

_QUEUE_SHOWN = 10
_FILTERS = "Filters"
_TRACKERS = {Owner.TENSORFLOW: "TensorFlow", Owner.OPENXLA: "OpenXLA"}


def bugs(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID|REWRITE|OP]",
            help="Give a bug's id, a unique part of it, or the name of a family of related bugs to print an "
            "issue draft. Give a rewrite or an op to list its bugs.",
        ),
    ] = None,
    is_next: Annotated[
        bool,
        typer.Option(
            "--next",
            help="List the bugs to file next: unreported ones that nightly still has, "
            "and only one of each family of related bugs.",
        ),
    ] = False,
    filed: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Record in the last --known list that bug ID was reported at this URL."
        ),
    ] = None,
    known_files: options.KnownFiles = None,
    optimizer: Annotated[
        options.Optimizer | None,
        typer.Option(
            case_sensitive=False, help="List only the bugs of this optimizer.", rich_help_panel=_FILTERS
        ),
    ] = None,
    kinds: Annotated[
        list[Kind] | None,
        typer.Option(
            "--kind",
            case_sensitive=False,
            metavar="KIND",
            help="List only bugs of this kind, such as wrong-value or crash. May be repeated.",
            rich_help_panel=_FILTERS,
        ),
    ] = None,
    statuses: Annotated[
        list[Status] | None,
        typer.Option(
            "--status",
            case_sensitive=False,
            metavar="STATUS",
            help=f"List only bugs with this status: {', '.join(Status)}. May be repeated.",
            rich_help_panel=_FILTERS,
        ),
    ] = None,
    owner: Annotated[
        Owner | None,
        typer.Option(
            case_sensitive=False,
            help="List only the bugs that belong in this project's issue tracker.",
            rich_help_panel=_FILTERS,
        ),
    ] = None,
    ordinary: Annotated[
        bool,
        typer.Option(
            "--ordinary",
            help="List only the bugs that public functions in a tf.function can trigger.",
            rich_help_panel=_FILTERS,
        ),
    ] = False,
    live_on: Annotated[
        str | None,
        typer.Option(
            metavar="RELEASE",
            help="List only the bugs that were seen on this release, such as 2.21.0 or nightly.",
            rich_help_panel=_FILTERS,
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="List at most this many bugs.",
            show_default=f"all, or {_QUEUE_SHOWN} for --next in plain text",
        ),
    ] = None,
    json: options.Json = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the shipped list of known bugs as a Markdown page.")
    ] = False,
    out: options.Out = DEFAULT,
    target: options.Target = None,
) -> None:
    """List the bugs that grapfuzz knows and those in your output folder, or print one's issue draft."""
    if json and markdown:
        raise BadInput("give --json or --markdown, not both")
    lists = known_files or []
    # The list that is to take a report need not exist yet.
    known = load_known(each for each in lists if each.exists() or not (filed and each == lists[-1]))
    is_a_folder = (out / "grapfuzz.json").exists()
    findings = Folder(out, create=False).findings() if is_a_folder else []
    everything = all_bugs(findings, known)
    group = everything if name is None else _of_rewrite_or_op(name, everything, findings)
    if name is not None and group is None:
        bug = _named(name, everything)
        if filed:
            drafting.record(bug, filed, lists, json=json)
        else:
            drafting.draft(bug, Folder(out), known, target, json=json)
        return
    if filed:
        raise BadInput("--filed needs the id of the one bug that was filed")
    if out != DEFAULT and not is_a_folder:
        raise BadInput(f"{out}: it is not a grapfuzz output folder")
    releases = _versions_of(live_on, everything) if live_on else None
    chosen = [
        each
        for each in group or ()
        if optimizer in (None, each.optimizer)
        and owner in (None, each.owner)
        and each.kind in (kinds or Kind)
        and each.status in (statuses or Status)
        and each.ordinary >= ordinary
        and (releases is None or _shows_on(each, releases))
    ]
    chosen = to_file(chosen, everything) if is_next else chosen
    shown = chosen[: limit or (_QUEUE_SHOWN if is_next and not (json or markdown) else None)]
    if json:
        print_json({"bugs": msgspec.to_builtins(shown)})
    elif markdown:
        ids = {each.id for each in shown}
        print_document(bugs_page([each for each in catalogue() if each.id in ids]))
    else:
        _print(shown, len(chosen), is_next=is_next)
        _suggest_a_hunt(name if group == [] else None)


def _rewrite_named(name: str) -> tuple[str, str] | None:
    """As it is spelled, and its optimizer."""
    rewrites = ((rewrite, each.name) for each in OPTIMIZERS.values() for rewrite in each.pass_of)
    return next((each for each in rewrites if each[0].lower() == name.strip().lower()), None)


def _of_rewrite_or_op(name: str, everything: list[Listed], findings: list[Finding]) -> list[Listed] | None:
    """None if the name is neither."""
    if rewrite := _rewrite_named(name):
        return [each for each in everything if Cause.parse(each.signature).rewrite == rewrite[0]]
    stem = op_stem(name.strip().upper())
    ids = {each.id for each in entries_with(name)}
    own = {each.id for each in findings if any(op_stem(node.op).upper() == stem for node in each.case.walk())}
    return [each for each in everything if each.id in (ids if each.shipped else own)] or None


def _named(name: str, everything: list[Listed]) -> Listed:
    """For a family, the member that the queue would offer."""
    word = name.strip().lower()
    if members := [each for each in everything if word in (each.id, each.family or None)]:
        return next(iter(to_file(members, ())), min(members, key=urgency))
    matches = [each for each in everything if word in each.id]
    if not all(each.shipped for each in matches):
        if len(matches) > 1:
            raise BadInput(
                f"{len(matches)} ids contain {name!r}, such as {matches[0].id} and {matches[-1].id}: "
                "give more of the id"
            )
        return matches[0]
    entry = entry_named(name)
    return next(each for each in everything if each.id == entry.id)


def _versions_of(release: str, everything: list[Listed]) -> set[str]:
    """Those of the measured versions that the user means. Of any other nothing is known, not even "no"."""
    if (release := release.strip().lower()) == NIGHTLY:
        return {NIGHTLY}
    measured = sorted({version for each in everything for version in each.releases}, key=Version)
    try:
        meant = Version(release)
    except InvalidVersion:
        raise BadInput(f"--live-on: {release!r} is neither a release such as 2.22.0 nor nightly") from None
    is_minor = len(meant.release) == 2
    if versions := {
        each
        for each in measured
        if Version(each) == meant
        or (is_minor and Version(each).release[:2] == meant.release and not Version(each).is_devrelease)
    }:
        return versions
    raise BadInput(f"--live-on: no bug was tested on {release}. Choose from {', '.join(measured)}")


def _shows_on(bug: Listed, versions: set[str]) -> bool:
    return any((bug.nightly if each == NIGHTLY else bug.releases.get(each)) == "shows" for each in versions)


def _print(shown: list[Listed], count: int, *, is_next: bool) -> None:
    for each in shown:
        notes = (
            each.kind,
            each.status is not Status.OPEN and each.status,
            not each.shipped and "yours",
            is_next and ("report privately" if each.private else f"for {_TRACKERS[each.owner]}"),
            is_next and each.needs and f"needs {', '.join(each.needs)}",
            is_next and each.nightly != "shows" and "not yet seen on nightly",
        )
        label = ", ".join(str(note) for note in notes if note)
        results.print(Text.assemble((one_line(each.id), "bold"), (f"  {one_line(label)}", "dim")))
        results.print(f"    {each.title}")
    if not shown:
        errors.print("No bug is left to file." if is_next else "No bug matches.")
    elif len(shown) < count:
        errors.print(f"\nThese are the first {len(shown)} of {count}. --limit shows more.")
    if shown and is_next:
        errors.print(f"Write the first one's draft:  grapfuzz bugs {shown[0].id} --target nightly")
        errors.print(f"Once you have filed it:       grapfuzz bugs {shown[0].id} --filed URL --known FILE")


def _suggest_a_hunt(name: str | None) -> None:
    if name and (found := _rewrite_named(name)):
        rewrite, optimizer = found
        results.print(
            f"To look for a bug of {rewrite}: grapfuzz run --focus {rewrite} --optimizer {optimizer}"
        )
