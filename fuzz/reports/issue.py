"""A finding as an issue in TensorFlow's own form, for a person to read over and file."""

from grapfuzz.findings.finding import Finding
from grapfuzz.reports import graphs
from grapfuzz.reports.templating import render


def issue_text(finding: Finding) -> str:
    nightlies = [presence for version, presence in finding.releases.items() if "dev" in version]
    return render(
        "issue.md.j2",
        finding=finding,
        settings=finding.case.settings,
        on_nightly="shows" in nightlies,
        before=graphs.listing(graphs.before(finding)),
        after=graphs.listing(graphs.after(finding)),
    )
