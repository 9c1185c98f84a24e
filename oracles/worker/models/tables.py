"""Lookup tables. A case has no step that fills one, so its graph does that before the table is read."""

from __future__ import annotations

import gc
import itertools
import re
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import gen_lookup_ops, lookup_ops

from ..protos import values
from ..protos.decode import Unreadable
from . import datasets

_KEYS = ("string", "int64", "int32")
_VALUES = (*_KEYS, "float32", "float64", "bool")
_WRONG_SHAPE = re.compile("Expected shape|Input key shape")
WRITERS = ("LookupTableInsertV2", "LookupTableRemoveV2", "LookupTableImportV2")


def is_table(op: str) -> bool:
    return op.startswith(("HashTable", "MutableHashTable", "MutableDenseHashTable"))


def exporter(op: Any) -> Any:
    """The keys and the values of a table in a graph."""
    is_resource = op.outputs[0].dtype == tf.resource
    export = gen_lookup_ops.lookup_table_export_v2 if is_resource else gen_lookup_ops.lookup_table_export
    return tuple(export(op.outputs[0], op.get_attr("key_dtype"), op.get_attr("value_dtype")))


def contents_of(handle: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The keys and the values behind an eager handle. None if it is no table."""
    # A handle does not say its dtypes. An export with the wrong ones aborts, while a look-up only raises.
    for key, value in itertools.product(_KEYS, _VALUES):
        try:
            gen_lookup_ops.lookup_table_find_v2(handle, tf.zeros([0], key), tf.zeros([], value))
        except tf.errors.OpError as error:
            # A table of vectors minds the shapes, once it has accepted the dtypes.
            if not _WRONG_SHAPE.search(error.message):
                continue
        keys, found = gen_lookup_ops.lookup_table_export_v2(handle, key, value)
        return values.plain(keys.numpy()), values.plain(found.numpy())
    return None


def declare(graph: dict[str, Any], node: dict[str, Any], handle: Any, contents: Any) -> None:
    """Make the node a table of the same kind as the one behind the handle."""
    keys, found = contents
    owners = (each for each in gc.get_objects() if issubclass(type(each), lookup_ops.LookupInterface))
    owner = next((each for each in owners if any(one is handle for one in vars(each).values())), None)
    attrs = node["attrs"] = {"key_dtype": keys["dtype"], "value_dtype": found["dtype"]}
    if isinstance(owner, lookup_ops.DenseHashTable):
        markers = [
            _constant(
                f"{node['name']}/{name}", values.plain(tf.convert_to_tensor(key, keys["dtype"]).numpy())
            )
            for name, key in (("empty", owner._empty_key), ("deleted", owner._deleted_key))
        ]
        graph["nodes"][:0] = markers
        node.update(op="MutableDenseHashTableV2", inputs=[each["name"] for each in markers])
        attrs.update(value_shape=owner._value_shape.as_list(), initial_num_buckets=keys["shape"][0])
    elif len(keys["shape"]) > 1:
        raise Unreadable("the function uses a DenseHashTable whose empty key cannot be determined")
    elif len(found["shape"]) > 1:
        node["op"], attrs["value_shape"] = "MutableHashTableOfTensorsV2", found["shape"][1:]
    else:
        is_mutable = isinstance(owner, lookup_ops.MutableHashTable) or is_written(graph)
        node["op"] = "MutableHashTableV2" if is_mutable else "HashTableV2"


def is_written(graph: dict[str, Any]) -> bool:
    """Whether a node of the user's own changes a table."""
    return any(each["op"] in WRITERS and "origin" in each for each in datasets.walk(graph))


def fill(graph: dict[str, Any], table: dict[str, Any], contents: Any) -> None:
    """Give the graph the table's contents, and let each reader of the table wait for them."""
    name, nodes = table["name"], graph["nodes"]
    # Each run then has a table of its own.
    table["attrs"].pop("shared_name", None)
    table["attrs"]["use_node_name_sharing"] = True
    constants = [_constant(f"{name}/{part}/filled", each) for part, each in zip(("keys", "values"), contents)]
    if (
        len(contents[0]["shape"]) > 1
    ):  # TensorFlow takes a dense table's buckets only if it cannot see their rank.
        keys = dict(
            constants[0], name=f"{name}/keys/hidden", op="PlaceholderWithDefault", attrs={"shape": None}
        )
        constants.insert(1, dict(keys, inputs=[constants[0]["name"]]))
    filler = {
        "name": f"{name}/filled",
        "op": "LookupTableImportV2" if table["outputs"][0][0] == "resource" else "LookupTableImport",
        "inputs": [name, *(each["name"] for each in constants[-2:])],
    }
    for node in nodes:
        if name in node.get("inputs", ()):
            node["after"].append(filler["name"])
    position = nodes.index(table) + 1
    nodes[position:position] = [*constants, filler]


def _constant(name: str, tensor: dict[str, Any]) -> dict[str, Any]:
    outputs = [(tensor["dtype"], tensor["shape"])]
    return {"name": name, "op": "Const", "outputs": outputs, "attrs": {"value": tensor}}
