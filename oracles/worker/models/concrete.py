"""A traced function as a case. Importing this and calling it changes none of TensorFlow's settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import resource_variable_ops
from tensorflow.python.util import nest

from ..protos import values
from ..protos.decode import Decoder, Unreadable, function_hints, is_marked
from ..protos.encode import MUST_COMPILE
from . import datasets, origins, tables


def case_of(function: Any, args: Any = None, kwargs: Any = None) -> dict[str, Any]:
    """A ConcreteFunction as a case in plain data. Without `args` its one set of feeds is left empty."""
    return case_of_call(function, [] if args is None else flat_arguments(function, args, kwargs or {}))


def case_of_call(function: Any, flat: list[Any], iterated: Mapping[int, Any] | None = None) -> dict[str, Any]:
    """`flat` has a value for each of the function's own placeholders; for a variable or a table, its handle.

    State is taken as it now stands. `iterated` gives the dataset behind an iterator, by its handle's id.
    A result that cannot be fetched, such as a dataset, becomes an effect. Raises Unreadable.
    """
    source = function.graph
    fetched = [each for each in source.outputs if each.dtype not in (tf.resource, tf.variant)]
    opaque = [each for each in source.outputs if each.dtype in (tf.resource, tf.variant)]
    effects = sorted({op.name for op in (*source.control_outputs, *(each.op for each in opaque))})
    decoder = Decoder(source.as_graph_def(add_shapes=True).library, origins.traced_here(source))
    graph = decoder.graph(source, [each.name for each in fetched], effects)
    nodes = {node["name"]: node for node in graph["nodes"]}
    for output, names in zip(source.outputs, _output_names(function)):
        nodes[output.op.name]["origin"] = (*nodes[output.op.name]["origin"][:3], names)

    case: dict[str, Any] = {"graph": graph, "feeds": [{}], "variables": {}, "datasets": {}}
    captured = list(function.captured_inputs)
    own = len(source.inputs) - len(captured)
    for index, value in (*enumerate(flat), *enumerate(captured, start=own)):
        placeholder = source.inputs[index]
        node = nodes[placeholder.op.name]
        if placeholder.dtype == tf.resource:
            _adopt_state(case, node, value, iterated or {})
        elif placeholder.dtype == tf.variant:
            pipeline = datasets.pipeline_of(value, f"{node['name']}/made")
            node.update(op="Identity", inputs=pipeline["results"], attrs={})
            graph["nodes"][:0] = pipeline["nodes"]
        elif index < own:
            case["feeds"][0][node["name"]] = values.plain(
                tf.convert_to_tensor(value, placeholder.dtype).numpy()
            )
        else:
            node.update(op="Const", attrs={"value": values.plain(value.numpy())})

    options = [datasets.take_options(each) for each in (*case["datasets"].values(), graph)]
    graph["attrs"] = function_hints(function.function_def)
    case["settings"] = {
        "data": {field: value for each in options for field, value in each.items()},
        "xla": "compile" if is_marked(function.function_def, MUST_COMPILE) else "",
    }
    return case


def _adopt_state(
    case: dict[str, Any], node: dict[str, Any], handle: Any, iterated: Mapping[int, Any]
) -> None:
    name = node["name"]
    if id(handle) in iterated:
        node.update(op="IteratorV2", attrs={}, after=[])
        case["datasets"][name] = datasets.pipeline_of(iterated[id(handle)]._variant_tensor)
        return
    held = getattr(resource_variable_ops.get_eager_safe_handle_data(handle), "shape_and_type", ())
    dtypes = [each.dtype for each in held]
    if len(dtypes) == 1 and dtypes[0] != tf.variant:
        node.update(op="VarHandleOp", attrs={}, after=[])
        value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtypes[0])
        case["variables"][name] = values.plain(value.numpy())
        if getattr(handle, "_name", None):
            node["origin"] = (handle._name.partition(":")[0], *node["origin"][1:])
        return
    contents = tables.contents_of(handle)
    if contents is None:
        raise Unreadable(
            f"the function uses {name!r}: an iterator, a queue or a "
            "similar resource that was created outside it"
        )
    tables.declare(case["graph"], node, handle, contents)
    tables.fill(case["graph"], node, contents)


def _output_names(function: Any) -> list[list[str]]:
    """For each output its place in what is returned; for a dataset, that of each part of an element."""

    def leaves(structure: Any, start: str, expand: bool) -> list[tuple[str, Any]]:
        found = nest.flatten_with_tuple_paths(structure, expand_composites=expand)
        return [
            (start + "".join(f"[{key!r}]" for key in path), leaf) for path, leaf in found if leaf is not None
        ]

    names = []
    for name, leaf in leaves(function.graph.structured_outputs, "output", expand=False):
        if isinstance(leaf, tf.data.Dataset):
            names.append([part for part, _ in leaves(leaf.element_spec, f"{name}.element", expand=False)])
        else:
            names += [[part] for part, _ in leaves(leaf, name, expand=True)]
    count = len(function.graph.outputs)
    return names if len(names) == count else [[f"output[{index}]"] for index in range(count)]


def flat_arguments(function: Any, args: Any, kwargs: Any) -> list[Any]:
    # Here, as the worker also runs on releases that lack the module, and have no such functions either.
    from tensorflow.python.eager.polymorphic_function import function_type_utils

    bound = function_type_utils.canonicalize_function_inputs(tuple(args), kwargs, function.function_type)
    flat = function.function_type.unpack_inputs(bound)
    return [each.handle if isinstance(each, tf.Variable) else each for each in flat]
