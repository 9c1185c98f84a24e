import numpy as np
import pytest
import tensorflow as tf

from grapfuzz.corpus.optimizers.record import BASELINE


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
