import json
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from grapfuzz.reports.account import Account, Run
from grapfuzz.reports.html import page
from grapfuzz.reports.junit import junit_xml
from grapfuzz.reports.sarif import sarif_json
from grapfuzz.reports.summary import markdown

GOOD = Run(seed=4711, tensorflow="2.22.0", cases=1234, valid=1200, inconclusive=17, untriaged=29, failure="")
FUZZED = Account((GOOD,))


def run_of(findings, strict=False, account=FUZZED):
    (run,) = json.loads(sarif_json(findings, account, strict=strict))["runs"]
    return run


def reports_of(account):
    return [
        junit_xml([], account, strict=False),
        sarif_json([], account, strict=False),
        markdown([], account),
        page([], account),
    ]


def greens(account):
    junit, sarif, summary, html = reports_of(account)
    return [
        ElementTree.fromstring(junit).get("errors") == "0",
        json.loads(sarif)["runs"][0]["invocations"][0]["executionSuccessful"],
        "nothing new" in summary,
        'class="alarm"' not in html,
    ]


@pytest.mark.parametrize(("strict", "failures"), [(False, 1), (True, 2)])
def test_only_what_is_new_and_serious_or_strict_fails_a_job(findings, strict, failures):
    suite = ElementTree.fromstring(junit_xml(findings, FUZZED, strict=strict)).find("testsuite")
    assert len(suite.findall("testcase/failure")) == int(suite.get("failures")) == failures
    assert len(suite.findall("testcase/skipped")) == 3 - failures
    assert [each["level"] for each in run_of(findings, strict)["results"]].count("error") == failures
    assert markdown(findings, FUZZED, strict=strict).startswith(f"## grapfuzz: {failures} new finding")


def test_a_clean_run_is_green_and_says_what_it_did():
    assert greens(FUZZED) == [True] * 4
    for text in reports_of(FUZZED):
        for fact in ("1,234 cases", "TensorFlow 2.22.0", "seed 4711", "17 inconclusive", "29 untriaged"):
            assert fact in text


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ((), "nothing was fuzzed"),
        ((replace(GOOD, cases=0, valid=0),), "nothing was fuzzed"),
        ((replace(GOOD, valid=0),), "no case was judged"),
        ((Run(seed=1, cases=9, valid=9),), "it was killed"),
        ((GOOD, replace(GOOD, shard="b", failure="the disk is full")), "the disk is full"),
    ],
)
def test_no_report_is_green_unless_every_run_has_fuzzed(runs, words):
    assert greens(Account(runs)) == [False] * 4
    assert all(words in text.lower() for text in reports_of(Account(runs)))


def test_only_a_new_finding_is_a_result_and_it_stands_under_its_rule(findings, finding):
    run = run_of([*findings, replace(finding, id="inherited", inherited=True)])
    rules = run["tool"]["driver"]["rules"]
    assert [rules[each["ruleIndex"]]["id"] for each in run["results"]] == ["wrong-value", "precision"]


def test_a_failure_and_a_name_stay_text():
    text = "<script>[a](b)\x1b\udcff"
    for report in reports_of(Account((replace(GOOD, shard=text, failure=text),), (text,)))[::3]:
        assert "<script>[" not in report
        assert b"\x1b" not in report.encode()


def test_a_fingerprint_follows_the_root_cause_alone(finding):
    elsewhere = replace(finding, version="2.23.0", count=9, actual="other", script="other")
    ours, same, other = (
        run_of([each])["results"][0]["partialFingerprints"]
        for each in (finding, elsewhere, replace(finding, signature="x"))
    )
    assert ours == same != other


def test_hostile_text_stays_text(hostile):
    report = ElementTree.fromstring(junit_xml([hostile], FUZZED, strict=False))
    assert "<script>" in report.find(".//failure").text and report.find(".//script") is None
    message = run_of([hostile])["results"][0]["message"]["text"]
    assert "{{0}}" in message and "](" not in message
