"""The target's op and kernel registries."""

from __future__ import annotations

import functools
import os
import platform
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import c_api_util, kernels

from .. import options
from ..release import COUNTS_BYTES, HAS_ONEDNN_SWITCH, IS_V1
from . import values

c_api = c_api_util.c_api


def _op_defs() -> dict[str, Any]:
    buffer = c_api.TF_GetAllOpList()
    ops = op_def_pb2.OpList.FromString(c_api.TF_GetBuffer(buffer))
    c_api.TF_DeleteBuffer(buffer)
    return {op.name: op for op in ops.op}


# Read once, in the fork server.
OP_DEFS = _op_defs()


class Signature:
    """An OpDef as Python values, which are much faster to read than a proto."""

    def __init__(self, op: Any) -> None:
        self.inputs = [_argument(arg) for arg in op.input_arg]
        self.outputs = [_argument(arg) for arg in op.output_arg]
        self.kinds = {attr.name: attr.type for attr in op.attr}
        self.has_two_lists = any(sum(map(is_a_list, side)) > 1 for side in (self.inputs, self.outputs))
        self.stateful = op.is_stateful
        self.defaults = tf.compat.v1.NodeDef(op=op.name)
        for attr in op.attr:
            if attr.HasField("default_value"):
                self.defaults.attr[attr.name].CopyFrom(attr.default_value)


@functools.lru_cache(maxsize=None)
def signature(op: str) -> Signature:
    return Signature(OP_DEFS[op])


def is_a_list(argument: dict[str, str]) -> bool:
    return bool(argument["number_attr"] or argument["type_list_attr"])


def split(arguments: list[dict[str, str]], count: int, attrs: dict[str, Any]) -> list[range]:
    """Which of `count` inputs or outputs belong to each argument. Lists of unstated length share the rest."""
    lengths = []
    for argument in arguments:
        attr = argument["number_attr"] or argument["type_list_attr"]
        stated = attrs.get(attr) if attr else 1
        lengths.append(len(stated) if isinstance(stated, (list, tuple)) else stated)
    share = (count - sum(filter(None, lengths))) // max(lengths.count(None), 1)
    groups, start = [], 0
    for length in lengths:
        groups.append(range(start, start + (share if length is None else length)))
        start = groups[-1].stop
    return groups


def implied_attrs(node: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
    """The attributes that follow from the dtypes of a node's inputs and outputs."""
    op, attrs = signature(node["op"]), node.get("attrs", {})
    implied: dict[str, Any] = {}
    for arguments, dtypes in (
        (op.outputs, [dtype for dtype, _ in node.get("outputs", ())]),
        (op.inputs, inputs),
    ):
        for argument, group in zip(arguments, split(arguments, len(dtypes), attrs)):
            if argument["type_attr"] and dtypes[group.start : group.stop]:
                implied[argument["type_attr"]] = dtypes[group.start]
            if argument["number_attr"]:
                implied[argument["number_attr"]] = len(group)
            if argument["type_list_attr"]:
                implied[argument["type_list_attr"]] = dtypes[group.start : group.stop]
    return implied


def describe() -> dict[str, Any]:
    config = tf.compat.v1.ConfigProto(device_count={"CPU": 2})
    with tf.compat.v1.Session(graph=tf.Graph(), config=config) as session:
        devices = [device.name.rpartition("device:")[2] for device in session.list_devices()]
    by_op: dict[str, list[Any]] = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        # XLA's lowerings stand there as kernels of a device of their own.
        if not kernel.label and ("JIT" not in kernel.device_type or kernel.device_type == "XLA_CPU_JIT"):
            constraints = {each.name: _allowed(each) for each in kernel.constraint}
            by_op.setdefault(kernel.op, []).append({"device": kernel.device_type, "constraints": constraints})
    return {
        "version": tf.__version__,
        "git_version": tf.version.GIT_VERSION,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "devices": devices,
        "runtimes": ["session"] if IS_V1 else ["function", "session"],
        "has_onednn": HAS_ONEDNN_SWITCH and "_MklNativeFusedMatMul" in OP_DEFS,
        "counts_bytes": COUNTS_BYTES,
        "rewriter_fields": options.paths(config.graph_options.rewrite_options.DESCRIPTOR),
        "data_fields": list(options.data_paths()),
        "package": os.path.dirname(tf.__file__),
        "ops": {name: _describe_op(op) for name, op in OP_DEFS.items()},
        "kernels": by_op,
    }


def _argument(arg: Any) -> dict[str, Any]:
    return {
        "name": arg.name,
        "dtype": values.dtype_name(arg.type) if arg.type else "",
        "type_attr": arg.type_attr,
        "number_attr": arg.number_attr,
        "type_list_attr": arg.type_list_attr,
        "is_ref": arg.is_ref,
    }


def _allowed(attr: Any) -> list[str]:
    return [str(each) for each in values.read_attr(attr.allowed_values, str) or ()]


def _describe_op(op: Any) -> dict[str, Any]:
    attrs = {
        attr.name: {
            "type": attr.type,
            "required": not attr.HasField("default_value"),
            "default": None
            if "tensor" in attr.type or "func" in attr.type
            else values.read_attr(attr.default_value, str),
            "allowed": _allowed(attr),
        }
        for attr in op.attr
    }
    return {
        "inputs": [_argument(arg) for arg in op.input_arg],
        "outputs": [_argument(arg) for arg in op.output_arg],
        "attrs": attrs,
        "stateful": op.is_stateful,
    }
