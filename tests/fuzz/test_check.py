"""`check`, `reduce` and `corpus add`, through the command line, on the tests' shared Lab."""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import typer
from loading import cases_from
from typer.testing import CliRunner

from grapfuzz.checking.verdict import answer
from grapfuzz.cli import app, check, options
from grapfuzz.corpus.errors import BadInput
from grapfuzz.store.folder import Folder
from grapfuzz.triage.budget import Budget

WEIGHTS = np.random.default_rng(0).normal(size=(6, 6)).astype(np.float32)


@pytest.fixture
def grapfuzz(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "open_lab", lambda _: contextlib.nullcontext(lab))
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, app=app: CliRunner().invoke(app, arguments, catch_exceptions=False)


def write(name, end):
    with tf.Graph().as_default() as graph:
        x = tf.ensure_shape(tf.compat.v1.placeholder(tf.float32, [2, 6], name="secret_input"), [2, 6])
        hidden = tf.nn.relu(tf.matmul(x, WEIGHTS, name="secret_layer"))
        tf.identity(end(tf.debugging.check_numerics(hidden, "secret_layer")), name="out")
    tf.io.write_graph(graph, ".", name, as_text=name.endswith("txt"))


def stack_of_second_half(x):
    half = tf.split(x, 2, axis=1)[1]
    return tf.stack([half, half])


def test_a_sound_model_has_no_divergence(grapfuzz):
    write("sound.pbtxt", tf.sin)
    done = grapfuzz("check", "sound.pbtxt")
    assert done.exit_code == 0
    assert "No divergence" in done.stdout
    assert re.search(r"Compared 1 output on \d+ sets of inputs", done.stdout)
    assert "in a Session, oneDNN on" in done.stdout


def test_values_left_to_chance_are_inconclusive(grapfuzz):
    write("noisy.pb", lambda x: x + tf.random.gamma([], 1.0))
    done = grapfuzz("check", "noisy.pb")
    assert (done.exit_code, "out may vary from run to run" in done.stdout) == (3, True)


def test_a_known_bug_fails_until_the_users_own_list_accepts_it(grapfuzz):
    write("model.pb", stack_of_second_half)
    np.savez("feeds.npz", **{"secret_input:0": np.arange(12, dtype=np.float32).reshape(2, 6)})
    done = grapfuzz("reduce", "model.pb", "--feeds", "feeds.npz", "--json")
    report = json.loads(done.stdout)
    (finding,) = report["findings"]
    assert (done.exit_code, report["verdict"], report["cases"], report["valid"]) == (1, "optimizer", 1, 1)
    assert (finding["kind"], finding["pass"], finding["source"]) == (
        "wrong-value",
        "arithmetic_optimizer",
        "model.pb",
    )
    assert (finding["known"], finding["accepted"], "MatMul" in finding["ops"]) == (True, False, False)
    assert (finding["where"]["nodes"], finding["where"]["outputs"][0]["name"]) == (["stack"], "out")
    mended = grapfuzz("check", "model.pb", "--no-known", "--without", finding["pass"])
    assert (mended.exit_code, "No divergence" in mended.stdout) == (0, True)
    assert not any("secret" in path.read_text() for path in Path(finding["path"]).iterdir())

    Path("known.toml").write_text(grapfuzz("report", "--format", "known").stdout)
    again = grapfuzz("check", finding["id"], "--known", "known.toml")
    assert again.exit_code == 0
    assert "It is the optimizer: arithmetic_optimizer" in again.stdout
    assert "Workaround" in again.stdout
    assert "is still wrong" in again.stdout


def test_a_damaged_model_costs_the_others_in_its_folder_nothing(grapfuzz):
    module = tf.Module()
    module.scale = tf.Variable([1.0, 2.0, 3.0])
    serve = tf.function(lambda x: x * module.scale, input_signature=[tf.TensorSpec([3])])
    tf.saved_model.save(module, "models/a_damaged", serve)
    data = Path("models/a_damaged/variables/variables.data-00000-of-00001")
    data.write_bytes(data.read_bytes()[:5])
    write("models/b_sound.pb", tf.sin)
    done = grapfuzz("check", "models", "--json", "--time", "0")
    damaged, sound = json.loads(done.stdout)["sources"]
    assert (done.exit_code, damaged["verdict"], sound["verdict"]) == (2, "inconclusive", "no-divergence")
    assert "its checkpoint is damaged" in damaged["reasons"][0]
    write("models/c_wrong.pb", stack_of_second_half)
    assert grapfuzz("check", "models", "--time", "0").exit_code == 1


def test_the_verdict_is_printed_before_a_file_cannot_be_written(grapfuzz):
    Path("out").mkdir()
    Path("out/findings").touch()
    write("model.pb", stack_of_second_half)
    done = grapfuzz("check", "model.pb", "--out", "out", "--time", "0")
    assert (done.exit_code, "It is the optimizer" in done.stdout) == (1, True)
    assert "grapfuzz: cannot write out/findings" in done.stderr


def test_onednn_is_named_where_switching_it_off_cures_the_bug(grapfuzz, lab):
    """TensorFlow issue 112695."""
    if not lab.target.has_onednn:
        pytest.skip("it takes oneDNN")
    with tf.Graph().as_default() as graph:
        x, w, b = (tf.compat.v1.placeholder(tf.float32, each) for each in ([3, 0], [0, 5], [5]))
        tf.identity(tf.nn.bias_add(x @ w, b))
    tf.io.write_graph(graph, ".", "dense.pb", as_text=False)
    findings = {
        each["kind"]: each for each in json.loads(grapfuzz("check", "dense.pb", "--json").stdout)["findings"]
    }
    # Without oneDNN the same rewrite loses the bias, which is another entry of the catalogue.
    assert findings["wrong-value"]["id"] == "remapper-find-contraction-with-bias-empty"
    assert findings["crash"]["id"] == "remapper-find-contraction-with-bias-empty-onednn"
    assert [
        "TF_ENABLE_ONEDNN_OPTS=0" in findings[kind]["workaround"] for kind in ("wrong-value", "crash")
    ] == [False, True]


def test_a_failure_of_both_sides_is_no_finding(grapfuzz):
    write("model.pb", lambda x: tf.gather(x, tf.size(x), name="lookup"))
    done = grapfuzz("check", "model.pb", "--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["verdict"], report["valid"]) == (3, "fails-anyway", 0)
    assert "The node that raises is 'lookup'." in report["sources"][0]["failure"]


def test_a_device_that_the_target_lacks(grapfuzz):
    write("model.pb", tf.sin)
    with pytest.raises(BadInput, match=r"no device 'TPU:0'; its devices are CPU:0"):
        grapfuzz("check", "model.pb", "--device", "/device:tpu")


def test_a_model_is_cut_into_the_corpus(grapfuzz):
    write("model.pb", tf.sin)
    alone = typer.Typer()
    alone.command()(check.add)
    added = json.loads(grapfuzz("model.pb", "--out", "out", "--json", app=alone).stdout)["cases"]
    entries = list(Folder(Path("out")).corpus())
    assert len(entries) == added
    assert {"MatMul", "Sin"} <= {node.op for entry in entries for node in entry.case.walk()}


def test_bad_input_gets_status_2_and_one_line(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "grapfuzz", "check", "gone.pb"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "grapfuzz: gone.pb: there is no such file, folder or finding\n"
    assert not list(tmp_path.iterdir())


def test_a_large_model_is_narrowed_down_to_a_short_script(grapfuzz, lab):
    with tf.Graph().as_default() as graph:
        x = tf.ensure_shape(tf.compat.v1.placeholder(tf.float32, [2, 512]), [2, 512])
        for seed in range(3):
            x = tf.tanh(tf.matmul(x, np.random.default_rng(seed).normal(0, 0.05, (512, 512)).astype("f")))
        sound, broken = tf.identity(x, "sound"), tf.exp(stack_of_second_half(x), "broken")
    tf.io.write_graph(graph, ".", "large.pb", as_text=False)
    cases = [cases_from(lab, "large.pb", fetches=[each.name])[0][1] for each in (sound, broken)]
    assert answer(lab, cases[0], Budget()).verdict == "no-divergence"
    (finding,) = answer(lab, cases[1], Budget()).findings
    assert {node.op for node in finding.case.walk()}.isdisjoint({"MatMul", "Tanh", "Exp"})
    assert max(value.size for value in finding.case.feeds[0].values()) <= 8
