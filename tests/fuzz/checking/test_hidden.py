"""A wrong tensor is found wherever it hides, and what the optimizer may do to one is no finding."""

import numpy as np
import pytest
import tensorflow as tf

from grapfuzz.checking import sizes
from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.triage import pipeline
from grapfuzz.triage.budget import Budget

X = np.float32([[1, 2, 3], [4.5, 5.25, 6.5]])
PRIOR = np.float32([0, 50, 0])
STACKS = "arithmetic_optimizer | ReplacePackWithTileReshape | later output"
TRUNCATES = "constant_folding | SimplifyArithmeticOperations (truncating)"


def second_row_twice(x):
    _, second = tf.unstack(x, 2)
    return tf.stack([second, second])


def label(x):
    """The logits are wrong, and the label is right."""
    return tf.argmax(tf.reduce_mean(second_row_twice(x), 0) + PRIOR)


def once(body, start):
    return tf.while_loop(lambda i, _: i < 1, lambda i, value: (i + 1, body(value)), (0, start))[1]


def signatures(given):
    return sorted(each.signature for each in given.findings if each.is_serious)


@pytest.fixture(scope="module")
def stacking():
    """The finding, once a test has reduced it. The others only recognize it."""
    return []


@pytest.fixture
def found(lab, traced, stacking):
    def examine(fn, *args):
        given = answer(lab, traced(fn, *args), Budget(cpu_seconds=20), earlier=stacking, as_given=True)
        stacking.extend(each for each in given.findings if each.signature == STACKS and not stacking)
        return given

    return examine


def test_a_wrong_tensor_behind_an_argmax_is_shown(verdict):
    (finding,) = verdict(label, X).findings
    (inner,) = finding.where.inner
    assert (finding.signature, finding.where.outputs) == (STACKS, ())
    assert (inner.name, inner.extent) == ("stack", "6 of 6 values differ, by up to 3.5")


@pytest.mark.parametrize(
    "model",
    [
        lambda x: second_row_twice(x) > -5,
        lambda x: tf.nn.relu(second_row_twice(x) - 100),
        lambda x: second_row_twice(tf.floor(x * 10)),
        lambda x: second_row_twice(tf.linalg.qr(x)[1]),
        lambda x: second_row_twice(x) + 1e9,
        lambda x: tf.function(label)(x * 2),
        lambda x: tf.function(label, experimental_attributes={"_noinline": True})(x * 2),
        lambda x: once(lambda _: label(x * 2), np.int64(0)),
        lambda x: once(lambda value: second_row_twice(tf.floor(value * 10)), x),
        lambda x: tf.cond(x[0, 0] > 0, lambda: label(x * 2), lambda: np.int64(0)),
        lambda x: tf.data.Dataset.from_tensors(x).map(label),
    ],
    ids="threshold relu floor qr huge call noinline loop floor-in-a-loop branch dataset".split(),  # noqa: SIM905
)
def test_a_wrong_tensor_is_found_behind(found, model):
    assert signatures(found(model, X)) == [STACKS]


def test_an_error_of_one_percent_beside_a_large_table(found):
    prices = tf.Variable(np.full((40_000, 8), 250.0, np.float32))

    def model(x, row):
        return tf.concat([tf.gather(prices, row), tf.reshape(second_row_twice(x), [2])], 0)

    assert signatures(found(model, np.float32([[0.5], [0.505]]), np.int32(3))) == [STACKS]


def test_a_step_of_training_is_compared_inside(found):
    weights = tf.Variable(X)
    given = found(lambda x: weights.assign_add(tf.cast(label(weights * x), tf.float32) * x / 3) * 2, X)
    assert signatures(given) == [STACKS]


def test_tensors_that_do_not_fit_in_memory_together_are_watched_in_turn(found, monkeypatch):
    def model(x):
        for _ in range(4):
            x = tf.sin(x / 3)
        return label(x)

    monkeypatch.setattr(sizes, "_MOST_BYTES", 100)
    monkeypatch.setattr(sizes, "_MOST_BY_THE_BOUND", 100)
    assert signatures(found(model, X)) == [STACKS]


def test_each_of_two_bugs_is_reported_with_its_own_output(found):
    given = found(lambda x: {"twice": second_row_twice(x), "whole": tf.truncatediv(tf.abs(x), 1.0)}, X)
    outputs = {each.signature: [output.name for output in each.where.outputs] for each in given.findings}
    assert outputs == {STACKS: ["output['twice']"], TRUNCATES: ["output['whole']"]}


def test_a_bug_that_makes_the_model_fail_hides_no_other(found):
    def model(x, image):
        grouped = tf.nn.conv2d(image, np.ones((1, 1, 1, 2), "f"), 1, "SAME")
        return label(x), tf.nn.bias_add(grouped, np.float32([1, 2]))

    given = found(model, X, np.ones((1, 2, 2, 2), "f"))
    assert sorted((each.kind, each.guilty) for each in given.findings) == [
        (Kind.ERROR, "remapper"),
        (Kind.WRONG_VALUE, "arithmetic_optimizer"),
    ]


def test_a_difference_that_reduction_loses_is_reported_on_the_larger_case(verdict, monkeypatch):
    monkeypatch.setattr(pipeline, "name", lambda *_: Unknown("it did not survive reduction"))
    given = verdict(label, X)
    assert (signatures(given), given.reasons) == ([STACKS], ())
    assert "tf.stack" in given.findings[0].script


def test_an_absorbed_epsilon_is_serious_where_it_gives_an_infinity(verdict):
    (infinite,) = verdict(lambda p: -tf.math.log(1.0 - p + 1e-9), np.float32([0.5, 1])).findings
    (small,) = verdict(lambda p: 1.0 - p + 1e-9, np.float32([0.5, 1])).findings
    assert infinite.signature == small.signature == "constant_folding | ConstantPushDown | special values"
    assert (infinite.is_serious, infinite.where.harm) == (True, "NaN or infinity from finite inputs")
    assert not small.is_serious


def test_a_decision_that_rounding_flips_is_named(verdict):
    """Grappler multiplies by the reciprocal, which is a little less than 1/41."""
    multiples = np.arange(8, dtype="f") * 41
    given = verdict(lambda x: tf.cast(x / 41.0, tf.int32, name="bucket"), multiples)
    (note,) = given.notes
    assert (given.verdict, given.has_differing_outputs) == (Verdict.NO_DIVERGENCE, True)
    assert "The outputs differ" in note and "flips the decision of the node bucket (Cast)" in note
    (reason,) = verdict(lambda x: tf.where(x / 41.0 >= tf.range(8.0)), multiples).reasons
    assert "another shape" in reason and "GreaterEqual" in reason


def test_the_axes_of_a_gradients_sum_may_change(lab, traced):
    """Grappler leaves out axes of length one, which is right for the sum that reads them."""

    @tf.function(input_signature=[tf.TensorSpec([None, 2, 3])])
    def gradient(x):
        return tf.gradients(tf.square(x - tf.reduce_mean(x, 2, keepdims=True)), x)

    assert answer(lab, traced(gradient, X[None]), Budget()).verdict is Verdict.NO_DIVERGENCE


def test_rounding_in_a_deep_network_is_no_finding(verdict):
    weights = np.random.default_rng(0).normal(0, 0.3, (6, 32, 32)).astype("f")

    def network(x):
        for each in weights:
            x = tf.tanh((x @ each) / 3 * x * 1.7 + 0.1 - 0.3) + x
        return x, tf.argmax(x, 1)

    given = verdict(network, weights[0])
    assert (given.verdict, given.compared[0].is_exact) == (Verdict.NO_DIVERGENCE, False)
