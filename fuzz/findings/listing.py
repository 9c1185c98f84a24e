"""The catalogue and a user's own findings as one list of bugs, and the queue of those to file."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER
from grapfuzz.findings.alone import Owner, Verdict
from grapfuzz.findings.catalogue import Entry, catalogue, entry_of, own_entry
from grapfuzz.findings.filing import is_for_private_report, newest_nightly, oldest_first, releases_of
from grapfuzz.findings.finding import ONEDNN_MODES, Finding, Presence
from grapfuzz.findings.known import Known, KnownBug, listing_of
from grapfuzz.findings.shipped_cases import write_ups

_SILENT = (Kind.WRONG_VALUE, Kind.LOST_EFFECT)


class Status(StrEnum):
    OPEN = "open"
    REPORTED = "reported"
    # The newest nightly that was tried does its case right, or the user says so.
    FIXED = "fixed"
    WONTFIX = "wontfix"
    INTENDED = "intended"
    ARTEFACT = "artefact"


class Listed(Struct, frozen=True, kw_only=True):
    """As `grapfuzz bugs --json` prints it. docs/formats.md describes each field."""

    id: str
    signature: str
    title: str
    optimizer: str
    kind: Kind
    serious: bool
    shipped: bool
    status: Status = Status.OPEN
    upstream: str = ""
    owner: Owner = Owner.TENSORFLOW
    # False for a bug of XLA's whose module could not be judged by itself.
    owner_is_sure: bool = True
    private: bool = False
    ordinary: bool = False
    needs: tuple[str, ...] | None = None
    nodes: int
    releases: dict[str, Presence]
    nightly: Presence | None
    family: str = ""
    function: str = ""
    file: str = ""
    lacks: str = ""
    read: str = ""
    intended: str = ""
    intended_source: str = ""
    # Why it is not ready to be filed, whatever its status.
    doubt: str = ""


def all_bugs(findings: Sequence[Finding], known: Known) -> list[Listed]:
    """The catalogue's in their order, and then the findings that it lacks."""
    retried = {entry: each for each in findings if (entry := own_entry(each))}
    shipped = (_of_entry(each, retried.get(each)) for each in catalogue())
    own = (_of_finding(each) for each in findings if not entry_of(each.signature))
    return [_with_status(each, listing_of(each.signature, known)) for each in (*shipped, *own)]


def _of_entry(entry: Entry, retried: Finding | None) -> Listed:
    bug, written = entry.bug, write_ups().get(entry.bug.name)
    releases = releases_of(retried) if retried else oldest_first(entry.releases)
    listed = Listed(
        id=entry.id,
        signature=bug.name,
        title=bug.title,
        optimizer=entry.cause.optimizer,
        kind=entry.kind,
        serious=entry.kind.serious,
        shipped=True,
        status=Status.INTENDED if bug.intended else Status.ARTEFACT if bug.artefact else Status.OPEN,
        upstream=bug.upstream,
        ordinary=bug.ordinary,
        nodes=(written.case if written else entry.case()).size,
        releases=releases,
        nightly=newest_nightly(releases)[1],
        family=bug.family,
        function=bug.function,
        file=bug.file,
        lacks=bug.lacks,
        read=bug.read,
        intended=bug.intended,
        intended_source=bug.intended_source,
    )
    if written is None:
        return replace(listed, doubt="no script shows it reliably")
    return _as_written_up(listed, written)


def _as_written_up(listed: Listed, finding: Finding) -> Listed:
    is_judged = finding.alone is not None and finding.alone.verdict is not Verdict.UNKNOWN
    return replace(
        listed,
        owner=finding.owner,
        owner_is_sure=is_judged or finding.optimizer == GRAPPLER.name,
        private=is_for_private_report(finding),
        needs=finding.needs,
    )


def _of_finding(finding: Finding) -> Listed:
    is_unlike = finding.is_unlike_its_entry
    listed = Listed(
        id=finding.id,
        signature=finding.signature,
        title=finding.title,
        optimizer=finding.optimizer,
        kind=finding.kind,
        serious=finding.kind.serious,
        shipped=False,
        status=Status.FIXED if finding.fixed else Status.OPEN,
        ordinary=finding.needs is not None and set(finding.needs) <= set(ONEDNN_MODES),
        nodes=finding.case.size,
        releases=oldest_first(finding.releases),
        nightly=newest_nightly(finding.releases)[1],
        doubt="it may be a known bug" if is_unlike else "its script may not show it" * bool(finding.caveat),
    )
    return _as_written_up(listed, finding)


def _with_status(listed: Listed, listing: KnownBug | None) -> Listed:
    """A list's word goes before the measurements, except that a report does not hide a fix."""
    listed = replace(listed, upstream=(listing and listing.upstream) or listed.upstream)
    said = Status(listing.status.strip().lower()) if listing else Status.OPEN
    if said in (Status.FIXED, Status.WONTFIX):
        return replace(listed, status=said)
    if listed.status is not Status.OPEN:
        return listed
    if listed.nightly == "absent":
        return replace(listed, status=Status.FIXED)
    return replace(listed, status=Status.REPORTED) if listed.upstream or said is Status.REPORTED else listed


def to_file(chosen: Iterable[Listed], among: Iterable[Listed]) -> list[Listed]:
    """One for each family of which no member is reported, the one that matters most first."""
    covered = {each.family for each in among if each.status in (Status.REPORTED, Status.WONTFIX)}
    queue = []
    for each in sorted(filter(_is_ready, chosen), key=urgency):
        if not (each.family and each.family in covered):
            queue.append(each)
            covered.add(each.family)
    return queue


def _is_ready(listed: Listed) -> bool:
    """A user's finding has mostly not been tried on nightly yet, and is queued with a word on that."""
    is_live = listed.nightly == "shows" or not listed.shipped
    return listed.status is Status.OPEN and is_live and not listed.doubt


def urgency(listed: Listed) -> tuple[object, ...]:
    """Silent harm in ordinary code first. Among equals, what is surest, and then what is quickest to see."""
    return (
        not listed.serious,
        not listed.ordinary,
        listed.kind not in _SILENT,
        listed.nightly != "shows",
        listed.shipped and not listed.read,
        not listed.owner_is_sure,
        listed.kind.rank,
        len(listed.needs or ()),
        listed.nodes,
        listed.id,
    )
