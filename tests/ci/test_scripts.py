"""The jobs of ci/, run for real on a folder that holds one live bug's case."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import reference
from junitparser import JUnitXml
from msgspec.structs import replace

from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.progress import Reached
from grapfuzz.store.records import Entry

pytestmark = pytest.mark.tensorflow

CI = Path(__file__).parents[2] / "ci"
# The one case is the stored one, so nothing is left to chance.
BRIEFLY = ("--cases", "1", "--jobs", "1", "--engine", "random", "--no-known")
OUT = "-a folder; $(touch owned)"


def start(home, job, *arguments, **variables):
    environment = {f"GRAPFUZZ_{name.upper()}": value for name, value in ({"out": OUT} | variables).items()}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.Popen(
        [CI / f"{job}.sh", *arguments],
        cwd=home,
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
    )


def status_of(*arguments, **variables):
    job = start(*arguments, **variables)
    print(job.communicate()[1])
    return job.returncode


def report(home, name):
    return (home / "grapfuzz-reports" / name).read_text()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    Folder(home / OUT).add_to_corpus(Entry(reference.load("stack_of_second_output")))
    return home, status_of(home, "nightly-shard", *BRIEFLY, target=sys.executable)


@pytest.fixture
def home(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "home")


def test_a_first_run_fails_on_a_new_bug(first_run):
    home, status = first_run
    assert status == 1
    assert "1 new finding" in report(home, "summary.md")
    assert JUnitXml.fromfile(str(home / "grapfuzz-reports/junit.xml")).failures == 1
    (result,) = json.loads(report(home, "findings.sarif"))["runs"][0]["results"]
    assert "tensorflow" in report(home, result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
    assert "arithmetic_optimizer" in report(home, "report.html")
    assert not (home / "owned").exists()


@pytest.mark.slow
def test_the_sarif_meets_its_schema(first_run):
    if not (schema := os.environ.get("SARIF_SCHEMA")):
        pytest.skip("set SARIF_SCHEMA to the path of OASIS's sarif-schema-2.1.0.json")
    pytest.importorskip("jsonschema").validate(
        json.loads(report(first_run[0], "findings.sarif")), json.loads(Path(schema).read_bytes())
    )


@pytest.mark.slow
def test_a_replay_passes_once_one_bug_is_accepted_and_another_is_fixed(home):
    folder = Folder(home / OUT)
    (live,) = folder.findings()
    gone = replace(live, id="gone", signature="gone", case=reference.load("legal_log1p"))
    Ledger(folder, {}, "1.13.1").add(gone)
    (home / "known bugs.toml").write_text(report(home, "accept.toml"))
    assert status_of(home, "pull-request", *BRIEFLY, known="known bugs.toml") == 0
    assert "nothing new" in report(home, "summary.md")
    standings = {each.id: (each.known, each.fixed, each.count > 1) for each in folder.findings()}
    assert standings == {live.id: (True, False, True), "gone": (False, True, False)}


@pytest.mark.slow
def test_a_bug_that_is_back_does_not_fail_a_pull_request_whose_base_shows_it(home):
    folder = Folder(home / OUT)
    Ledger(folder, {}, "1.13.1").mark_fixed(*folder.findings())
    assert status_of(home, "pull-request", *BRIEFLY, base_target=sys.executable) == 0
    assert [(each.fixed, each.inherited) for each in folder.findings()] == [(False, True)]


@pytest.mark.slow
def test_a_night_compares_with_the_build_that_the_folder_was_last_fuzzed_on(home, tmp_path):
    assert status_of(tmp_path, "nightly-compare") == 0
    assert "first night" in report(tmp_path, "summary.md")
    # No index has this one, so the message shows what was asked for.
    Folder(home / OUT).update_progress(lambda stored: stored.after_run("grappler", Reached("0.1.0"), ()))
    job = start(home, "nightly-compare", *BRIEFLY, target=sys.executable)
    assert "TensorFlow 0.1 is too old" in job.communicate()[1]
    assert (
        status_of(home, "nightly-compare", *BRIEFLY, target=sys.executable, base_target=sys.executable) == 0
    )
    assert "Graphs that changed: 0" in report(home, "summary.md")


@pytest.mark.slow
def test_a_broken_target_is_neither_a_pass_nor_a_finding(home):
    broken = home / "python"
    broken.write_text("#!/bin/sh\necho 'No module named tensorflow' >&2\nexit 1\n")
    broken.chmod(0o755)
    assert status_of(home, "pull-request", *BRIEFLY, target=str(broken)) == 3
    assert "nothing was fuzzed" in report(home, "summary.md")
    assert "No module named tensorflow" in report(home, "summary.md")
    assert JUnitXml.fromfile(str(home / "grapfuzz-reports/junit.xml")).errors == 1


@pytest.mark.slow
def test_a_shard_that_never_starts_does_not_pass_its_folder_off_as_its_own(home):
    shutil.copytree(home / OUT, home / "good")
    assert status_of(home, "nightly-shard", *BRIEFLY, target="no/such/python") == 2
    assert "could not finish" in report(home, "summary.md")
    assert not (home / "grapfuzz-reports/junit.xml").exists()
    assert status_of(home, "nightly-merge", "good", OUT, "missing", out="merged") == 3
    assert "2 of 3 shards failed" in report(home, "summary.md")
    assert len(Folder(home / "merged").findings()) == 1


@pytest.mark.slow
def test_a_pull_request_aims_at_its_change_and_its_alert_stands_on_the_pass(home):
    source = Path("tensorflow/core/grappler/optimizers/arithmetic_optimizer.cc")
    (home / source).parent.mkdir(parents=True)
    git = ["git", "-C", home, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for body in ("old", "new"):
        (home / source).write_text(f"class LogSoftmaxStage {{\n public:\n  {body}();\n}};\n")
        subprocess.run([*git, "add", source], check=True)
        subprocess.run([*git, "commit", "-qm", body], check=True)
    assert status_of(home, "pull-request", *BRIEFLY, base_ref="HEAD^") == 1
    assert "aimed at LogSoftmaxStage" in report(home, "summary.md")
    (result,) = json.loads(report(home, "findings.sarif"))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == str(source)


@pytest.mark.slow
def test_a_cancelled_job_still_reports(tmp_path):
    job = start(tmp_path, "pull-request", "--jobs", "1", "--engine", "random", "--seed", "1")
    assert any(line.startswith("Fuzzing") for line in job.stderr)
    job.send_signal(signal.SIGTERM)
    job.communicate()
    assert (job.returncode == 3) == ("nothing was fuzzed" in report(tmp_path, "summary.md"))
    assert "stopped by a signal" in report(tmp_path, "summary.md")
    assert Folder(tmp_path / OUT).progress().version


def test_the_merge_fails_on_a_shards_finding(home):
    shutil.copytree(home / OUT, home / "copy")
    assert status_of(home, "nightly-merge", OUT, "copy", out="merged") == 1
    assert Folder(home / "merged").findings() == Folder(home / OUT).findings()
    assert status_of(home, "nightly-merge", "no-shard", out="merged") == 2


@pytest.mark.slow
def test_the_weekly_job_reports_coverage(home):
    assert status_of(home, "weekly", "--quick", target=sys.executable) == 0
    assert json.loads(report(home, "coverage.json"))["rewrites"]
    assert "Rewrites fired" in report(home, "summary.md")
