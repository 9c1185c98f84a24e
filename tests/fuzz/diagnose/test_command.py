"""`grapfuzz diagnose`, from the outside. tests/benchmarks/diagnose_examples.py runs the slow examples."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


def diagnose(out, *arguments):
    command = [sys.executable, "-m", "grapfuzz", "diagnose", "--json", "--out", out, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_missing_kernel_is_blamed_on_the_memory_optimizer(tmp_path):
    ended = diagnose(tmp_path, EXAMPLES / "large_batch_on_xla_cpu.py", "--runs", "2", "--no-known")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"]) == (1, "optimizer")
    assert "NO_MEM_OPT" in report["workaround"]
    assert "No registered 'Assign' OpKernel" in report["explanation"][2]
    assert "several times" in ended.stderr.partition("\n")[0]
    (finding,) = report["findings"]
    assert (finding["kind"], finding["pass"]) == ("kernel-gap", "memory_optimizer")
    assert "AddN" in finding["ops"]
    assert Path(finding["path"], "repro.py").is_file()


def test_an_uninitialized_variable_is_named(tmp_path):
    ended = diagnose(tmp_path, EXAMPLES / "variable_in_second_session.py")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"], report["findings"]) == (0, "fails-anyway", [])
    assert "The variable 'dense/kernel' has no value where it is read." in report["explanation"]


def test_arguments_reach_a_script_that_runs_no_graph(tmp_path):
    (tmp_path / "plain.py").write_text("import sys; assert sys.argv[1:] == ['--out', 'x']")
    ended = diagnose(tmp_path / "out", tmp_path / "plain.py", "--", "--out", "x")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"], report["cases"]) == (0, "no-divergence", 1)


@pytest.mark.parametrize("content", [None, b"", b"\x08\x00"])
def test_bad_input(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.py").write_bytes(content)
    ended = diagnose(tmp_path / "out", tmp_path / "bad.py")
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (2, "", 1)
    assert "bad.py" in ended.stderr
