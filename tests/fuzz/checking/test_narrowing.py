"""A large model: the coarse comparison, and the search for where a difference starts."""

import numpy as np
import pytest
import tensorflow as tf

from grapfuzz.corpus.case.edits import renumber
from grapfuzz.examination.adopting import case_from
from grapfuzz.examination.narrowing import parts_with
from grapfuzz.examination.signs import VALUES, values_differ
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.worker.models.tracing import case_of_callable

X = np.float32([[0.1, 0.2], [0.3, 0.4]])


@pytest.fixture
def runs_of(lab):
    return lambda fn: Runs(lab, renumber(case_from(case_of_callable(fn, (X,), {}), lab.target)))


def second_row_twice(x):
    return tf.stack([tf.unstack(x)[1]] * 2)


def test_each_of_two_bugs_in_a_chain_gets_a_small_part(runs_of):
    def chain(x):
        for link in range(100):
            x = tf.asin(tf.sin(second_row_twice(x) + X if link in (30, 80) else x))
        return x

    steps = []
    parts = [
        [node.op for node in each.case.walk()] for each in parts_with(VALUES, runs_of(chain), steps.append)
    ]
    assert len(parts) >= 2
    assert all(ops.count("Pack") == 1 and ops.count("Sin") <= 6 for ops in parts)
    assert "among 206 ops" in steps[0]


def test_a_huge_element_hides_no_wrong_one(runs_of):
    assert values_differ(runs_of(lambda x: second_row_twice(x) + np.float32([[0, -1e9], [0, 0]])))


def test_a_result_that_float64_changes_hides_no_wrong_one(runs_of):
    def absorbing(x):
        return second_row_twice(x) + 10 * (tf.abs(x + 1e9) - 1e9)

    assert values_differ(runs_of(absorbing))
