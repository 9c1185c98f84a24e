"""Findings as JUnit XML: one test for each, and one for the campaign, so that no report is empty."""

from collections.abc import Sequence

from junitparser import Failure, JUnitXml, Skipped, TestCase, TestSuite

from grapfuzz.findings.finding import Finding
from grapfuzz.reports.wording import comparison, ranked, scrubbed, status


def junit_xml(findings: Sequence[Finding], *, strict: bool) -> str:
    suite, report = TestSuite("grapfuzz"), JUnitXml()
    suite.add_testcases(
        [TestCase("campaign", "grapfuzz"), *(_test(each, strict) for each in ranked(findings))]
    )
    report.add_testsuite(suite)
    report.update_statistics()
    return str(report.tostring().decode())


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
