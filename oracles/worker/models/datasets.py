"""tf.data's datasets as graphs, and the options that they carry."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from ..protos.decode import Decoder, Unreadable, imported
from ..release import DATA_OPTIONS
from . import origins

# With an external resource it serializes all the same; what it then lacks, the baseline will say.
_IGNORE_EXTERNAL_STATE = 1


def pipeline_of(variant: Any, scope: str = "") -> dict[str, Any]:
    """An eager dataset's tensor as a graph without parameters. It holds its tables and variables."""
    try:
        text = tf.raw_ops.DatasetToGraphV2(
            input_dataset=variant, external_state_policy=_IGNORE_EXTERNAL_STATE, strip_device_assignment=True
        )
    except tf.errors.OpError as error:
        raise Unreadable(f"the function uses a value that cannot be saved: {error.message}") from None
    proto = tf.compat.v1.GraphDef.FromString(text.numpy())
    nodes = {node.name: node for node in proto.node}
    for node in proto.node:
        for source in (nodes.get(name) for name in node.input):
            # A shuffle's seeds and a cache are handles on this process's memory.
            if source and source.op == "Const" and source.attr["dtype"].type == tf.resource:
                source.op = "DummyMemoryCache" if "Cache" in node.op else "DummySeedGenerator"
                source.ClearField("attr")
    (returned,) = [node for node in proto.node if node.op == "_Retval"]
    result = returned.input[0]
    proto.node.remove(returned)
    source = imported(proto, scope)
    decoder = Decoder(proto.library, origins.traced_here(source))
    return decoder.graph(source, [f"{scope}/{result}" if scope else result])


def take_options(graph: dict[str, Any]) -> dict[str, bool]:
    """Take the choice of rewrites out of the graph, where it would overrule the side's, and give it."""
    chosen: dict[str, bool] = {}
    for node in walk(graph):
        if node["op"] == "OptionsDataset" and DATA_OPTIONS:
            options = DATA_OPTIONS.FromString(node["attrs"]["serialized_options"].encode("latin-1"))
            chosen.update((field.name, value) for field, value in options.optimization_options.ListFields())
            for field in ("optimization_options", "deterministic"):
                options.ClearField(field)
            node["attrs"]["serialized_options"] = options.SerializeToString().decode("latin-1")
    return chosen


def has_functions(graph: dict[str, Any]) -> bool:
    return any("Dataset" in node["op"] and any(_bodies(node)) for node in walk(graph))


def walk(graph: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for node in graph["nodes"]:
        yield node
        for body in _bodies(node):
            yield from walk(body)


def _bodies(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for value in node.get("attrs", {}).values():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict) and each["is"] == "graph":
                yield each
