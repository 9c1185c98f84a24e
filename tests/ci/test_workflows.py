import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

CI = Path(__file__).parents[2] / "ci"
ACTION = yaml.safe_load((CI / "action.yml").read_text())
WORKFLOWS = sorted((CI / "workflows").glob("*.yml"))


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
    jobs = [job for path in WORKFLOWS for job in yaml.safe_load(path.read_text())["jobs"].values()]
    scripts = [step["run"] for each in (*jobs, ACTION["runs"]) for step in each["steps"] if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


@pytest.mark.parametrize(
    ("status", "fail_on_finding", "expected", "finished"),
    [(0, "true", 0, True), (1, "true", 1, True), (1, "false", 0, True), (3, "false", 3, False)],
)
def test_the_action_hides_a_finding_on_request_and_never_a_failure(
    tmp_path, status, fail_on_finding, expected, finished
):
    job = tmp_path / "weekly.sh"
    job.write_text(
        f"#!/bin/sh\nmkdir grapfuzz-reports\necho hello >grapfuzz-reports/summary.md\nexit {status}\n"
    )
    job.chmod(0o755)
    (tmp_path / "output").touch()
    variables = {
        "JOB": "weekly",
        "FAIL_ON_FINDING": fail_on_finding,
        "GITHUB_ACTION_PATH": str(tmp_path),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": "output",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    script = ACTION["runs"]["steps"][-1]["run"]
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=os.environ | variables)
    assert done.returncode == expected
    assert ((tmp_path / "output").read_text() == "finished=true\n") == finished
    assert (tmp_path / "summary").read_text() == "hello\n"
