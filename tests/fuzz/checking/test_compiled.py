"""Programs on which XLA goes wrong in a way that a comparison of values alone would pass."""

import numpy as np
import pytest
import tensorflow as tf
from miscompiled import TABLE, rows_moved_down

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.checking.wording import workaround_in_words
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.triage.budget import Budget

MATRIX = np.random.default_rng(0).normal(size=(4, 4)).astype("f")


@pytest.fixture
def compiled(lab, traced):
    """Nothing is reduced, as each experiment would compile."""
    return lambda fn, *args: answer(lab, traced(tf.function(fn, jit_compile=True), *args), Budget(runs=0))


def as_met(given):
    return [(each.kind, each.guilty) for each in map(Lists.of().as_met, given.findings)]


def test_a_wrong_tensor_behind_an_argmax(compiled):
    given = compiled(lambda x: tf.argmax(rows_moved_down(x) + np.eye(16, dtype="i")[0] * 10_000, 2), TABLE)
    assert as_met(given) == [(Kind.WRONG_VALUE, "algsimp")]
    assert given.findings[0].where.inner


@pytest.mark.slow
def test_a_wrong_tensor_behind_a_result_that_is_not_specified(compiled):
    def model(matrix):
        return rows_moved_down(tf.cast(tf.tile(tf.linalg.qr(matrix)[1], [2, 4]) * 100, tf.int32))

    assert as_met(compiled(model, MATRIX)) == [(Kind.WRONG_VALUE, "algsimp")]


@pytest.mark.slow
def test_a_jit_scope_is_judged_against_xla(verdict):
    def model(x):
        with tf.xla.experimental.jit_scope():
            return rows_moved_down(x)

    assert [each.guilty for each in verdict(model, TABLE).findings] == ["algsimp"]


def test_nan_from_finite_values_is_serious(compiled):
    """openxla/xla#44705."""

    def model(x):
        zero = tf.cast(tf.not_equal(x > 0, x > 0), tf.float32)
        return tf.atan2(zero, zero)

    assert as_met(compiled(model, np.float32([1, -2]))) == [(Kind.WRONG_VALUE, "fusion")]


def test_a_function_that_does_not_compile_is_an_error_though_its_result_is_open(compiled):
    def model(matrix):
        values, vectors = tf.linalg.eigh(matrix)
        return vectors * values

    given = compiled(model, np.complex64([[3, 1j], [-1j, 3]]))
    assert (as_met(given), given.compared) == ([(Kind.ERROR, "lowering")], ())


def test_an_open_result_that_differs_is_not_counted_as_compared(compiled):
    given = compiled(lambda m: dict(zip("ev", tf.linalg.eigh(m + tf.transpose(m)), strict=True)), MATRIX)
    (reason,) = given.reasons
    assert reason.startswith("output['v'] differs") and "SelfAdjointEigV2" in reason
    assert (given.verdict, given.compared[0].outputs) == (Verdict.INCONCLUSIVE, 1)
    assert compiled(lambda m: tf.matmul(*tf.linalg.qr(m)), MATRIX).verdict is Verdict.NO_DIVERGENCE


def test_another_shape_is_serious(compiled):
    (finding,) = compiled(lambda limit: tf.range(0.0, limit, 0.1), tf.constant(0.3)).findings
    assert (finding.kind, finding.where.outputs[0].extent) == (
        Kind.WRONG_VALUE,
        "it has another shape, [4] instead of [3]",
    )


def test_no_switch_is_offered_or_taken_for_the_lowering(compiled):
    """TensorFlow issue 127909."""
    given = compiled(
        lambda scores, labels: tf.math.in_top_k(labels, scores, 1), -(MATRIX[:1] ** 2), np.int32([7])
    )
    assert as_met(given) == [(Kind.WRONG_VALUE, "lowering")]
    assert next(workaround_in_words(given.findings[0], str)) == "Workaround:"
    with pytest.raises(BadInput, match="has no option that switches lowering off"):
        Question.of(None, ["lowering"])


def test_a_refusal_has_the_users_node_and_line(compiled):
    """openxla/xla#45839."""
    (reason,) = compiled(lambda m: tf.sequence_mask(tf.linalg.qr(m)[1]), MATRIX).reasons
    assert f"the node SequenceMask/Range (Range), at {__file__}:" in reason
    assert "node `SequenceMask/Range`" in reason


def test_a_loop_keeps_the_attribute_that_lets_it_compile(compiled):
    def model(x, axis):
        return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, tf.cumsum(x, axis)), (0, x))[1]

    assert compiled(model, np.ones((2, 2), "f"), tf.constant(1)).verdict is Verdict.NO_DIVERGENCE


def test_a_value_for_an_invalid_program_is_told(compiled):
    """TensorFlow issue 126005."""
    given = compiled(tf.nn.sparse_softmax_cross_entropy_with_logits, np.int32([3]), np.float32([[1, 2]]))
    assert (given.verdict, given.is_complete) == (Verdict.FAILS_ANYWAY, False)
    assert (
        given.failure[-1] == "The program is invalid, yet with the optimizer it returns float32[1] = [nan]."
    )


@pytest.mark.slow
def test_a_crash_is_a_finding_though_the_program_is_invalid(compiled):
    """openxla/xla#44937. What a corrupted heap does is up to the allocator."""

    def model(x):
        places = tf.where(x)
        return tf.logical_and(tf.matmul(places, places, transpose_b=True) > 0, places > 0)

    assert as_met(compiled(model, np.ones([1, 8, 8, 4], "f"))) == [(Kind.CRASH, "lowering")]


def test_many_times_the_memory_and_the_time_are_told(compiled):
    """Compiled, a search compares all pairs."""
    numbers = np.arange(14_000, dtype="f")
    given = compiled(tf.searchsorted, numbers, numbers)
    assert given.verdict is Verdict.NO_DIVERGENCE
    assert ["more memory" in given.notes[0], "times the CPU time" in given.notes[1]] == [True, True]
    assert compiled(tf.searchsorted, numbers[:50], numbers[:50]).notes == ()
