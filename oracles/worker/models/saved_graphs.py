"""GraphDefs, MetaGraphs and SavedModels. Each is read as a MetaGraph, and its state restored in a Session."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2
from tensorflow.python.ops import gen_resource_variable_ops, gen_state_ops

from .. import process
from ..protos import values
from ..protos.decode import Decoder, Unreadable, device_name, imported
from ..protos.registry import OP_DEFS

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_TABLES = ("HashTable", "MutableHashTable", "MutableDenseHashTable")
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
# Every node in binary form holds such a byte, and no text does.
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")


def graph_file(path: str) -> dict[str, Any]:
    """A GraphDef or a MetaGraph. The checkpoint of `model.meta` is `model`, or the folder's latest."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        meta = meta_graph_pb2.MetaGraphDef(graph_def=_parsed(data, tf.compat.v1.GraphDef()))
    except Unreadable as as_graph:
        try:
            meta = _parsed(data, meta_graph_pb2.MetaGraphDef())
        except Unreadable:
            raise Unreadable(f"it is no GraphDef or MetaGraph, or it is cut short: {as_graph}") from None
    checkpoint = os.path.splitext(path)[0]
    if meta.HasField("saver_def") and not os.path.exists(checkpoint + ".index"):
        checkpoint = tf.train.latest_checkpoint(os.path.dirname(os.path.abspath(path))) or checkpoint
    return _model(meta, checkpoint)


def saved_model(path: str) -> dict[str, Any]:
    """`path` is the saved_model.pb. Of several MetaGraphs, the one for serving is taken."""
    with open(path, "rb") as file:
        metas = _parsed(file.read(), saved_model_pb2.SavedModel()).meta_graphs
    if not metas:
        raise Unreadable("it holds no graph")
    meta = min(metas, key=lambda each: list(each.meta_info_def.tags) != ["serve"])
    folder = os.path.dirname(os.path.abspath(path))
    nodes = {node.name: node for node in meta.graph_def.node}
    for asset in meta.asset_file_def:
        location = tf.make_tensor_proto(os.path.join(folder, "assets", asset.filename))
        node = nodes[asset.tensor_info.name.partition(":")[0]]
        node.op = "Const"  # A loader would feed it.
        node.attr.pop("shape", None)
        node.attr["value"].tensor.CopyFrom(location)
    checkpoint = os.path.join(folder, "variables", "variables")
    if any(node.op in VARIABLES for node in nodes.values()) and not os.path.exists(checkpoint + ".index"):
        raise Unreadable("its variables are missing: there is no variables/variables.index")
    model = _model(meta, checkpoint)
    if not model["signatures"] and meta.HasField("object_graph_def"):
        raise Unreadable("it was saved without signatures: pass `signatures=` to tf.saved_model.save")
    return model


def _parsed(data: bytes, proto: Any) -> Any:
    try:
        if _CONTROL_BYTE.search(data):
            proto.ParseFromString(data)
        else:
            text_format.Parse(data.decode("utf-8-sig"), proto)
    except (text_format.ParseError, message.DecodeError, UnicodeError) as error:
        raise Unreadable(str(error)) from None
    return proto


def _model(meta: Any, checkpoint: str) -> dict[str, Any]:
    proto = meta.graph_def
    _check_ops(proto)
    devices = {node.name: node.device for node in proto.node}
    for node in proto.node:  # The machine that saved it may have had other jobs and devices.
        node.device = ""
    source = imported(proto)
    graph = Decoder(proto.library).graph(source, [])
    variables = _restored(source, meta, checkpoint)
    for node in graph["nodes"]:
        node["device"] = device_name(devices[node["name"]])
        if node["name"] in variables:
            node.update(op="VarHandleOp" if node["op"] == "VarHandleOp" else "VariableV2", attrs={})
        elif node["op"].startswith(_TABLES):  # Each run then has a table of its own.
            node["attrs"].pop("shared_name", None)
            node["attrs"]["use_node_name_sharing"] = True
    signatures = {
        name: {
            "inputs": {key: each.name for key, each in signature.inputs.items() if each.name},
            "outputs": {key: each.name for key, each in sorted(signature.outputs.items()) if each.name},
        }
        for name, signature in sorted(meta.signature_def.items())
        if not name.startswith("__")
    }
    has_tables = any(node.op.startswith(_TABLES) for node in proto.node)
    return {
        "case": {"graph": graph, "variables": variables},
        "signatures": signatures,
        "table_initializers": _initializers(meta) if has_tables else [],
    }


def _check_ops(proto: Any) -> None:
    if not proto.node:
        raise Unreadable("it holds no node")
    functions = {function.signature.name for function in proto.library.function}
    for node in proto.node:
        if node.op not in OP_DEFS and node.op not in functions:
            raise Unreadable(
                f"TensorFlow {tf.__version__} has no op {node.op!r}, which node {node.name!r} is"
            )


def _initializers(meta: Any) -> list[str]:
    names = [each.name for each in meta.signature_def[_INIT_SIGNATURE].outputs.values()]
    names += [name for key in _INIT_COLLECTIONS for name in meta.collection_def[key].node_list.value]
    return [name.partition(":")[0] for name in names]


def _restored(graph: Any, meta: Any, checkpoint: str) -> dict[str, Any]:
    """The value of each variable that the checkpoint, or else its own initializer, gives one."""
    handles = [op for op in graph.get_operations() if op.type in VARIABLES]
    if not handles:
        return {}
    with graph.as_default():
        readers = {op.name: variable_reader(op) for op in handles}
    config = process.config({"threads": 1}, optimized=False)
    config.allow_soft_placement = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        saver = meta.saver_def
        if saver.restore_op_name and os.path.exists(checkpoint + ".index"):
            session.run(saver.restore_op_name, {saver.filename_tensor_name: checkpoint})
            session.run(_initializers(meta))
        is_set = session.run({name: test for name, (test, _) in readers.items()})
        for op in handles:  # One by one, as an initial value may read an earlier variable.
            own = [each for each in op.outputs[0].consumers() if each.name == op.name + "/Assign"]
            if own and not is_set[op.name]:
                with contextlib.suppress(tf.errors.OpError):  # The verdict will say that it has no value.
                    session.run(own)
                    is_set[op.name] = True
        read = session.run({name: value for name, (_, value) in readers.items() if is_set[name]})
    return {name: values.plain(value) for name, value in read.items()}


def variable_reader(op: Any) -> tuple[Any, Any]:
    """Whether the variable has a value, and the value."""
    (handle,) = op.outputs
    if op.type != "VarHandleOp":
        return gen_state_ops.is_variable_initialized(handle), handle
    read = gen_resource_variable_ops.read_variable_op(handle, op.get_attr("dtype"))
    return gen_resource_variable_ops.var_is_initialized_op(handle), read
