import numpy as np
import tensorflow as tf
from loading import cases_from

from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.case.validation import validate
from grapfuzz.loading.cut import pieces


def test_pieces_are_small_valid_and_cover_the_ops_of_the_model(lab, graph_file, outputs):
    random = np.random.default_rng(0)

    @tf.function
    def network(x):
        for depth in range(12):
            kernel = random.normal(size=(3, 3, 16, 16)).astype(np.float32)
            x += tf.nn.relu(
                tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME", name=f"secret{depth}"), kernel[0, 0, 0])
            )
        pooled = tf.reduce_mean(x, [1, 2])
        return tf.while_loop(lambda i, _: i < 2, lambda i, s: (i + 1, tf.tanh(s)), (0, pooled))[1]

    path = graph_file(lambda: network(tf.compat.v1.placeholder(tf.float32, [None, 20, 20, 16])))
    ((_, case),) = cases_from(lab, path)
    cut = list(pieces(lab, case))
    assert {"Conv2D", "BiasAdd", "Relu", "AddV2", "Mean", "Tanh"} <= {
        node.op for each in cut for node in each.walk()
    }
    assert len(cut) < 10  # The layers repeat.
    for piece in cut:
        validate(piece)
        assert outputs(piece)
        assert max(size for node in piece.walk() for each in node.outputs for size in (0, *each.shape)) <= 8
        assert "secret" not in dumps(piece)
