"""A folder's reports for a CI system, written in one go: a job that is cancelled has ten seconds."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.sources import stem_of
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import as_known
from grapfuzz.reports.account import Account
from grapfuzz.reports.junit import junit_xml
from grapfuzz.reports.sarif import sarif_json, script_of
from grapfuzz.reports.summary import markdown
from grapfuzz.store import files
from grapfuzz.store.folder import Folder
from grapfuzz.store.page import write_page


def accepting(findings: Sequence[Finding], *, strict: bool) -> str:
    """A bug in a user's program fails `check` though the shipped list has it."""
    unlisted = (replace(each, known=each.known and not each.is_users) for each in findings)
    return as_known(each for each in unlisted if each.fails(strict=strict))


def sarif(findings: Sequence[Finding], account: Account, anchor: Path | None, *, strict: bool) -> str:
    return sarif_json(findings, account, strict=strict, place=partial(_place, anchor))


def publish(folder: Folder, into: Path, anchor: Path | None, *, strict: bool) -> None:
    if (into / "grapfuzz.json").exists():
        raise BadInput(f"{into}: it is an output folder, so give --into a separate folder for the reports")
    findings = folder.findings()
    account = folder.account()
    files.write(into / "summary.md", markdown(findings, account, strict=strict))
    files.write(into / "junit.xml", junit_xml(findings, account, strict=strict))
    files.write(into / "findings.sarif", sarif(findings, account, anchor, strict=strict))
    files.write(into / "accept.toml", accepting(findings, strict=strict))
    try:
        for earlier in into.glob("findings/*/finding.json"):
            shutil.rmtree(earlier.parent)
        for each in findings:
            shutil.copytree(folder.path_of(each), into / "findings" / each.id, dirs_exist_ok=True)
        shutil.copy(write_page(folder), into)
    except OSError as error:
        raise files.cannot_write(into, error) from None


def _place(anchor: Path | None, finding: Finding) -> str:
    """Code scanning shows an alert only on a file of the repository, which is the working folder."""
    sources = [Path(f"{stem_of(finding.guilty)}.cc")] if finding.optimizer == "grappler" else []
    path = next(filter(Path.is_file, sources), anchor)
    return path.as_posix() if path else script_of(finding)
