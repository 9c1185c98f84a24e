"""The graphs that Grappler and the runtime dump, whose inputs and outputs are ops of the runtime's own."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import tensorflow as tf

_INPUTS = ("_Arg", "_DeviceArg", "_Recv", "_HostRecv")
_OUTPUTS = ("_Retval", "_DeviceRetval", "_Send", "_HostSend")
# A Session names the node that stands for a feed after it, with the port and the index.
_FEED = re.compile(r"_arg_(.+)_\d+_\d+")
_UNKNOWN_LENGTH = 2


def as_users_write_it(proto: Any) -> None:
    """Inputs become placeholders or variables, and outputs identities that nothing reads."""
    for node in list(proto.node):
        dtype = next((node.attr[key].type for key in ("T", "tensor_type") if key in node.attr), None)
        if node.op in _OUTPUTS or node.op == "_EagerConst":
            _become(node, "Identity", T=dtype)
        elif node.op in _INPUTS and "_handle_dtypes" in node.attr:
            _become_a_variable(node, proto)
        elif node.op in _INPUTS:
            shapes = list(node.attr["_output_shapes"].list.shape)
            shape = tf.TensorShape(shapes[0] if shapes else None).as_proto()
            _become(node, "Placeholder", dtype=dtype)
            node.attr["shape"].shape.CopyFrom(shape)
            node.ClearField("input")
    _without_reserved_names(proto)


def _become(node: Any, op: str, **dtypes: Any) -> None:
    node.op = op
    for field in ("attr", "experimental_type"):
        if field in node.DESCRIPTOR.fields_by_name:
            node.ClearField(field)
    for name, dtype in dtypes.items():
        node.attr[name].type = dtype


def _become_a_variable(node: Any, proto: Any) -> None:
    """A dump has no values, so its initializer counts from 1 to 7."""
    dtype = tf.as_dtype(node.attr["_handle_dtypes"].list.type[0])
    sizes = [each.size for each in node.attr["_handle_shapes"].list.shape[0].dim]
    shape = [_UNKNOWN_LENGTH if size < 0 else size for size in sizes]
    value = np.resize(np.arange(1, 8).astype("S" if dtype == tf.string else dtype.as_numpy_dtype), shape)
    _become(node, "VarHandleOp", dtype=dtype.as_datatype_enum)
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    node.attr["shared_name"].s = node.name.encode()
    initial = proto.node.add(name=f"{node.name}/initial", op="Const")
    initial.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, dtype))
    assign = proto.node.add(
        name=f"{node.name}/Assign", op="AssignVariableOp", input=[node.name, initial.name]
    )
    initial.attr["dtype"].type = assign.attr["dtype"].type = dtype.as_datatype_enum


def _without_reserved_names(proto: Any) -> None:
    """No graph can be imported in which a name begins with an underscore."""
    taken, renamed = {node.name for node in proto.node}, {}
    for node in (each for each in proto.node if each.name.startswith("_")):
        feed = _FEED.fullmatch(node.name)
        name = (feed[1] if feed else node.name).lstrip("_") or "node"
        while name in taken:
            name += "_"
        taken.add(name)
        renamed[node.name], node.name = name, name
    for node in proto.node if renamed else ():
        node.input[:] = [
            re.sub(r"[^^:]+", lambda x: renamed.get(x[0], x[0]), ref, count=1) for ref in node.input
        ]
