"""Whole campaigns on given cases, with one job in this process."""

import contextlib
import dataclasses
import json
import logging
import shutil
from pathlib import Path

import pytest
import reference
from campaigning import Mended, OneJob
from msgspec.structs import replace
from typer.testing import CliRunner

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import JobLost, Setup
from grapfuzz.cli import app
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.errors import Fault
from grapfuzz.findings.catalogue import catalogue, entry_named, entry_of
from grapfuzz.oracles.judge import Judgement
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry

FORMAT_1 = Path(__file__).parents[2] / "format-1"
STACKING = "arithmetic_optimizer | ReplacePackWithTileReshape | later output"


@pytest.fixture(scope="module")
def job():
    with contextlib.closing(Job(Setup(0, "random"), 0)) as job:
        yield job


@pytest.fixture
def run(job, tmp_path, monkeypatch):
    """Gives the exit status and the JSON of a run on these reference cases."""
    monkeypatch.setattr("grapfuzz.campaign.launch.local_jobs", lambda *_: contextlib.nullcontext(OneJob(job)))
    monkeypatch.setattr(job._known, "uses", 0)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*names, options=()):
        for name in names:
            Folder(tmp_path).add_to_corpus(Entry(reference.load(name)))
        done = CliRunner().invoke(
            app, ["run", "--cases", str(len(names) or 1), "--out", str(tmp_path), "--json", *options]
        )
        return done.exit_code, json.loads(done.stdout) if done.stdout else done.exception

    return run


def test_a_known_bug_is_counted_and_shown_as_its_entry_has_it(run, monkeypatch):
    for costly in ("triage.pipeline.reduced", "campaign.job.write_up"):
        monkeypatch.delattr(f"grapfuzz.{costly}")
    status, result = run("stack_of_second_output", "stack_in_dead_branch")
    (finding,) = result["findings"]
    assert (status, finding["signature"], finding["count"], result["faults"]) == (0, STACKING, 2, 0)
    assert (finding["rewrite"], finding["unlike"]) == ("ReplacePackWithTileReshape", False)
    assert "tf.stack" in Path(finding["path"], "repro.py").read_text()
    assert (result["short_cut"]["used"], result["stages"]["naming"]) == (2, 0)
    assert sum(result["stages"].values()) == pytest.approx(result["cpu_seconds"], abs=1)


def test_what_has_an_entrys_name_without_its_trigger_is_kept_as_unlike(run, monkeypatch, tmp_path):
    others = [each for each in catalogue() if each.bug.name != STACKING]
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", lambda: others)
    status, result = run("stack_of_second_output", "stack_in_dead_branch")
    (finding,) = result["findings"]
    assert (status, finding["signature"], finding["count"]) == (0, f"{STACKING} (unlike its entry)", 2)
    assert finding["unlike"] and "tf.stack" in Path(finding["path"], "repro.py").read_text()
    assert "| unlike |" in CliRunner().invoke(app, ["report", str(tmp_path), "--format", "markdown"]).stdout


@pytest.mark.parametrize("is_wrong", [False, True])
def test_the_audit_counts_and_corrects_a_wrong_short_cut(run, job, monkeypatch, is_wrong):
    right, sibling = entry_of(STACKING), entry_named("pack-with-tile-reshape-dtype")
    too_wide = replace(sibling.bug, hallmarks=(" & ".join(["op Pack"] * 9),), signs=right.bug.signs)
    entries = [right, *[dataclasses.replace(sibling, bug=too_wide)] * is_wrong]
    monkeypatch.setattr("grapfuzz.triage.recognizing.Match.has_a_rival", False)
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", lambda: entries)
    monkeypatch.setattr(job, "setup", dataclasses.replace(job.setup, audit_every=1))
    _, result = run("stack_of_second_output")
    assert result["short_cut"] == {"used": 1, "audited": 1, "wrong": is_wrong, "unconfirmed": 0, "avoided": 0}
    assert [each["signature"] for each in result["findings"]] == [STACKING]


def test_a_sign_that_the_oracles_do_not_confirm_makes_no_finding(run, monkeypatch):
    monkeypatch.setattr("grapfuzz.campaign.job.judge", lambda _: Judgement())
    _, result = run("stack_of_second_output")
    assert (result["findings"], result["short_cut"]["used"]) == ([], 0)


def test_the_debug_log_has_each_experiment_and_its_answer(run, monkeypatch, tmp_path):
    monkeypatch.setattr("grapfuzz.triage.log._log", logging.Logger("triage"))
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", tuple)
    run("bitcast_narrow_twice", options=["--debug-log", str(tmp_path / "triage.log")])
    log = (tmp_path / "triage.log").read_text()
    assert all(each in log for each in ("wrong-value or the like? no", "? yes", "its name is arithmetic"))


def test_a_known_bug_that_the_base_lacks_is_a_regression(run, job, monkeypatch):
    monkeypatch.setitem(job.__dict__, "base", Mended(job.lab, "ReplacePackWithTileReshape"))
    status, result = run("stack_of_second_output", "bitcast_narrow_twice")
    assert status == 1
    assert [(each["signature"], each["known"]) for each in result["findings"]] == [
        (f"{STACKING} | regression", False)
    ]


@pytest.fixture
def waiting_regression(run, job, monkeypatch):
    """A run that ends before it gets to its one suspect."""
    monkeypatch.setitem(job.__dict__, "base", Mended(job.lab, "ReplacePackWithTileReshape"))
    with monkeypatch.context() as patch:
        patch.setattr("grapfuzz.campaign.backlog.Backlog.take", lambda *_, **__: None)
        return run("stack_of_second_output")


def test_a_run_does_not_pass_while_a_regression_waits(waiting_regression):
    status, result = waiting_regression
    assert (status, result["untriaged"], result["findings"]) == (3, 1, [])
    assert "the base target does not show" in result["problem"]


def test_a_suspect_waits_on_disk_until_its_outcome_is_stored(waiting_regression, run, tmp_path, monkeypatch):
    def no_room(*_, **__):
        raise Fault("no room")

    (suspect,) = Folder(tmp_path).suspects()
    shutil.rmtree(tmp_path / "corpus")
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "update_finding", no_room)
        assert isinstance(run("legal_log1p")[1], Fault)
    assert (Folder(tmp_path).suspects(), Folder(tmp_path).account().problems) == ([suspect], ["no room"])
    assert (run("legal_log1p")[0], Folder(tmp_path).suspects()) == (1, [])


def test_a_suspect_that_kills_every_job_blocks_no_run(waiting_regression, run, job, tmp_path, monkeypatch):
    def dies(*_):
        raise JobLost

    shutil.rmtree(tmp_path / "corpus")
    monkeypatch.setattr(job, "triage", dies)
    _, result = run("legal_log1p")
    assert (result["cases"], result["inconclusive"], Folder(tmp_path).suspects()) == (1, 1, [])


def test_fresh_and_focus_change_nothing_for_later_runs(run, tmp_path, monkeypatch):
    seeds = tuple(map(reference.load, ("legal_log1p", "legal_log_softmax", "legal_size_ratio")))
    monkeypatch.setattr("grapfuzz.campaign.launch.starting_corpus", lambda _: seeds)
    run(options=["--fresh"])
    assert Folder(tmp_path).progress().rechecked == {}
    run(options=["--focus", "loops"])
    for count in (1, 2):
        run()
        assert Folder(tmp_path).progress().seeds_run == set(map(digest, seeds[:count]))


def test_a_run_for_xla_leaves_grapplers_cases_alone(run, tmp_path):
    _, result = run("stack_of_second_output", options=["--optimizer", "xla"])
    assert result["optimizer"] == Folder(tmp_path).last_runs()[0].optimizer == "xla"
    assert STACKING not in [each["signature"] for each in result["findings"]]


def test_a_run_of_no_cases_is_not_green_though_the_one_before_was(run, tmp_path):
    def summary():
        return CliRunner().invoke(app, ["report", str(tmp_path), "--format", "markdown"]).stdout

    assert run("legal_log1p")[0] == 0
    assert summary().startswith("## grapfuzz: nothing new")
    assert run(options=["--time", "0s"])[0] == 3
    assert summary().startswith("## grapfuzz: nothing was fuzzed")


def test_a_run_whose_triage_faults_does_not_pass_and_keeps_the_case(run, tmp_path, monkeypatch):
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", tuple)
    monkeypatch.setattr("grapfuzz.campaign.job.sort_out", lambda *_: 1 / 0)
    status, result = run("stack_of_second_output", "legal_log1p")
    assert (status, result["inconclusive"]) == (3, 1)
    assert [case for case, _ in Folder(tmp_path).inconclusive()] == [reference.load("stack_of_second_output")]


def test_a_folder_of_format_1_goes_on_counting(run, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    before = {each.id: each for each in Folder(tmp_path).findings()}
    _, result = run(options=["--cases", "2"])
    after = {each.id: each for each in Folder(tmp_path).findings()}
    assert (result["faults"], result["untriaged"], Folder(tmp_path).suspects()) == (0, 0, [])
    for name, old in before.items():
        assert (after[name].first_seen, after[name].count > old.count) == (old.first_seen, True)
