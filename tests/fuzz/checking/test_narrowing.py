"""The search for the small parts of a large model in which something starts."""

import numpy as np
import tensorflow as tf

from grapfuzz.checking.narrowing import narrowed
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.oracles.checks.values import values
from grapfuzz.oracles.runs import Runs

X = np.float32([[0.1, 0.2], [0.3, 0.4]])


def test_each_of_two_bugs_in_a_chain_gets_a_small_part(lab, traced):
    def chain(x):
        for link in range(100):
            x = tf.asin(tf.sin(tf.stack([tf.unstack(x)[1]] * 2) + X if link in (30, 80) else x))
        return x

    steps = []
    parts = list(
        narrowed(Runs(lab, renumber(traced(chain, X))), lambda part: any(values(part)), steps.append)
    )
    guilty = [[node.op for node in part.case.walk()] for part, shows in parts if shows]
    assert len(guilty) >= 2
    assert all(ops.count("Pack") == 1 and ops.count("Sin") <= 6 for ops in guilty)
    assert "among 206 ops" in steps[0]
    covered = {node.origin for part, _ in parts for node in part.case.walk() if node.op == "Sin"}
    assert len(covered) == 100
