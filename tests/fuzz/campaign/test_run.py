"""`grapfuzz run` and its neighbours, as a user calls them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from grapfuzz.corpus.optimizers.grappler import GRAPPLER

COMMAND = [sys.executable, "-m", "grapfuzz"]
RUN = ["run", "--engine", "random", "--seed", "1", "--jobs", "1", "--no-known"]


def grapfuzz(*arguments, cwd):
    return subprocess.run([*COMMAND, *arguments], cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """A run that gets Ctrl-C once it has shown a serious finding."""
    home = tmp_path_factory.mktemp("run")
    arguments = [*COMMAND, *RUN, "--time", "10m", "--json"]
    with subprocess.Popen(
        arguments, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        shown = []
        for line in process.stderr:
            shown.append(line)
            if line.split()[:2] in (["new", "error"], ["new", "wrong-value"]):
                break
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        output, rest = process.communicate()
    return home, process.returncode, json.loads(output), "".join(shown) + rest, family


def test_ctrl_c_keeps_every_finding_with_its_files(interrupted):
    home, status, result, _, _ = interrupted
    assert status == 1
    assert result["cases"] >= result["valid"] > 0
    assert any(finding["serious"] and not finding["known"] for finding in result["findings"])
    for finding in result["findings"]:
        assert {"case.json", "repro.py", "issue.md"} <= {
            path.name for path in (home / finding["path"]).iterdir()
        }
        assert finding["id"] in (home / "grapfuzz-out" / "report.html").read_text()


def test_no_process_and_none_of_tensorflows_noise_is_left(interrupted):
    *_, shown, family = interrupted
    assert ".cc:" not in shown
    assert "Traceback" not in shown
    _, alive = psutil.wait_procs(family, timeout=60)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
def test_a_script_needs_nothing_of_ours(interrupted):
    home, _, result, _, _ = interrupted
    script = home / result["findings"][0]["path"] / "repro.py"
    assert "grapfuzz" not in script.read_text()
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    stored = json.loads(script.with_name("finding.json").read_text())
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, stored["printed"].splitlines()[0])


@pytest.mark.slow
def test_bisect_notes_the_release_and_report_drafts_the_issue(interrupted):
    home, _, result, _, _ = interrupted
    name = result["findings"][0]["id"]
    done = grapfuzz("bisect", name, "--target", sys.executable, "--json", cwd=home)
    assert json.loads(done.stdout)["releases"] == {result["tensorflow"]: "shows"}
    draft = grapfuzz("report", name, "--format", "issue", cwd=home).stdout
    assert draft.strip() == Path(home, result["findings"][0]["path"], "issue.md").read_text().strip()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--time", "soon"], "not a duration"),
        (["run", "--focus", "everything"], "loops"),
        (["run", "--focus", "ConvertPow"], "did you mean ConvertPowStage?"),
        (["run", "--known", "absent.toml"], "absent.toml: No such file"),
        (["run", "--target", "no/such/python"], "no/such/python"),
        (["run", "--diff", "absent.diff"], "absent.diff: No such file"),
        (["report"], "not a grapfuzz output folder"),
        (["bisect", "nothing", "--target", "nightly"], "neither a finding's folder"),
    ],
)
def test_bad_usage_is_status_2_and_writes_nothing(tmp_path, arguments, cause):
    done = grapfuzz(*arguments, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_doctor_proves_what_it_can_detect(tmp_path):
    done = grapfuzz("doctor", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["detected"] == dict.fromkeys(["abort", "segfault", "hang", "leak"], True)
    assert json.loads(done.stdout)["target"]["rewrite switches"].startswith(f"{len(GRAPPLER.rewrites)} of")
