"""Lookup tables. A case has no step that fills one, so its graph does that before the table is read."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import gen_lookup_ops

from ..protos import values

_KEYS = ("string", "int64", "int32")
_VALUES = (*_KEYS, "float32", "float64", "bool")


def is_table(op: str) -> bool:
    return op.startswith(("HashTable", "MutableHashTable", "MutableDenseHashTable"))


def exporter(op: Any) -> Any:
    """The keys and the values of a table in a graph."""
    is_resource = op.outputs[0].dtype == tf.resource
    export = gen_lookup_ops.lookup_table_export_v2 if is_resource else gen_lookup_ops.lookup_table_export
    return tuple(export(op.outputs[0], op.get_attr("key_dtype"), op.get_attr("value_dtype")))


def contents_of(handle: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The keys and the values behind an eager handle. None if it is no table of single values."""
    # A handle does not say its dtypes. An export with the wrong ones aborts, while a look-up only raises.
    for key, value in itertools.product(_KEYS, _VALUES):
        with contextlib.suppress(tf.errors.OpError):
            gen_lookup_ops.lookup_table_find_v2(handle, tf.zeros([0], key), tf.zeros([], value))
            keys, found = gen_lookup_ops.lookup_table_export_v2(handle, key, value)
            return values.plain(keys.numpy()), values.plain(found.numpy())
    return None


def fill(graph: dict[str, Any], table: dict[str, Any], contents: Any) -> None:
    """Give the graph the table's contents, and let each reader of the table wait for them."""
    name, nodes = table["name"], graph["nodes"]
    # Each run then has a table of its own.
    table["attrs"].pop("shared_name", None)
    table["attrs"]["use_node_name_sharing"] = True
    constants = [
        {
            "name": f"{name}/{part}/filled",
            "op": "Const",
            "outputs": [(tensor["dtype"], tensor["shape"])],
            "attrs": {"value": tensor},
        }
        for part, tensor in zip(("keys", "values"), contents)
    ]
    filler = {
        "name": f"{name}/filled",
        "op": "LookupTableImportV2" if table["outputs"][0][0] == "resource" else "LookupTableImport",
        "inputs": [name, *(each["name"] for each in constants)],
    }
    for node in nodes:
        if name in node.get("inputs", ()):
            node["after"].append(filler["name"])
    position = nodes.index(table) + 1
    nodes[position:position] = [*constants, filler]
