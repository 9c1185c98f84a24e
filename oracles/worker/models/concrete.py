"""A traced function as a case. Importing this and calling it changes none of TensorFlow's settings."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..protos import values
from ..protos.decode import Decoder, Unreadable


def case_of(function: Any, args: Any = None, kwargs: Any = None) -> dict[str, Any]:
    """A ConcreteFunction as a case in plain data, with the arguments as its one set of feeds.

    Without `args` the feeds are left empty. Variables, passed or captured, are taken at their present values.
    Raises Unreadable for other state, such as an iterator or a table.
    """
    source = function.graph
    results = [each.name for each in source.outputs if each.dtype not in (tf.resource, tf.variant)]
    effects = sorted(op.name for op in source.control_outputs)
    graph = Decoder(source.as_graph_def(add_shapes=True).library).graph(source, results, effects)
    nodes = {node["name"]: node for node in graph["nodes"]}
    captured = list(function.captured_inputs)
    parameters = source.inputs[: len(source.inputs) - len(captured)]
    given = [] if args is None else _flat(function, args, kwargs or {})
    passed = [each for each in tf.nest.flatten([args, kwargs]) if isinstance(each, tf.Variable)]
    by_handle = {id(variable.handle): variable for variable in (*source.variables, *passed)}
    feeds, variables = {}, {}
    for placeholder, value in (*zip(parameters, given), *zip(source.inputs[len(parameters) :], captured)):
        node = nodes[placeholder.op.name]
        if placeholder.dtype == tf.resource and id(value) in by_handle:
            node.update(op="VarHandleOp", attrs={}, after=[])
            variables[node["name"]] = values.plain(by_handle[id(value)].numpy())
        elif placeholder.dtype in (tf.resource, tf.variant):
            raise Unreadable(
                f"the function uses {node['name']!r}: an iterator, a table or a dataset made outside it"
            )
        elif any(placeholder is each for each in parameters):
            feeds[node["name"]] = values.plain(tf.convert_to_tensor(value, placeholder.dtype).numpy())
        else:
            node.update(op="Const", attrs={"value": values.plain(value.numpy())})
    return {"graph": graph, "feeds": [feeds], "variables": variables}


def _flat(function: Any, args: Any, kwargs: Any) -> list[Any]:
    """One tensor for each of the function's placeholders; for a variable, its handle."""
    # Here, as the worker also runs on releases that lack the module, and have no such functions either.
    from tensorflow.python.eager.polymorphic_function import function_type_utils

    bound = function_type_utils.canonicalize_function_inputs(tuple(args), kwargs, function.function_type)
    flat = function.function_type.unpack_inputs(bound)
    return [each.handle if isinstance(each, tf.Variable) else each for each in flat]
