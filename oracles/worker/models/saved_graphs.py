"""GraphDefs, MetaGraphs and SavedModels. Each is read as a MetaGraph, and its state restored in a Session."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2
from tensorflow.python.ops import gen_resource_variable_ops, gen_state_ops
from tensorflow.python.saved_model import loader_impl

from .. import process
from ..protos import foreign, values
from ..protos.decode import Decoder, Unreadable, check_nesting, check_node_count, device_name, imported
from ..protos.registry import OP_DEFS
from . import datasets, dumps, natively, origins, tables

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
# Every node in binary form holds such a byte, and no text does.
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")
_NODE_AS_TEXT = re.compile(rb"node(?:_def)?\s*:?\s*[{<]")


class Damaged(Exception):
    """A checkpoint cannot be restored."""


class Saved(NamedTuple):
    meta: Any
    checkpoint: str
    debug_info: Any = None


def graph_file(path: str) -> Saved:
    """A GraphDef or a MetaGraph. The checkpoint of `model.meta` is `model`, or the folder's latest."""
    data = _contents(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unreadable("it is UTF-16 text, which TensorFlow does not read: save it as UTF-8")
    try:
        meta = meta_graph_pb2.MetaGraphDef(graph_def=parsed(data, tf.compat.v1.GraphDef()))
    except Unreadable as as_graph:
        try:
            meta = parsed(data, meta_graph_pb2.MetaGraphDef())
        except Unreadable:
            raise Unreadable(f"it is not a GraphDef or MetaGraph, or it is cut short: {as_graph}") from None
    check_node_count(len(meta.graph_def.node))
    dumps.as_users_write_it(meta.graph_def)
    checkpoint = os.path.splitext(path)[0]
    if meta.HasField("saver_def") and not os.path.exists(checkpoint + ".index"):
        checkpoint = tf.train.latest_checkpoint(os.path.dirname(os.path.abspath(path))) or checkpoint
    return Saved(meta, checkpoint)


def saved_model(path: str) -> Saved:
    """`path` is the saved_model.pb. Of several MetaGraphs, the one for serving is taken."""
    metas = parsed(_contents(path), saved_model_pb2.SavedModel()).meta_graphs
    if not metas:
        raise Unreadable("it holds no graph")
    meta = min(metas, key=lambda each: list(each.meta_info_def.tags) != ["serve"])
    check_node_count(len(meta.graph_def.node))
    folder = os.path.dirname(os.path.abspath(path))
    nodes = {node.name: node for node in meta.graph_def.node}
    for tensor, location in loader_impl.get_asset_tensors(folder, meta).items():
        node = nodes[tensor.partition(":")[0]]
        node.op = "Const"  # A loader would feed it.
        node.ClearField("input")
        node.attr.pop("shape", None)
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(location))
    checkpoint = os.path.join(folder, "variables", "variables")
    if any(node.op in VARIABLES for node in nodes.values()) and not os.path.exists(checkpoint + ".index"):
        raise Unreadable("its variables are missing: there is no variables/variables.index")
    if meta.HasField("object_graph_def") and all(name.startswith("__") for name in meta.signature_def):
        raise Unreadable("it was saved without signatures: pass `signatures=` to tf.saved_model.save")
    return Saved(meta, checkpoint, _debug_info(folder))


def _contents(path: str) -> bytes:
    """Text takes minutes to parse for a million nodes, so those are counted first."""
    with open(path, "rb") as file:
        data = file.read()
    if not _CONTROL_BYTE.search(data):
        check_node_count(sum(1 for _ in _NODE_AS_TEXT.finditer(data)))
    return data


def _debug_info(folder: str) -> Any:
    """It has the lines of source, if the model was saved with `save_debug_info`."""
    is_saved = os.path.exists(os.path.join(folder, "debug", "saved_model_debug_info.pb"))
    return loader_impl.parse_saved_model_with_debug_info(folder)[1] if is_saved else None


def parsed(data: bytes, proto: Any) -> Any:
    try:
        if _CONTROL_BYTE.search(data):
            proto.ParseFromString(data)
        else:
            text_format.Parse(data.decode("utf-8-sig"), proto)
    except (text_format.ParseError, message.DecodeError, UnicodeError) as error:
        raise Unreadable(str(error)) from None
    return proto


def fails(saved: Saved, call: dict[str, Any]) -> bool:
    proto = saved.meta.graph_def
    natively.unoptimized(proto)
    for node in proto.node:
        node.device = f"/device:{call['device']}" if call["device"] else ""
    with _session(imported(proto), saved) as session:
        return natively.session_fails(session, call)


def model_of(saved: Saved, takes_any_op: bool) -> dict[str, Any]:
    meta, proto = saved.meta, saved.meta.graph_def
    if takes_any_op:
        foreign.disguise(proto)
    _check_ops(proto)
    check_nesting(proto.node, proto.library)
    devices = {node.name: node.device for node in proto.node}
    for node in proto.node:  # The machine that saved it may have had other jobs and devices.
        node.device = ""
    source = imported(proto)
    graph = Decoder(proto.library, origins.saved(proto, saved.debug_info)).graph(source, [])
    variables, contents = _state(source, saved)
    for node in list(graph["nodes"]):
        node["device"] = device_name(devices[node["name"]])
        if node["name"] in variables:
            node.update(op="VarHandleOp" if node["op"] == "VarHandleOp" else "VariableV2", attrs={})
        elif node["name"] in contents:
            tables.fill(graph, node, contents[node["name"]])
    signatures = {
        name: {"inputs": dict(_tensors(signature.inputs)), "outputs": dict(_tensors(signature.outputs))}
        for name, signature in sorted(meta.signature_def.items())
        if not name.startswith("__")
    }
    case = {"graph": graph, "variables": variables, "settings": {"data": datasets.take_options(graph)}}
    return {"case": case, "signatures": signatures}


def _tensors(infos: Any) -> Iterator[tuple[str, str]]:
    """A signature's keys with their tensors. A sparse or ragged one has a key for each of its parts."""
    for key, info in sorted(infos.items()):
        encoding = info.WhichOneof("encoding")
        if encoding == "name":
            yield key, info.name
        elif encoding == "coo_sparse":
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
        elif encoding:
            parts = enumerate(info.composite_tensor.components)
            yield from _tensors({f"{key}/{index}": part for index, part in parts})


def _check_ops(proto: Any) -> None:
    if not proto.node:
        raise Unreadable("it holds no node")
    functions = {function.signature.name for function in proto.library.function}
    for node in proto.node:
        if node.op not in OP_DEFS and node.op not in functions:
            raise Unreadable(
                f"TensorFlow {tf.__version__} has no op {node.op!r}, which node {node.name!r} uses"
            )


def _initializers(meta: Any) -> list[str]:
    names = [each.name for each in meta.signature_def[_INIT_SIGNATURE].outputs.values()]
    names += [name for key in _INIT_COLLECTIONS for name in meta.collection_def[key].node_list.value]
    # A bare GraphDef has no collections, and this is the name that `tables_initializer` gives.
    names = names or [node.name for node in meta.graph_def.node if node.name == "init_all_tables"]
    return [name.partition(":")[0] for name in names]


@contextlib.contextmanager
def _session(graph: Any, saved: Saved) -> Iterator[Any]:
    """As a server loads it. What is left without a value fails where it is read, and the verdict says so."""
    handles, saver = [op for op in graph.get_operations() if op.type in VARIABLES], saved.meta.saver_def
    with graph.as_default():
        tests = {op.name: variable_reader(op)[0] for op in handles}
    config = process.config({"threads": 1}, optimized=False)
    config.allow_soft_placement = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        if saver.restore_op_name and os.path.exists(saved.checkpoint + ".index"):
            try:
                session.run(saver.restore_op_name, {saver.filename_tensor_name: saved.checkpoint})
            except tf.errors.OpError as error:
                raise Damaged(error.message) from None
        is_set = session.run(tests)
        for op in handles:  # One by one, as an initial value may read an earlier variable.
            own = [each for each in op.outputs[0].consumers() if each.name == op.name + "/Assign"]
            if own and not is_set[op.name]:
                with contextlib.suppress(tf.errors.OpError):
                    session.run(own)
        session.run(_initializers(saved.meta))
        yield session


def _state(graph: Any, saved: Saved) -> tuple[dict[str, Any], dict[str, Any]]:
    """The value of each variable that gets one, and the contents of each table."""
    ops = graph.get_operations()
    with graph.as_default():
        readers = {op.name: variable_reader(op) for op in ops if op.type in VARIABLES}
        exporters = {op.name: tables.exporter(op) for op in ops if tables.is_table(op.type)}
    if not (readers or exporters):
        return {}, {}
    with _session(graph, saved) as session:
        is_set = session.run({name: test for name, (test, _) in readers.items()})
        read = session.run({name: value for name, (_, value) in readers.items() if is_set[name]})
        contents = {}
        for name, exporter in exporters.items():
            with contextlib.suppress(tf.errors.OpError):
                contents[name] = list(map(values.plain, session.run(exporter)))
    return {name: values.plain(value) for name, value in read.items()}, contents


def variable_reader(op: Any) -> tuple[Any, Any]:
    """Whether the variable has a value, and the value."""
    (handle,) = op.outputs
    if op.type != "VarHandleOp":
        return gen_state_ops.is_variable_initialized(handle), handle
    read = gen_resource_variable_ops.read_variable_op(handle, op.get_attr("dtype"))
    return gen_resource_variable_ops.var_is_initialized_op(handle), read
