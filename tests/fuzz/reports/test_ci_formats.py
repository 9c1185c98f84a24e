import json
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from grapfuzz.reports.junit import junit_xml
from grapfuzz.reports.sarif import sarif_json
from grapfuzz.reports.summary import markdown


def run_of(findings, strict=False):
    (run,) = json.loads(sarif_json(findings, strict=strict))["runs"]
    return run


@pytest.mark.parametrize(("strict", "failures"), [(False, 1), (True, 2)])
def test_only_what_is_new_and_serious_or_strict_fails_a_job(findings, strict, failures):
    suite = ElementTree.fromstring(junit_xml(findings, strict=strict)).find("testsuite")
    assert len(suite.findall("testcase/failure")) == int(suite.get("failures")) == failures
    assert len(suite.findall("testcase/skipped")) == 3 - failures
    assert [each["level"] for each in run_of(findings, strict)["results"]].count("error") == failures
    assert markdown(findings, strict=strict).startswith(f"## grapfuzz: {failures} new finding")


def test_a_clean_run_still_reports():
    assert len(ElementTree.fromstring(junit_xml([], strict=True)).findall("testsuite/testcase")) == 1
    assert run_of([])["results"] == []
    assert "nothing new" in markdown([])


def test_each_live_finding_is_a_result_under_its_rule(findings):
    run = run_of(findings)
    rules = run["tool"]["driver"]["rules"]
    assert [rules[each["ruleIndex"]]["id"] for each in run["results"]] == ["wrong-value", "leak", "precision"]
    assert [bool(each["suppressions"]) for each in run["results"]] == [False, True, False]


def test_a_fingerprint_follows_the_root_cause_alone(finding):
    elsewhere = replace(finding, version="2.23.0", count=9, actual="other", script="other")
    ours, same, other = (
        run_of([each])["results"][0]["partialFingerprints"]
        for each in (finding, elsewhere, replace(finding, signature="x"))
    )
    assert ours == same != other


def test_hostile_text_stays_text(hostile):
    report = ElementTree.fromstring(junit_xml([hostile], strict=False))
    assert "<script>" in report.find(".//failure").text and report.find(".//script") is None
    message = run_of([hostile])["results"][0]["message"]["text"]
    assert "{{0}}" in message and "](" not in message
