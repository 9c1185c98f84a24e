"""Run a user's program from TensorFlow's own protos, with no optimizer, to see whether it fails by itself.

Nothing here goes through a case, so a fault in our copy of the program cannot show.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import resource_variable_ops

from .. import process
from ..protos import values
from ..protos.encode import ASK_FOR_XLA
from . import tables

_serials = itertools.count()


def unoptimized(proto: Any) -> None:
    """Take out of a GraphDef whatever would have a part of it optimized."""
    nodes = _nodes(proto)
    for each, name in itertools.product((*nodes, *proto.library.function), ASK_FOR_XLA):
        each.attr.pop(name, None)
    for node in nodes:
        if node.op.endswith("PartitionedCall"):
            node.attr["config_proto"].s = _config().SerializeToString()


def session_fails(session: Any, call: dict[str, Any]) -> bool:
    """`call` has the sets of `feeds` by node, the `results` and `effects` to run, and a `device`."""
    wanted = [*_tensors(call["results"]), *call["effects"]]
    try:
        for feeds in call["feeds"]:
            session.run(wanted, {f"{name}:0": values.array(value) for name, value in feeds.items()})
    except tf.errors.OpError:
        return True
    return False


def function_fails(function: Any, flat: list[Any], call: dict[str, Any]) -> bool:
    """`flat` are the arguments that the feeds do not give. Variables are copied, and so stay as they are.

    Of a dataset that the function returns, `call["elements"]` are read.
    """
    source, captured = function.graph, list(function.captured_inputs)
    names = [each.name for each in source.inputs]
    given = {**dict(zip(names, flat)), **dict(zip(names[::-1], captured[::-1]))}
    copies = {name: _copy_of(value) for name, value in given.items()}
    given.update((name, copy.handle) for name, copy in copies.items() if copy is not None)
    proto = source.as_graph_def()
    unoptimized(proto)
    # Functions are shared by name, and these have been changed.
    _rename_functions(proto, f"_natively{next(_serials)}")
    opaque = [each for each in source.outputs if each.dtype == tf.variant]
    wanted = [*_tensors(call["results"]), *(each.name for each in opaque)]
    returned = tf.nest.flatten(source.structured_outputs)
    specs = [each.element_spec for each in returned if isinstance(each, tf.data.Dataset)]

    def run(feeds: dict[str, Any]) -> Any:
        inputs = {**given, **{f"{name}:0": values.array(value) for name, value in feeds.items()}}
        dtypes = {name: source.get_tensor_by_name(name).dtype for name in inputs}
        inputs = {name: tf.convert_to_tensor(value, dtypes[name]) for name, value in inputs.items()}
        with tf.device(call["device"] or None):
            made = tf.import_graph_def(proto, inputs, [*wanted, *call["effects"]], name="own")
        with tf.control_dependencies(made[len(wanted) :]):
            return [tf.constant(0), *map(tf.identity, made[: len(wanted)])]

    try:
        with _without_grappler():
            for feeds in call["feeds"]:
                outputs: Any = tf.compat.v1.wrap_function(functools.partial(run, feeds), [], name="own")()
                datasets = outputs[len(outputs) - len(opaque) :] if len(specs) == len(opaque) else []
                for variant, spec in zip(datasets, specs):
                    _read(tf.data.experimental.from_variant(variant, spec), call["elements"])
    except tf.errors.OpError:
        return True
    return False


def writes_tables(function: Any) -> bool:
    """A table is not copied, as a variable is."""
    return any(node.op in tables.WRITERS for node in _nodes(function.graph.as_graph_def()))


def _nodes(proto: Any) -> list[Any]:
    return [*proto.node, *(node for each in proto.library.function for node in each.node_def)]


def _config() -> Any:
    return process.config({"threads": 1}, optimized=False)


def _tensors(refs: list[str]) -> list[str]:
    return [ref if ":" in ref else f"{ref}:0" for ref in refs]


def _copy_of(handle: Any) -> Any:
    """None for all but a variable."""
    if getattr(handle, "dtype", None) is not tf.resource:
        return None
    held: Any = getattr(resource_variable_ops.get_eager_safe_handle_data(handle), "shape_and_type", ())
    if len(held) != 1:
        return None
    return tf.Variable(tf.raw_ops.ReadVariableOp(resource=handle, dtype=held[0].dtype), trainable=False)


def _rename_functions(proto: Any, suffix: str) -> None:
    names = {each.signature.name for each in proto.library.function}
    for node in _nodes(proto):
        node.op += suffix * (node.op in names)
        for value in node.attr.values():
            for function in [value.func] if value.HasField("func") else value.list.func:
                function.name += suffix * (function.name in names)
    for each in proto.library.function:
        each.signature.name += suffix
    del proto.library.gradient[:]


@contextlib.contextmanager
def _without_grappler() -> Iterator[None]:
    """For this thread alone."""
    current = context.context()
    before = current.function_call_options
    current.function_call_options = context.FunctionCallOptions(config_proto=_config())
    try:
        yield
    finally:
        current.function_call_options = before


def _read(dataset: Any, count: int) -> None:
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    for _ in itertools.islice(dataset.with_options(options), count):
        pass
