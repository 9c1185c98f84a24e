"""The optimizer that is judged, and its passes, follow the program."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from loading import cases_from
from miscompiled import TABLE, rows_moved_down

import grapfuzz
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.loading.feeds import Feeds
from grapfuzz.triage.budget import Budget

X = np.float32([[1, 2], [3, 4]])


def second_row_twice(x):
    """Grappler gets it wrong, and XLA right."""
    _, second = tf.unstack(x, 2)
    return tf.stack([second, second]) + 1.0


def appended_rows(x):
    """TensorFlow issue 119375: XLA drops what is written past the end of a growing array."""
    empty = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    return tf.while_loop(lambda i, _: i < 3, lambda i, rows: (i + 1, rows.write(i, x[i] * 2)), (0, empty))[
        1
    ].stack()


def gradient_of_a_mask(x, picked, mask, weights):
    """TensorFlow issue 124963: XLA fails to compile it."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = tf.reduce_sum(tf.boolean_mask(tf.gather(x, picked), mask) * weights)
    return tf.convert_to_tensor(tape.gradient(total, x))


def compiled(function):
    return tf.function(function, jit_compile=True)


def blamed(*call):
    return [(each.optimizer, each.guilty) for each in grapfuzz.check(*call) if each.kind.serious]


@pytest.mark.parametrize(
    ("function", "inputs", "guilty"),
    [
        (rows_moved_down, [TABLE], "algsimp"),
        pytest.param(appended_rows, [np.float32([3, 5, 7])], "lowering", marks=pytest.mark.slow),
        pytest.param(
            gradient_of_a_mask,
            [np.arange(6, dtype="f"), np.int32([5, 0, 2]), np.array([True, False, True]), np.float32([2, 3])],
            "lowering",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_compiled_function_is_judged_against_xla(function, inputs, guilty):
    assert blamed(compiled(function), *inputs) == [("xla", guilty)]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (
            lambda x: tf.reduce_sum(
                tf.cast(tf.reduce_sum(tf.transpose(tf.nn.softmax(x, 0), [0, 2, 1]), 0), tf.int64)
            ),
            np.random.default_rng(0).normal(size=(13, 6, 40)).astype("f"),
        ),
        (lambda x: x * tf.random.uniform([4], seed=11), np.ones(4, "f")),
        (lambda x: tf.math.unsorted_segment_max(x, [0, 0, 0, 1, 1], 2), np.float32([6, np.nan, 1, 8, 3])),
    ],
    ids=["rounding before a cast", "its own random numbers", "an unspecified NaN"],
)
def test_what_xla_may_change_is_not_serious(function, x):
    assert blamed(compiled(function), x) == []


def test_grappler_is_not_blamed_for_what_is_compiled():
    inner = compiled(second_row_twice)
    assert grapfuzz.check(inner, X) == []
    assert grapfuzz.check(lambda x: tf.sin(inner(tf.cos(x))), X) == []


@pytest.mark.slow
def test_each_part_of_a_partly_compiled_function_is_judged_against_its_own_optimizer():
    inner = compiled(rows_moved_down)
    found = blamed(lambda table, x: (inner(table), second_row_twice(x)), TABLE, X)
    assert sorted(found) == [("grappler", "arithmetic_optimizer"), ("xla", "algsimp")]


def test_a_refusal_to_compile_is_no_all_clear():
    with grapfuzz.options(optimizer="xla"), pytest.raises(grapfuzz.Inconclusive, match="XLA declines"):
        grapfuzz.check(tf.strings.as_string, X)


@pytest.mark.slow
def test_auto_clustering_and_its_workaround_are_followed(monkeypatch):
    assert blamed(rows_moved_down, TABLE) == []
    monkeypatch.setenv("TF_XLA_FLAGS", "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit")
    monkeypatch.setenv("XLA_FLAGS", "")
    (finding,) = grapfuzz.check(rows_moved_down, TABLE)
    assert finding.optimizer == "xla"
    exec(finding.workaround)
    assert blamed(rows_moved_down, TABLE) == []


@pytest.mark.slow
def test_a_saved_model_keeps_its_compiled_function(lab, tmp_path):
    signature = compiled(rows_moved_down).get_concrete_function(tf.TensorSpec([8, 16], tf.int32))
    tf.saved_model.save(tf.Module(), str(tmp_path), signature)
    ((_, case),) = cases_from(lab, str(tmp_path), Feeds({"x": TABLE}))
    (finding,) = answer(lab, case, Budget(cpu_seconds=20)).findings
    assert (finding.optimizer, finding.where.outputs[0].name) == ("xla", "output_0")
    assert (
        answer(lab, case, Budget(), question=Question.of(None, ["algsimp"])).verdict is Verdict.NO_DIVERGENCE
    )


def test_a_keras_file_keeps_its_jit_compile(lab, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(3)])
    for is_compiled in (False, True):
        model.compile(jit_compile=is_compiled)
        model.save(tmp_path / "model.keras")
        ((_, case),) = cases_from(lab, str(tmp_path / "model.keras"))
        assert case.settings.xla == ("compile" if is_compiled else "")


def test_a_pass_is_switched_off_by_its_name_or_its_options():
    for name in ("arithmetic_optimizer", " Arithmetic_Optimization"):
        with grapfuzz.options(without=name):
            grapfuzz.assert_equivalent(second_row_twice, X)
    with pytest.raises(grapfuzz.BadInput, match="did you mean remapper"), grapfuzz.options(without="remaper"):
        pass


PROGRAM = """
import grapfuzz, tensorflow as tf
{early}
x = tf.constant([[1.0, 2.0], [3.0, 4.0]])
{late}
def twice(x):
    return tf.stack([tf.unstack(x)[1]] * 2) + 1.0
dataset = tf.data.Dataset.from_tensors(x).map(twice)
is_right = next(iter(dataset)).numpy().tolist() == [[4, 5]] * 2
print(is_right, not grapfuzz.check(dataset), not grapfuzz.check(twice, x))
"""


@pytest.mark.slow
def test_the_workaround_for_a_dataset_works_where_it_says_and_only_there_turns_a_test_green(tmp_path):
    (finding,) = grapfuzz.check(tf.data.Dataset.from_tensors(X).map(second_row_twice))
    assert finding.workaround.startswith("# Before the first op")
    for place, expected in (("early", "True True True"), ("late", "False False True")):
        (tmp_path / "program.py").write_text(
            PROGRAM.format(**{"early": "", "late": "", place: finding.workaround})
        )
        done = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, text=True)
        assert done.stdout.strip() == expected, done.stderr
