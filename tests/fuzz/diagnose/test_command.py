"""`grapfuzz diagnose`, from the outside. tests/benchmarks/diagnose_examples.py runs the slow examples."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.tensorflow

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


def report_on(tmp_path, text, *arguments):
    (tmp_path / "script.py").write_text(text)
    ended = diagnose(tmp_path / "out", tmp_path / "script.py", "--runs", "2", *arguments)
    return ended.returncode, json.loads(ended.stdout)


TRAINS_IN_SILENCE = """
import keras
import numpy as np
import tensorflow as tf

pairs = keras.Input((2, 3))
_, second = keras.ops.unstack(keras.layers.Dense(3, name="projection")(pairs), axis=1)
twice = keras.layers.Dropout(0.1)(keras.ops.stack([second, second], axis=1))
model = keras.Model(pairs, keras.layers.Dense(1)(keras.layers.Flatten()(twice)))
model.compile("sgd", "mse")
data = tf.data.Dataset.from_tensor_slices((np.random.rand(8, 2, 3), np.random.rand(8, 1)))
model.fit(data.shuffle(8).batch(4, drop_remainder=True), verbose=0)
"""


@pytest.mark.slow
def test_an_unseeded_fit_that_prints_nothing_gets_its_known_bug_and_its_layer(tmp_path):
    status, report = report_on(tmp_path, TRAINS_IN_SILENCE)
    (finding,) = report["findings"]
    assert (status, report["verdict"], report["workaround_verified"]) == (1, "optimizer", True)
    assert (finding["rewrite"], finding["known"]) == ("ReplacePackWithTileReshape", True)
    assert "projection" in " ".join(finding["where"]["layers"])


@pytest.mark.slow
def test_an_eagerly_built_dataset_gets_a_repro(tmp_path):
    text = "import tensorflow as tf; print(list(tf.data.Dataset.range(5).shuffle(5).repeat(0)))"
    _, report = report_on(tmp_path, text)
    (finding,) = report["findings"]
    assert (finding["rewrite"], finding["known"]) == ("ShuffleAndRepeatFusion", True)
    assert "dataset.with_options" in report["workaround"]
    assert report["workaround_verified"]


@pytest.mark.slow
def test_auto_clustering_is_judged_against_xla(tmp_path):
    _, report = report_on(tmp_path, (EXAMPLES / "shifted_rows_under_xla.py").read_text())
    (finding,) = report["findings"]
    assert (finding["optimizer"], finding["pass"], finding["kind"]) == ("xla", "algsimp", "wrong-value")
    assert "--xla_disable_hlo_passes=algsimp" in report["workaround"]
    assert report["workaround_verified"]


@pytest.mark.slow
def test_xlas_own_random_numbers_are_no_bug(tmp_path):
    text = """import tensorflow as tf
print(tf.function(lambda x: x * tf.random.uniform([4], seed=3), jit_compile=True)(tf.ones(4)))"""
    status, report = report_on(tmp_path, text)
    assert (status, report["verdict"], report["findings"]) == (0, "no-divergence", [])
    assert "XLA draws its own random numbers" in " ".join(report["explanation"])


HIDES_IT = """
import tensorflow as tf

@tf.function
def label(x):
    return tf.argmax(tf.stack([tf.unstack(x)[1]] * 2) + [0.0, 50.0], 1)

print(label(tf.constant([[1.0, 2.0], [3.0, 4.0]])))
"""


@pytest.mark.slow
def test_a_wrong_tensor_behind_equal_results_is_found(tmp_path):
    status, report = report_on(tmp_path, HIDES_IT)
    assert (status, [each["rewrite"] for each in report["findings"]]) == (1, ["ReplacePackWithTileReshape"])


@pytest.mark.slow
def test_an_uninitialized_variable_is_named(tmp_path):
    ended = diagnose(tmp_path, EXAMPLES / "variable_in_second_session.py")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"], report["findings"]) == (3, "fails-anyway", [])
    assert report["explanation"][1].startswith("off: FailedPrecondition: Could not find variable")
    assert "The variable 'dense/kernel' has no value where it is read." in report["explanation"]
    command = [sys.executable, "-m", "grapfuzz", "reduce", report["graph"], "--json"]
    (result,) = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout)[
        "findings"
    ]
    assert (result["verdict"], "Could not find variable" in result["message"]) == ("fails-anyway", True)


@pytest.mark.slow
def test_arguments_reach_a_script_that_runs_no_graph(tmp_path):
    (tmp_path / "plain.py").write_text("import sys; assert sys.argv[1:] == ['--out', 'x']")
    ended = diagnose(tmp_path / "out", tmp_path / "plain.py", "--", "--out", "x")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["verdict"], report["valid"]) == (3, "inconclusive", 1)


@pytest.mark.slow
@pytest.mark.parametrize("content", [None, b"", b"\x08\x00"])
def test_bad_input(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.py").write_bytes(content)
    ended = diagnose(tmp_path / "out", tmp_path / "bad.py")
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (2, "", 1)
    assert "bad.py" in ended.stderr
