"""`grapfuzz diagnose`, from the outside. tests/benchmarks/diagnose_examples.py runs the slow examples."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"


def diagnose(out, *arguments):
    command = [sys.executable, "-m", "grapfuzz", "diagnose", "--json", "--out", out, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


PRINTS_A_WRONG_VALUE = """
import time
import tensorflow as tf

@tf.function
def second_half_twice(x):
    _, second = tf.split(x, 2)
    return tf.stack([second, second])

print("started at", time.time())
print(second_half_twice(tf.constant([1.0, 2.0, 3.0, 4.0])).numpy().tolist())
"""


def test_a_wrong_value_is_blamed_captured_and_reduced(tmp_path):
    (tmp_path / "wrong.py").write_text(PRINTS_A_WRONG_VALUE)
    ended = diagnose(tmp_path / "out", tmp_path / "wrong.py", "--runs", "2", "--no-known")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"]) == (1, "optimizer")
    assert "off: it prints [[3.0, 4.0], [3.0, 4.0]]" in report["explanation"]
    assert '"arithmetic_optimization": False' in report["workaround"]
    assert "several times" in ended.stderr.partition("\n")[0]
    (finding,) = report["findings"]
    assert (finding["kind"], finding["pass"]) == ("wrong-value", "arithmetic_optimizer")
    assert "Pack" in finding["ops"]
    assert Path(finding["path"], "repro.py").is_file()


def test_an_uninitialized_variable_is_named(tmp_path):
    ended = diagnose(tmp_path, EXAMPLES / "variable_in_second_session.py")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"], report["findings"]) == (0, "fails-anyway", [])
    assert report["explanation"][1].startswith("off: FailedPrecondition: Could not find variable")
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
