"""A dataset is read to its end, and time that is left goes to more inputs."""

import time

import tensorflow as tf
from loading import loaded_from

from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.triage.budget import Budget

Dataset = tf.data.Dataset


def wrong_from(start, count):
    """Grappler takes the first of each pair for the second."""

    def root_of_second(pair):
        return tf.reduce_max(tf.sqrt(tf.split(tf.abs(pair), 2)[1])) * 2.0

    pairs = [[min(index, start - 1), index] for index in range(count)]
    return Dataset.from_tensor_slices(tf.constant(pairs, tf.float32)).map(root_of_second)


def test_a_late_element_is_compared(verdict):
    given = verdict(wrong_from(340, 350))
    assert [each.rewrite for each in given.findings] == ["OptimizeMaxOrMinOfMonotonicStage"]
    assert given.compared[0].elements == 350


def test_a_dataset_that_ends_with_a_window_is_whole(verdict):
    given = verdict(Dataset.range(96))
    assert (given.verdict, given.compared[0].elements) == (Verdict.NO_DIVERGENCE, 96)


def test_an_endless_dataset_is_read_for_a_while(verdict):
    given = verdict(Dataset.range(5).repeat().filter(lambda number: number > 1))
    assert (given.verdict, given.compared[0].elements >= 1000) == (Verdict.NO_DIVERGENCE, True)


def test_a_finite_dataset_that_the_time_cuts_short_is_no_all_clear(lab, traced):
    given = answer(lab, traced(Dataset.range(10**9)), Budget(deadline=0), as_given=True)
    assert given.reasons == (
        "the time ran out after 96 elements of a dataset: raise --time, or take fewer elements",
    )


def test_a_dataset_that_fails_late_or_is_empty_is_no_all_clear(verdict):
    failing = verdict(Dataset.range(200).map(lambda index: tf.gather(tf.ones(150), index)))
    assert "150 is not in [0, 150)" in failing.failure[0]
    assert verdict(Dataset.range(0)).reasons == ("the dataset gives no element to compare",)


def test_a_bug_that_needs_larger_inputs_is_found_with_time_to_spare(lab, graph_file):
    def build():
        x = tf.ensure_shape(tf.compat.v1.placeholder(tf.float32, [2, 2]), [2, 2])
        # Up to 3 both rows are zero, and so cannot be mixed up.
        tf.identity(tf.stack([tf.unstack(tf.nn.relu(x - 3))[1]] * 2))

    (loaded,) = loaded_from(lab, graph_file(build))
    late = answer(lab, loaded.case, Budget(deadline=time.monotonic()), provenance=loaded.provenance)
    assert (late.verdict, len(late.compared[0].inputs)) == (Verdict.NO_DIVERGENCE, 3)
    given = answer(lab, loaded.case, Budget(), provenance=loaded.provenance)
    assert [each.rewrite for each in given.findings] == ["ReplacePackWithTileReshape"]
    assert len(given.compared[0].inputs) > 3
