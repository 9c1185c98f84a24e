import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

CI = Path(__file__).parents[2] / "ci"
ACTION = yaml.safe_load((CI / "action.yml").read_text())
WORKFLOWS = sorted((CI / "workflows").glob("*.yml"))
JOBS = [job for path in WORKFLOWS for job in yaml.safe_load(path.read_text())["jobs"].values()]
STEPS = [step for each in (*JOBS, ACTION["runs"]) for step in each["steps"]]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; conda-forge has it")


def test_workflows_pass_actionlint(tmp_path):
    # Laid out as on a runner, so that the action's inputs and outputs are checked too.
    (tmp_path / ".git").mkdir()
    shutil.copytree(CI, tmp_path / ".grapfuzz/ci")
    shutil.copytree(CI / "workflows", tmp_path / ".github/workflows")
    done = subprocess.run([tool("actionlint")], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_scripts_pass_shellcheck():
    done = subprocess.run([tool("shellcheck"), "-x", *CI.glob("*.sh")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_no_expression_is_pasted_into_a_script():
    scripts = [step["run"] for step in STEPS if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


def test_a_fork_gets_the_same_settings():
    assert not [path.name for path in WORKFLOWS if "vars." in path.read_text()]


def test_the_night_is_whole_in_a_private_repository_too():
    compare, shard, merge = yaml.safe_load((CI / "workflows/grapfuzz-nightly.yml").read_text())[
        "jobs"
    ].values()
    (inputs,) = (step["with"] for step in merge["steps"] if step.get("id") == "grapfuzz")
    assert inputs["shard-count"] == len(shard["strategy"]["matrix"]["shard"])
    assert len({tuple(each["strategy"]["matrix"]["optimizer"]) for each in (compare, shard, merge)}) == 1
    assert merge["permissions"]["actions"] == "read"
    assert all("token" in step["with"] for step in STEPS if "repository" in step.get("with", ()))


def test_no_cache_holds_the_output_folder():
    cached = [step["with"]["path"] for step in STEPS if step.get("uses", "").startswith("actions/cache")]
    assert cached == ["wheels/base", "~/.cache/grapfuzz/graphs"]


def test_no_action_needs_node_20():
    first_on_node_24 = {"checkout": 5, "setup-python": 6, "cache": 5, "upload-artifact": 6}
    first_on_node_24 |= {"download-artifact": 7, "codeql-action": 4}
    used = [step["uses"] for step in STEPS if "@" in step.get("uses", "")]
    assert used
    for name, _, major in (each.partition("@v") for each in used):
        assert int(major) >= first_on_node_24[name.split("/")[1]], name


def last_step(home, job, script, **variables):
    """The action's, as a runner starts it, with this script for the job's."""
    action = shutil.copytree(CI, home / "action")
    (action / f"{job}.sh").write_text(f"#!/bin/bash\nmkdir grapfuzz-reports\ncd grapfuzz-reports\n{script}\n")
    (home / "output").touch()
    variables |= {
        "JOB": job,
        "GITHUB_ACTION_PATH": str(action),
        "GITHUB_REPOSITORY": "us/ours",
        "GITHUB_WORKFLOW_REF": "us/ours/.github/workflows/a@b.yml@refs/heads/main",
        "RUNNER_TEMP": str(home),
        "GITHUB_OUTPUT": "output",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    command = ["bash", "-eo", "pipefail", "-c", ACTION["runs"]["steps"][-1]["run"] + "\n:"]
    environment = os.environ | {"FAIL_ON_FINDING": "true"} | variables
    return subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("status", "fail_on_finding", "expected", "finished"),
    [(0, "true", 0, True), (1, "true", 1, True), (1, "false", 0, True), (3, "false", 3, False)],
)
def test_the_action_hides_a_finding_on_request_and_never_a_failure(
    tmp_path, status, fail_on_finding, expected, finished
):
    script = f"echo $GRAPFUZZ_ANCHOR >summary.md; exit {status}"
    with last_step(tmp_path, "weekly", script, FAIL_ON_FINDING=fail_on_finding) as step:
        step.communicate()
    assert step.returncode == expected
    assert ((tmp_path / "output").read_text() == "finished=true\n") == finished
    assert (tmp_path / "summary").read_text() == ".github/workflows/a@b.yml\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancellation_reaches_the_job(tmp_path, number):
    script = (
        "trap 'echo cancelled >summary.md; exit' TERM; sleep 0.2; echo ready; while :; do sleep 0.1; done"
    )
    with last_step(tmp_path, "weekly", script) as step:
        assert "ready\n" in step.stdout
        step.send_signal(number)
        step.communicate()
    assert (tmp_path / "summary").read_text() == "cancelled\n"


def test_a_lone_artifact_is_a_shard(tmp_path):
    (tmp_path / "shards/corpus").mkdir(parents=True)
    (tmp_path / "shards/grapfuzz.json").touch()
    with last_step(tmp_path, "nightly-merge", 'echo "$@" >summary.md', SHARDS="shards") as step:
        step.communicate()
    assert (tmp_path / "summary").read_text() == "shards\n"
