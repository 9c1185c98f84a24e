"""tf.data's rewrites are off on the baseline, wherever a model reads a dataset."""

import numpy as np
import pytest
import tensorflow as tf
from loading import cases_from

from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Verdict, programs_of
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED


def numbers(count):
    """Fused with the shuffle, a repeat refuses a count of 0."""
    return tf.data.Dataset.range(3).shuffle(3).repeat(count).concatenate(tf.data.Dataset.range(7, 8))


def total(count):
    return numbers(count).reduce(np.int64(0), lambda a, b: a + b)


def in_a_loop(count):
    return tf.while_loop(lambda done: done < 1, lambda done: [done + total(count)], [np.int64(0)])


def in_a_branch(count):
    return tf.cond(count < 1, lambda: next(iter(numbers(count))), lambda: count)


def sides(lab, case):
    program = next(programs_of(case, Question(), lab.target))
    baseline, optimized = (lab.run(program, side).calls[0] for side in (BASELINE, OPTIMIZED))
    return list(map(int, baseline.outputs)), optimized.error and optimized.error.code


@pytest.mark.parametrize("model", [in_a_loop, in_a_branch])
def test_only_the_optimized_side_rewrites_a_dataset_in_a_body(lab, traced, model):
    assert sides(lab, traced(model, np.int64(0))) == ([7], "InvalidArgument")


def test_and_one_behind_a_one_shot_iterator(lab, graph_file):
    path = graph_file(lambda: tf.compat.v1.data.make_one_shot_iterator(numbers(0)).get_next())
    ((_, case),) = cases_from(lab, path, fetches=["IteratorGetNext"])
    assert sides(lab, case) == ([7], "InvalidArgument")


def test_rewrites_that_the_graph_itself_applies_are_a_reason(lab, traced):
    def model():
        element = {"output_types": [tf.int64], "output_shapes": [[]]}
        source = tf.data.Dataset.range(1)._variant_tensor
        data = tf.raw_ops.OptimizeDataset(input_dataset=source, optimizations=["noop_elimination"], **element)
        return tf.raw_ops.DatasetToSingleElement(dataset=data, **element)

    *_, last = programs_of(traced(model), Question(), lab.target)
    assert isinstance(last, Unknown)


@pytest.mark.slow
def test_a_bug_there_is_a_finding(verdict):
    assert verdict(in_a_loop, np.int64(2)).verdict is Verdict.NO_DIVERGENCE
    assert [each.guilty for each in verdict(in_a_loop, np.int64(0)).findings] == ["shuffle_and_repeat_fusion"]
