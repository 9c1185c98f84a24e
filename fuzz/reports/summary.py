"""Findings as a CI job's summary."""

from collections.abc import Sequence

from grapfuzz.findings.finding import Finding
from grapfuzz.reports.account import Account
from grapfuzz.reports.templating import render
from grapfuzz.reports.wording import ranked

# GitHub drops a summary of more than a megabyte.
_MOST_DETAILED = 20
_LONGEST_SCRIPT = 20_000


def markdown(findings: Sequence[Finding], account: Account = Account(), *, strict: bool = False) -> str:
    failing = [each for each in ranked(findings) if each.fails(strict=strict)]
    return render(
        "summary.md.j2",
        account=account,
        failing=failing,
        others=[each for each in ranked(findings) if not each.fails(strict=strict)],
        detailed=failing[:_MOST_DETAILED],
        longest_script=_LONGEST_SCRIPT,
    )
