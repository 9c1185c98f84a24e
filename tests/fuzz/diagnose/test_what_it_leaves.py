"""What a diagnosis leaves on disk, and what it does not clear."""

import dataclasses
import json
import re
import stat
import sys
from collections import Counter
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from typer.testing import CliRunner

from grapfuzz.cli import app
from grapfuzz.diagnose import doubts
from grapfuzz.diagnose.script import Script
from grapfuzz.diagnose.switches import BASELINE

SAVES = """
import sys
import tensorflow as tf
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False, "remapping": False})
spec = [tf.TensorSpec([2])]
def scoped(x):
    with tf.xla.experimental.jit_scope():
        return x * 2
def total(x):
    return tf.data.Dataset.range(4).shuffle(4).reduce(x, lambda a, b: a + tf.random.uniform([]))
module = tf.Module()
module.compiled = tf.function(lambda x: x + 1, jit_compile=True, input_signature=spec)
module.outer = tf.function(lambda x: total(scoped(module.compiled(x))), input_signature=spec)
module.outer(tf.ones(2))
early = tf.function(lambda x: x - 1, jit_compile=True).get_concrete_function(*spec)
tf.saved_model.save(module, sys.argv[1], signatures=early)
tf.saved_model.save(tf.saved_model.load(sys.argv[1]), sys.argv[1] + "/again")
"""


def script(folder, text, *arguments):
    (folder / "script.py").write_text(text)
    return Script(Path(sys.executable), folder / "script.py", tuple(map(str, arguments)))


def attributes(folder):
    """Of each node and function in a SavedModel, without the serial numbers in their names."""
    (meta,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    functions, found = meta.graph_def.library.function, Counter()
    for holder in (*meta.graph_def.node, *functions, *(node for each in functions for node in each.node_def)):
        for name, value in holder.attr.items():
            plain = tf.compat.v1.ConfigProto.FromString(value.s) if name == "config_proto" else value
            found[getattr(holder, "op", ""), name, re.sub(r"_\d+", "", str(plain))] += 1
    specs = (each.function.function_spec for each in meta.object_graph_def.nodes)
    return found + Counter(("", "jit_compile", str(each.jit_compile)) for each in specs)


def test_a_model_that_a_baseline_saves_has_the_scripts_own_switches_and_no_seed(tmp_path):
    assert script(tmp_path, SAVES, tmp_path).run(BASELINE, 300).succeeded
    for found in (attributes(tmp_path), attributes(tmp_path / "again")):
        values = {name: {value for _, other, value in found if other == name} for _, name, _ in found}
        assert values["_XlaMustCompile"] == values["_XlaCompile"] == {"b: true\n"}
        assert "1" in values["jit_compile"]
        assert not values.keys() & {"seed", "seed2"}  # An attribute at its default is not saved.
        assert values["serialized_options"] == {'s: ""\n'}
        assert all("remapping: OFF" in each and "disable_meta" not in each for each in values["config_proto"])
        assert not any(re.search(r"int64_val: \d{10}", each) for each in values["value"])


@pytest.mark.slow
def test_it_lacks_nothing_that_an_untouched_run_saves(tmp_path):
    assert script(tmp_path, SAVES, tmp_path / "own").run_untouched(300).succeeded
    assert script(tmp_path, SAVES, tmp_path / "baseline").run(BASELINE, 300).succeeded
    for part in ("", "again"):
        assert not attributes(tmp_path / "own" / part) - attributes(tmp_path / "baseline" / part)


def test_the_last_run_is_untouched_and_what_it_printed_is_private(tmp_path):
    text = (
        "import random, sys; open(sys.argv[1], 'w').write(str(random.random() == random.Random(0).random()))"
    )
    program = script(tmp_path, text, tmp_path / "is_seeded")
    assert program.run(BASELINE, 60).succeeded
    assert (tmp_path / "is_seeded").read_text() == "True"
    CliRunner().invoke(app, ["diagnose", str(program.path), "--out", str(tmp_path), "--", *program.arguments])
    assert (tmp_path / "is_seeded").read_text() == "False"
    kept = [tmp_path / "scripts/script" / name for name in ("verdict.txt", "runs.txt")]
    assert {stat.S_IMODE(each.stat().st_mode) for each in kept} == {0o600}
    assert kept[0].with_name(".gitignore").read_text() == "*\n"


ON_AN_XLA_DEVICE = """import os
os.environ["TF_XLA_FLAGS"] = "--tf_xla_enable_xla_devices"
import tensorflow as tf
tf.constant(2.0) + 1
with tf.device("device:XLA_CPU:0"):
    x = tf.Variable([1.0, 2.0])
    y = tf.function(lambda: x * 2)()
    print(y.numpy(), x.numpy())
    print(tf.exp(y))
"""


def test_an_eager_op_on_an_xla_device_is_a_reason_and_a_function_there_is_none(tmp_path):
    outcome = script(tmp_path, ON_AN_XLA_DEVICE).run(BASELINE, 300)
    (reason,) = doubts.reasons(outcome, outcome, (), steady_lines=2)
    assert reason.startswith("the eager op Exp at script.py:9 was not compared")


@pytest.mark.slow
def test_so_the_verdict_on_it_is_inconclusive(tmp_path):
    arguments = [
        str(script(tmp_path, ON_AN_XLA_DEVICE).path),
        "--out",
        str(tmp_path),
        "--runs",
        "2",
        "--json",
    ]
    done = CliRunner().invoke(app, ["diagnose", *arguments])
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (3, "inconclusive")


FORKS = """
import multiprocessing, sys
import tensorflow as tf

def work():
    if sys.argv[1:]:
        tf.function(lambda x: x + 1)(tf.constant(1))

child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
print(tf.function(lambda x: x * 2)(tf.constant(1)), child.exitcode)
"""


@pytest.mark.parametrize("runs_a_graph", [False, True])
def test_a_fork_is_a_reason_only_if_it_runs_a_graph(tmp_path, runs_a_graph):
    program = dataclasses.replace(script(tmp_path, FORKS), arguments=("graph",) * runs_a_graph)
    outcome = program.run(BASELINE, 300)
    assert outcome.printed.endswith(" 0\n")
    reasons = list(doubts.reasons(outcome, outcome, (), steady_lines=1))
    assert ["forks runs a graph" in each for each in reasons] == [True] * runs_a_graph
