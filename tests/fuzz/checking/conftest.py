import numpy as np
import pytest
import tensorflow as tf

from grapfuzz.checking.adopting import case_from
from grapfuzz.checking.verdict import answer
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.worker.models.tracing import case_of_callable
from grapfuzz.triage.budget import Budget


@pytest.fixture
def traced(lab):
    return lambda fn, *args: case_from(case_of_callable(fn, args, {}), lab.target)


@pytest.fixture
def verdict(lab, traced):
    """In the first setting alone."""
    return lambda fn, *args: answer(lab, traced(fn, *args), Budget(cpu_seconds=20), as_given=True)


@pytest.fixture
def graph_file(tmp_path):
    """Writes the graph that `build` makes, and gives its path."""

    def write(build, name="graph.pb"):
        with tf.Graph().as_default() as graph:
            build()
        return tf.io.write_graph(graph, str(tmp_path), name, as_text=name.endswith("txt"))

    return write


@pytest.fixture
def outputs(lab):
    """What the first call of a case gives without the optimizer, as lists."""

    def run(case):
        observation = lab.run(case, BASELINE)
        assert not observation.rejected
        assert observation.calls[0].error is None
        return [np.asarray(each).tolist() for each in observation.calls[0].outputs]

    return run
