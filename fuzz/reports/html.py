"""One self-contained page for an output folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.findings.catalogue import entry_of
from grapfuzz.findings.finding import Finding
from grapfuzz.reports import gaps
from grapfuzz.reports.account import Account, Run
from grapfuzz.reports.charts import Chart, campaign_charts, memory_chart
from grapfuzz.reports.excerpts import Excerpts, excerpts
from grapfuzz.reports.figures import CoverageTable, Sample
from grapfuzz.reports.issue import issue_text
from grapfuzz.reports.pictures import Picture, pictures
from grapfuzz.reports.templating import render
from grapfuzz.reports.wording import ranked, scrubbed, status

_GROUPS = _REGRESSIONS, _SERIOUS, _MINOR, _UNLIKE, _KNOWN, _FIXED = (
    "Serious regressions",
    "New and serious",
    "New and minor",
    "Named like a known bug but triggered differently",
    "Known",
    "Fixed",
)


@dataclass(frozen=True)
class _Card:
    finding: Finding
    outcomes: Excerpts
    pictures: list[Picture]
    memory: Chart | None
    issue: str
    # Its cause comes from the catalogue that ships, and not from a user's own list.
    is_catalogued: bool
    # All that the search looks in.
    words: str


def page(
    findings: Sequence[Finding],
    account: Account = Account(),
    *,
    timeline: Sequence[Sample] = (),
    coverage: CoverageTable | None = None,
) -> str:
    findings = ranked(findings)
    both: list[Finding | Run] = [*findings, *account.runs]
    groups: dict[str, list[_Card]] = {name: [] for name in _GROUPS}
    for each in findings:
        groups[_group(each)].append(_card(each))
    by_optimizer = Counter(sorted(each.optimizer for each in findings))
    return render(
        "page.html.j2",
        account=account,
        count=len(findings),
        groups={name: cards for name, cards in groups.items() if cards},
        ids={each.id for each in findings},
        regressions=[each for each in findings if each.is_regression and not each.fixed],
        filters={
            "optimizer": by_optimizer if len(by_optimizer) > 1 else {},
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
        passes=gaps.passes(coverage) if coverage else [],
        rewrites=gaps.rewrites(coverage) if coverage else [],
    )


def _group(finding: Finding) -> str:
    if status(finding) != "new":
        return {"fixed": _FIXED, "unlike": _UNLIKE}.get(status(finding), _KNOWN)
    if not finding.fails(strict=False):
        return _MINOR
    return _REGRESSIONS if finding.is_regression else _SERIOUS


def _card(finding: Finding) -> _Card:
    drawn = pictures(finding)
    return _Card(
        finding,
        excerpts(finding.expected, finding.actual),
        drawn,
        memory_chart(*finding.memory) if finding.memory else None,
        issue_text(finding),
        entry_of(finding.signature) is not None,
        _words(finding, drawn),
    )


def _words(finding: Finding, drawn: list[Picture]) -> str:
    texts = (
        *(finding.id, finding.signature, finding.title, finding.kind.value, finding.rewrite or ""),
        *(finding.cause, finding.expected, finding.actual, *finding.stack, *(finding.needs or ())),
        *(node.op for node in finding.case.walk()),
        *(node.op for node in finding.after),
        *(sentence for each in drawn for sentence in each.sentences.values()),
    )
    return " ".join(dict.fromkeys(scrubbed(" ".join(texts)).lower().split()))
