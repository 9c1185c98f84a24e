"""Findings as JUnit XML: one test for each, and one for each run, which fails unless it has fuzzed."""

from collections.abc import Iterator, Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from grapfuzz.findings.finding import Finding
from grapfuzz.reports.account import Account, Run
from grapfuzz.reports.wording import comparison, ranked, scrubbed, status


def junit_xml(findings: Sequence[Finding], account: Account, *, strict: bool) -> str:
    suite, report = TestSuite("grapfuzz"), JUnitXml()
    suite.add_testcases([*_campaigns(account), *(_test(each, strict) for each in ranked(findings))])
    if account.totals:
        suite.add_property("folder", scrubbed(str(account.totals)))
    report.add_testsuite(suite)
    report.update_statistics()
    return str(report.tostring().decode())


def _campaigns(account: Account) -> Iterator[object]:
    for run in account.runs or (Run(failure=account.problems[0]),):
        test = TestCase(scrubbed(run.name), "grapfuzz", run.seconds)
        test.system_out = scrubbed(f"{run.label}: {run}")
        test.result = [Error(scrubbed(run.problem))] if run.problem else []
        yield test
    for name in account.damaged:
        test = TestCase(scrubbed(name), "grapfuzz.damaged")
        test.result = [Skipped("it was damaged, and is set aside")]
        yield test


def _test(finding: Finding, strict: bool) -> object:
    test, title = (
        TestCase(scrubbed(finding.id), scrubbed(f"grapfuzz.{finding.guilty}")),
        scrubbed(finding.title),
    )
    if finding.fails(strict=strict):
        failure = Failure(title, finding.kind.value)
        failure.text = comparison(finding)
        test.result = [failure]
        test.system_out = scrubbed(finding.script)
    elif not finding.fixed:
        test.result = [Skipped(f"{'minor' if status(finding) == 'new' else status(finding)}: {title}")]
    return test
