"""One self-contained page for an output folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.findings.finding import Finding
from grapfuzz.reports import graphs
from grapfuzz.reports.account import Account, Run
from grapfuzz.reports.charts import Chart, campaign_charts, memory_chart
from grapfuzz.reports.drawing import Drawing, drawings
from grapfuzz.reports.figures import CoverageTable, Sample
from grapfuzz.reports.issue import issue_text
from grapfuzz.reports.templating import render
from grapfuzz.reports.wording import ranked, status


@dataclass(frozen=True)
class _Side:
    drawings: list[Drawing]
    listing: str

    @staticmethod
    def of(rows: list[graphs.Row]) -> "_Side":
        return _Side(drawings(rows), graphs.listing(rows))


@dataclass(frozen=True)
class _Card:
    finding: Finding
    before: _Side
    after: _Side
    memory: Chart | None
    issue: str


def page(
    findings: Sequence[Finding],
    account: Account = Account(),
    *,
    timeline: Sequence[Sample] = (),
    coverage: CoverageTable | None = None,
) -> str:
    findings = ranked(findings)
    both: list[Finding | Run] = [*findings, *account.runs]
    return render(
        "page.html.j2",
        account=account,
        cards=list(map(_card, findings)),
        filters={
            "kind": Counter(each.kind.value for each in findings),
            "pass": Counter(sorted(each.guilty for each in findings)),
            "status": Counter(map(status, findings)),
        },
        new=sum(each.fails(strict=False) for each in findings),
        versions=sorted(
            {*(each.version for each in findings), *(run.tensorflow for run in account.runs)} - {""}
        ),
        optimizers=[OPTIMIZERS[name].title for name in sorted({each.optimizer for each in both})],
        last=timeline[-1] if timeline else None,
        charts=campaign_charts(timeline),
        coverage=coverage,
    )


def _card(finding: Finding) -> _Card:
    return _Card(
        finding,
        _Side.of(graphs.before(finding)),
        _Side.of(graphs.after(finding)),
        memory_chart(*finding.memory) if finding.memory else None,
        issue_text(finding),
    )
