"""`grapfuzz bugs ID`: one bug's draft, and the record that it was filed."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from grapfuzz.cli import options
from grapfuzz.cli.output import errors, print_document, print_json, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.alone import Owner, Verdict
from grapfuzz.findings.catalogue import Entry, entry_of
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known, labelled, with_report
from grapfuzz.findings.listing import Listed, Status, all_bugs
from grapfuzz.findings.shipped_cases import write_ups
from grapfuzz.reports.issue import issue_text
from grapfuzz.reports.wording import is_url
from grapfuzz.store.files import write
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.triage.presence import presence
from grapfuzz.triage.write_up import reproduce


def draft(bug: Listed, folder: Folder, known: Known, target: str | None, *, json: bool) -> None:
    entry = entry_of(bug.signature)
    finding = _reproduced(entry, folder, known, target) if entry else _retried(bug, folder, known, target)
    if json:
        now = [each for each in all_bugs(folder.findings(), known) if each.id == bug.id]
        written = {"draft": issue_text(finding), "path": str(folder.path_of(finding))} if finding else {}
        print_json({"bugs": msgspec.to_builtins(now), "draft": None, "path": None} | written)
    elif finding:
        print_document(issue_text(finding) + "\n")
        errors.print(
            f"The draft, its script and its attachments are in {folder.path_of(finding)}. Nothing was sent."
        )


def _reproduced(entry: Entry, folder: Folder, known: Known, target: str | None) -> Finding | None:
    with options.open_lab(target) as lab, errors.status("Reproducing the bug..."):
        version = lab.target.version
        if lack := missing_from(lab.target, entry.case()):
            raise BadInput(f"{entry.id}: {lack}")
        finding = reproduce(lab, entry)
    if finding is None:
        errors.print(f"The bug does not reproduce on TensorFlow {version} here, so there is no draft.")
        return None
    return Ledger(folder, known, version, fresh=True).add(_with_an_owner(finding))


def _with_an_owner(finding: Finding) -> Finding:
    """Where its module cannot be run here, as without a compiler, the shipped measurement stands."""
    shipped = write_ups().get(finding.signature)
    is_unknown = finding.alone and finding.alone.verdict is Verdict.UNKNOWN
    if is_unknown and shipped and shipped.alone and shipped.owner is Owner.OPENXLA:
        return replace(finding, hlo=shipped.hlo, alone=replace(shipped.alone, version=shipped.version))
    return finding


def _retried(bug: Listed, folder: Folder, known: Known, target: str | None) -> Finding:
    """A user's own finding, tried on the target if one is given."""
    finding, tried = next(each for each in folder.findings() if each.id == bug.id), {}
    if target:
        with options.open_lab(target) as lab, errors.status("Trying the finding on the target..."):
            tried = {lab.target.version: presence(lab, finding)}
    return folder.update_finding(
        finding, lambda stored: labelled(replace(stored, releases=stored.releases | tried), known)
    )


def record(bug: Listed, url: str, lists: list[Path], *, json: bool) -> None:
    if not lists:
        raise BadInput("--filed needs your own list to write to, such as `--known known.toml`")
    if not is_url(url := url.strip()):
        raise BadInput(f"--filed: {url!r} is not a URL such as https://github.com/openxla/xla/issues/1")
    write(lists[-1].resolve(), with_report(lists[-1], bug.signature, bug.title, bug.kind, url))
    if json:
        print_json({"bugs": msgspec.to_builtins([replace(bug, status=Status.REPORTED, upstream=url)])})
    else:
        family = f" and the rest of its family, {bug.family}" * bool(bug.family)
        results.print(
            f"{lists[-1]} now lists {bug.id} as reported. "
            f"Given that list, `bugs --next` leaves out this bug{family}."
        )
