import numpy as np
import tensorflow as tf
from loading import cases_from
from msgspec.structs import replace

from grapfuzz.checking.explain import explain_error, held_at_peak
from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.loading.feeds import Feeds
from grapfuzz.oracles.lab import Error
from grapfuzz.triage.budget import Budget

v1 = tf.compat.v1


def failure_of(lab, path, **settings):
    ((_, case),) = cases_from(lab, path)
    given = answer(lab, replace(case, settings=replace(case.settings, **settings)), Budget())
    assert (given.verdict, given.findings) == (Verdict.FAILS_ANYWAY, ())
    return "\n".join(given.failure)


def test_the_peak_holds_what_is_alive_at_once_inside_calls_too(lab, graph_file):
    @tf.function
    def network(x):
        early = tf.reduce_sum(tf.tile(x, [1, 10], name="early"), 1, keepdims=True)
        return tf.reduce_sum(tf.nn.relu(tf.matmul(early, tf.ones([1, 23_000]), name="hidden"), name="active"))

    path = graph_file(lambda: network(v1.placeholder(tf.float32, [None, 2], name="x")))
    ((_, case),) = cases_from(lab, path, Feeds({"x": np.ones((1_000_000, 2), np.float32)}))
    held = held_at_peak(lab, case)
    assert [(each.node, each.type.shape, each.bytes) for each in held[:2]] == [
        (f"PartitionedCall/{name}", (1_000_000, 23_000), 92_000_000_000) for name in ("hidden", "active")
    ]
    assert "PartitionedCall/early" not in {each.node for each in held}


def test_running_out_of_memory_names_the_tensor(lab, graph_file):
    def build():
        x = v1.placeholder(tf.float32, [4000, 1])
        tf.reduce_sum(tf.matmul(x, x, transpose_b=True, name="all_pairs"))

    assert "all_pairs (MatMul)  float32[4000,4000]  64,000,000 bytes" in failure_of(
        lab, graph_file(build), memory_cap_mib=16
    )


def test_a_variable_without_a_value_is_named(lab, graph_file):
    def build():
        handle = tf.raw_ops.VarHandleOp(
            dtype=tf.float32, shape=[], shared_name="dense/bias", name="dense/bias"
        )
        tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32, name="dense/read")

    failure = failure_of(lab, graph_file(build))
    assert "The variable 'dense/bias' has no value" in failure
    assert "The node that raises is 'dense/read'" in failure


def test_a_missing_kernel_is_named_by_op_device_and_dtype(lab, graph_file):
    def build():
        tf.raw_ops.TruncateMod(x=v1.placeholder(tf.float16, []), y=tf.constant(2, tf.float16))

    failure = failure_of(lab, graph_file(build))
    assert "no kernel for the op TruncateMod on the device CPU, T=float16" in failure
    assert "float32" in failure.partition("the op takes")[2]


def test_a_message_alone_gives_the_size_of_the_allocation():
    error = Error(
        "ResourceExhausted", "OOM when allocating tensor with shape[10000,23000] and type float on /cpu:0"
    )
    assert "float32[10000,23000], 920,000,000 bytes" in explain_error(error)[0]
