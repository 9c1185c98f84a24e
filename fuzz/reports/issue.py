"""A finding as an issue that fits one screen, for a person to read over and file; and its attachments."""

from collections.abc import Iterable, Iterator, Sequence

from grapfuzz.findings.catalogue import Entry, entry_of, relatives
from grapfuzz.findings.cause import GARBAGE
from grapfuzz.findings.finding import Finding
from grapfuzz.reports import graphs, wording
from grapfuzz.reports.source import place_of
from grapfuzz.reports.templating import render
from grapfuzz.reports.title import circumstances, title

ATTACHMENTS = ("graphs.txt", "module.hlo", "log.txt", "regression.py", "regression.cc")
# With these bounds a draft stays far below the 65,536 characters that GitHub takes.
_MOST_SCRIPT_LINES, _LONGEST_SCRIPT = 70, 8000
_MOST_LINES, _LONGEST_LINE = 14, 400
_MOST_NEEDS = 8


def issue_text(finding: Finding) -> str:
    entry = entry_of(finding.signature)
    # Another case with the entry's name may meet another check that the same rewrite lacks.
    own = entry if entry and entry.case().graph == finding.case.graph else None
    releases = _releases(finding, own)
    nightlies = [result for version, result in releases if version == "nightly" or "dev" in version]
    settings = [each for each in finding.needs or () if not each.startswith("tf.raw_ops.")]
    return render(
        "issue.md.j2",
        finding=finding,
        title=title(finding, entry),
        entry=entry,
        is_its_case=own is not None,
        relatives=relatives(entry) if entry else [],
        place=place_of(finding),
        script=finding.script if is_short(finding.script) else "",
        output=clipped(finding.printed or wording.comparison(finding)),
        workaround=clipped(finding.workaround),
        is_garbage=GARBAGE in finding.circumstances,
        when=circumstances(finding),
        needs=[each[:_LONGEST_LINE] for each in settings[:_MOST_NEEDS]],
        has_raw_ops=len(settings) < len(finding.needs or ()),
        notes={
            "regression.py": "a test that fails here"
            if finding.tests.fails
            else "a test that does not fail here",
            "regression.cc": "not compiled",
        },
        releases={
            result: [version for version, each in releases if each == result]
            for result in sorted({result for _, result in releases})
        },
        on_nightly={"affected": "Yes", "not affected": "No"}.get(nightlies[-1], nightlies[-1])
        if nightlies
        else "not tried",
        # The folder of an older release has none.
        attachments=attachments(finding) if finding.needs is not None else {},
    )


def attachments(finding: Finding) -> dict[str, str]:
    """By the name of each file."""
    sides = {"Before": graphs.before(finding), "After": graphs.after(finding)}
    listings = "\n\n".join(f"{side}:\n{graphs.listing(rows)}" for side, rows in sides.items() if rows)
    texts = (
        f"A star marks what is rewritten, or goes wrong.\n\n{listings}",
        finding.hlo,
        wording.scrubbed(log_text(finding.log, finding.stack)),
        finding.tests.python,
        finding.tests.cpp,
    )
    return {name: text.rstrip("\n") + "\n" for name, text in zip(ATTACHMENTS, texts, strict=True) if text}


def log_text(log: str, stack: Sequence[str]) -> str:
    frames = "".join(f"\n    {each}" for each in stack)
    return "\n\n".join(filter(None, (log, frames and f"The native stack, from the innermost out:{frames}")))


def one_of_each_family(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first member's draft covers the rest."""
    covered = set[str]()
    for finding in findings:
        family = entry.bug.family if (entry := entry_of(finding.signature)) else ""
        if not (family and family in covered):
            yield finding
        covered.add(family)


def _releases(finding: Finding, entry: Entry | None) -> list[tuple[str, str]]:
    """What the catalogue has measured holds for its own case alone, and yields to what was tried here."""
    if entry is None:
        return wording.releases(finding)
    tried = {"nightly" if "dev" in version else version for version in finding.releases}
    listed = [(each, "affected") for each in entry.bug.releases if each not in tried]
    return sorted([*listed, *wording.releases(finding)], key=lambda each: wording.age(each[0]))


def is_short(script: str) -> bool:
    return len(script) <= _LONGEST_SCRIPT and script.count("\n") <= _MOST_SCRIPT_LINES


def clipped(text: str) -> str:
    lines = [
        each if len(each) <= _LONGEST_LINE else each[:_LONGEST_LINE] + "..." for each in text.splitlines()
    ]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["..."]
    return "\n".join(lines)
