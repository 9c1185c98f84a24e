"""A finding as an issue in TensorFlow's own form, for a person to read over and file."""

from grapfuzz.findings.finding import Finding
from grapfuzz.reports import graphs
from grapfuzz.reports.templating import render

_MOST_HLO_LINES = 60


def issue_text(finding: Finding) -> str:
    nightlies = [presence for version, presence in finding.releases.items() if "dev" in version]
    return render(
        "issue.md.j2",
        finding=finding,
        settings=finding.case.settings,
        on_nightly="shows" in nightlies,
        before=graphs.listing(graphs.before(finding)),
        hlo=_excerpt(finding.hlo),
        after=graphs.listing(graphs.after(finding)),
    )


def _excerpt(hlo: str) -> str:
    """The end of a long module, which holds its entry computation."""
    lines = hlo.splitlines()
    left_out = len(lines) - _MOST_HLO_LINES
    return (
        hlo
        if left_out <= 0
        else "\n".join([f"// {left_out} more lines are in finding.json", *lines[left_out:]])
    )
