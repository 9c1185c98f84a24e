"""`check`, `reduce` and `corpus add`, through the command line, on the tests' shared Lab."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import typer
from loading import cases_from
from typer.testing import CliRunner

from grapfuzz.cli import app, check, options
from grapfuzz.corpus.case.edits import map_tensors
from grapfuzz.corpus.errors import BadInput
from grapfuzz.examination.limits import is_large
from grapfuzz.examination.verdict import answer
from grapfuzz.store.folder import Folder
from grapfuzz.triage.reduce.reducer import Budget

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
    assert "Compared 1 output on 3 sets of inputs" in done.stdout
    assert "in a Session, oneDNN on" in done.stdout


def test_values_left_to_chance_are_inconclusive(grapfuzz):
    write("noisy.pb", lambda x: x + tf.random.gamma([], 1.0))
    done = grapfuzz("check", "noisy.pb")
    assert (done.exit_code, "out may vary from run to run" in done.stdout) == (3, True)


def test_a_bug_is_reduced_stored_and_then_known(grapfuzz):
    write("model.pb", stack_of_second_half)
    np.savez("feeds.npz", **{"secret_input:0": np.arange(12, dtype=np.float32).reshape(2, 6)})
    done = grapfuzz("reduce", "model.pb", "--feeds", "feeds.npz", "--no-known", "--json")
    report = json.loads(done.stdout)
    (finding,) = report["findings"]
    assert (done.exit_code, report["verdict"], report["cases"], report["valid"]) == (1, "optimizer", 1, 1)
    assert (finding["kind"], finding["pass"], finding["source"]) == (
        "wrong-value",
        "arithmetic_optimizer",
        "model.pb",
    )
    assert "MatMul" not in finding["ops"]
    assert (finding["where"]["nodes"], finding["where"]["outputs"][0]["name"]) == (["stack"], "out")
    mended = grapfuzz("check", "model.pb", "--no-known", "--without", finding["pass"])
    assert (mended.exit_code, "No divergence" in mended.stdout) == (0, True)
    assert not any("secret" in path.read_text() for path in Path(finding["path"]).iterdir())

    Path("known.toml").write_text(f"[[bug]]\nsignature = {json.dumps(finding['signature'])}\n")
    again = grapfuzz("check", finding["id"], "--no-known", "--known", "known.toml")
    assert again.exit_code == 0
    assert "It is the optimizer: arithmetic_optimizer" in again.stdout
    assert "Workaround" in again.stdout
    assert "wrong all the same" in again.stdout


def test_a_repro_holds_no_weights_even_with_no_time_to_reduce(grapfuzz, lab):
    write("model.pb", stack_of_second_half)
    ((_, case),) = cases_from(lab, "model.pb")
    (finding,) = answer(lab, case, Budget(0)).findings
    kept = []
    map_tensors(finding.case, lambda tensor: kept.append(tensor) or tensor)
    assert WEIGHTS.shape in [each.shape for each in kept]
    assert not any(np.isin(each.array(), WEIGHTS).any() for each in kept)
    assert "secret" not in finding.script


def test_a_failure_of_both_sides_is_no_finding(grapfuzz):
    write("model.pb", lambda x: tf.gather(x, tf.size(x), name="lookup"))
    done = grapfuzz("check", "model.pb", "--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["verdict"], report["valid"]) == (0, "fails-anyway", 0)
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
    assert all(map(is_large, cases))
    assert answer(lab, cases[0], Budget()).verdict == "no-divergence"
    (finding,) = answer(lab, cases[1], Budget()).findings
    assert {node.op for node in finding.case.walk()}.isdisjoint({"MatMul", "Tanh", "Exp"})
    assert max(value.size for value in finding.case.feeds[0].values()) <= 8
