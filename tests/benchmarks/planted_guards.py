"""The guards that planted.py drops, each with a small graph that goes wrong without it.

python tests/benchmarks/planted_guards.py NAME...

It runs those graphs on the interpreter's own TensorFlow, and prints a line of JSON for each: with the
optimizer off, then on. The first line has the paths of the library as the process has loaded it.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LIBRARY = "libtensorflow_framework.so.2"


@dataclass(frozen=True)
class Guard:
    # As in the namespace tensorflow::grappler, without any anonymous one.
    function: str
    # The constant that drops the check.
    returns: bool
    # The pass that the graph goes wrong in. Some guards serve others too.
    pass_name: str
    right: list
    # From TensorFlow's v1 module, and a function that makes a fed tensor, to the fetches.
    graph: Callable


# Most rewrites skip a node that is fetched, so most graphs end in an Identity.
GUARDS = {}


def guard(function, returns, pass_name, *, right):
    def register(graph):
        GUARDS[function.rpartition("::")[2]] = Guard(function, returns, pass_name, right, graph)
        return graph

    return register


@guard("IsIdempotent", True, "arithmetic", right=[[16, 81]])
def square_of_a_square(tf, fed):
    return [tf.identity(tf.square(tf.square(fed([2.0, 3.0]))))]


@guard("IsValuePreserving", True, "arithmetic", right=[[400, 9]])
def square_after_a_widening_cast(tf, fed):
    return [tf.identity(tf.square(tf.cast(fed([20, 3], tf.int8), tf.int32)))]


@guard("ArithmeticOptimizerStage::IsDrivenByControlDependency", False, "arithmetic", right=[[2, 3], 1])
def effect_inside_a_unary_chain(tf, fed):
    count, x = tf.Variable(0), fed([-4.0, 9.0])
    with tf.control_dependencies([count.assign_add(1, read_value=False)]):
        inner = tf.abs(x)
    roots = tf.identity(tf.sqrt(inner))
    with tf.control_dependencies([roots]):
        return [roots, count.read_value()]


@guard("SimplifyEmbeddingLookupStage::IsAxis0", True, "arithmetic", right=[[[2, 1], [4, 3]]])
def lookup_of_columns(tf, fed):
    ids, positions = tf.unique(fed([1, 0], tf.int32))
    columns = tf.gather(fed([[1.0, 2.0], [3.0, 4.0]]), ids, axis=1)
    return [tf.identity(tf.sparse.segment_sum(columns, positions, fed([0, 1], tf.int32)))]


@guard("ShapesSymbolicallyEqual", True, "constant folding", right=[[[2, 3], [2, 3]]])
def ones_that_broadcast(tf, fed):
    return [tf.identity(fed([2.0, 3.0]) * tf.ones([2, 2]))]


@guard("HasRefInput", False, "constant folding", right=[[1, 2]])
def product_before_an_update(tf, fed):
    variable, step = tf.Variable([1.0, 2.0], use_resource=False), fed([10.0, 10.0])
    before = variable._ref() * tf.ones([2])
    with tf.control_dependencies([before]):
        update = tf.assign_add(variable, step)
    with tf.control_dependencies([update]):
        return [tf.abs(before)]


@guard("IsValidConstShapeForMulConvPushDown", True, "constant folding", right=[[[[[3], [50]]]]])
def convolution_scaled_by_position(tf, fed):
    image = fed([[[[1.0], [2.0], [3.0]]]])
    sums = tf.nn.conv2d(image, tf.ones([1, 2, 1, 1]), strides=1, padding="VALID")
    return [tf.identity(sums * tf.constant([[[[1.0], [10.0]]]]))]


@guard("IsInPreserveSet", False, "remapper", right=[[[3, 6]], [[4, 7]]])
def fetched_product_with_a_bias(tf, fed):
    product = tf.matmul(fed([[3.0]]), fed([[1.0, 2.0]]))
    return [product, tf.identity(tf.nn.bias_add(product, fed([1.0, 1.0])))]


@guard("IsSupportedActivation", True, "remapper", right=[[[0.75, 0.875]]])
def dense_layer_with_softsign(tf, fed):
    product = tf.matmul(fed([[2.0]]), fed([[1.0, 3.0]]))
    return [tf.identity(tf.nn.softsign(tf.nn.bias_add(product, fed([1.0, 1.0]))))]


@guard("IsCpuCompatibleDataType", True, "remapper", right=[[[4, 7]]])
def dense_layer_of_integers(tf, fed):
    product = tf.matmul(fed([[3]], tf.int32), fed([[1, 2]], tf.int32))
    return [tf.identity(tf.nn.bias_add(product, fed([1, 1], tf.int32)))]


@guard("UniqueNodes::SameNode", True, "common subgraph", right=[3, -3])
def differences_both_ways(tf, fed):
    a, b = fed(5.0), fed(2.0)
    return [tf.identity(a - b), tf.identity(b - a)]


@guard("CommonSubgraphElimination::CanDedup", True, "common subgraph", right=[2])
def two_equal_updates(tf, fed):
    count, step = tf.Variable(0), fed(1, tf.int32)
    with tf.control_dependencies([count.assign_add(step, read_value=False) for _ in range(2)]):
        return [count.read_value()]


@guard("IsReallyConstant", True, "loop", right=[-3])
def fed_constant_as_a_predicate(tf, fed):
    predicate = fed(False, tf.bool, default=True)
    otherwise, then = tf.raw_ops.Switch(data=fed(3.0), pred=predicate)
    return [tf.identity(tf.raw_ops.Merge(inputs=[-otherwise, tf.square(then)]).output)]


def outcome(tf, graph, *, optimized):
    """The fetched values as lists, or an error as text."""
    feeds = {}

    def fed(value, dtype=tf.float32, default=None):
        """A placeholder, or with a default a constant, that the run feeds with `value`."""
        if default is not None:
            feeds[constant := tf.constant(default, dtype)] = value
            return constant
        feeds[placeholder := tf.placeholder(dtype)] = value
        # Grappler does not trust the shape of what is fed.
        return tf.ensure_shape(placeholder, np.shape(value))

    config = tf.ConfigProto()
    options = config.graph_options
    options.rewrite_options.min_graph_nodes = -1
    if not optimized:
        options.rewrite_options.disable_meta_optimizer = True
        options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    # Some of the guards matter only on the CPU.
    with tf.Graph().as_default(), tf.device("/CPU:0"), tf.Session(config=config) as session:
        fetches = graph(tf, fed)
        try:
            session.run(tf.global_variables_initializer())
            return [np.asarray(each).tolist() for each in session.run(fetches, feeds)]
        except tf.errors.OpError as error:
            # The runtime's own message, without the Python stack that a Session adds.
            cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
            return f"{type(error).__name__}: {cause.message.strip().splitlines()[0]}"


def main():
    import tensorflow.compat.v1 as tf  # The driver needs the table without the seconds that this takes.

    maps = Path("/proc/self/maps").read_text().splitlines()
    print(json.dumps(sorted({row.split(maxsplit=5)[5] for row in maps if row.endswith(LIBRARY)})), flush=True)
    for name in sys.argv[1:]:
        for optimized in (False, True):
            print(json.dumps(outcome(tf, GUARDS[name].graph, optimized=optimized)), flush=True)


if __name__ == "__main__":
    main()
