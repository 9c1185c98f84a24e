"""Ops that this TensorFlow lacks. In a case each is a callback that cannot run, whose token holds the op."""

from __future__ import annotations

import base64
import json
from typing import Any

import tensorflow as tf

from .registry import OP_DEFS

PREFIX = "foreign:"
# It takes and gives any number of tensors of any type, and nothing is known of their shapes.
_STAND_IN = "PyFuncStateless"


def disguise(proto: Any) -> None:
    """A GraphDef tells neither how many outputs such an op has, nor their dtypes. Those that read it do."""
    ops = {**OP_DEFS, **{each.signature.name: each.signature for each in proto.library.function}}
    _Scope(proto.node, ops).disguise()
    for function in proto.library.function:
        _Scope(function.node_def, ops, function).disguise()


def reveal(proto: Any) -> None:
    _reveal(proto.node, None)
    for function in proto.library.function:
        _reveal(function.node_def, function)


class _Scope:
    """The nodes of a graph, where "name:1" is an output, or of a function, where "name:argument:0" is."""

    def __init__(self, nodes: Any, ops: dict[str, Any], function: Any = None) -> None:
        self._nodes, self._ops, self._function = {node.name: node for node in nodes}, ops, function
        self._foreign = [node for node in nodes if node.op not in ops]
        # The dtype as which each output is read, or None by an op that does not say.
        self._read: dict[str, Any] = {}
        for node in nodes if self._foreign else ():
            known = ops[node.op].input_arg if node.op in ops else ()
            dtypes = [dtype for argument in known for dtype in self._dtypes(node, argument)]
            for index, ref in enumerate(_data_inputs(node)):
                self._read[_whole(ref, function)] = dtypes[index] if dtypes[index:] else self._read.get(ref)
        for argument in function.signature.output_arg if function else ():
            self._read[function.ret[argument.name]] = argument.type

    def disguise(self) -> None:
        outputs = {node.name: self._outputs(node) for node in self._foreign}
        types = {
            node.name: [list(map(self._dtype, refs)) for refs in (_data_inputs(node), outputs[node.name])]
            for node in self._foreign
        }
        moved: dict[str, str] = {}
        for node in self._foreign:
            own = tf.compat.v1.NodeDef(op=node.op, attr=node.attr).SerializeToString(deterministic=True)
            ports = [ref.partition(":")[2] for ref in outputs[node.name]]
            token = f"{PREFIX}{node.op}:{json.dumps([base64.b64encode(own).decode(), ports])}"
            node.op = _STAND_IN
            node.ClearField("attr")
            node.attr["token"].s = token.encode()
            for name, dtypes in zip(("Tin", "Tout"), types[node.name]):
                node.attr[name].list.type[:] = dtypes
                node.attr[name].list.SetInParent()
            moved.update((ref, f"{node.name}:output:{port}") for port, ref in enumerate(outputs[node.name]))
        if self._function:
            _redirect(self._function, moved)

    def _outputs(self, node: Any) -> list[str]:
        read = sorted(ref for ref in self._read if ref.partition(":")[0] == node.name)
        if self._function:
            return read
        last = max((int(ref.partition(":")[2]) for ref in read), default=0)
        return [f"{node.name}:{port}" for port in range(last + 1)]

    def _dtype(self, ref: str) -> Any:
        name, *place = _whole(ref, self._function).split(":")
        if not place:
            return next(each.type for each in self._function.signature.input_arg if each.name == name)
        node = self._nodes[name]
        if node.op not in self._ops:
            own = (node.attr[key].type for key in ("dtype", "T") if key in node.attr)
            return self._read.get(_whole(ref, self._function)) or next(own, tf.float32.as_datatype_enum)
        arguments = (each for each in self._ops[node.op].output_arg if place[:-1] in ([], [each.name]))
        return [dtype for each in arguments for dtype in self._dtypes(node, each)][int(place[-1])]

    def _dtypes(self, node: Any, argument: Any) -> list[Any]:
        def attr(name: str) -> Any:
            defaults = (each.default_value for each in self._ops[node.op].attr if each.name == name)
            return node.attr[name] if name in node.attr else next(defaults)

        if argument.type_list_attr:
            return list(attr(argument.type_list_attr).list.type)
        dtype = attr(argument.type_attr).type if argument.type_attr else argument.type
        return [dtype] * int(attr(argument.number_attr).i if argument.number_attr else 1)


def _reveal(nodes: Any, function: Any) -> None:
    moved: dict[str, str] = {}
    for node in (each for each in nodes if each.op == _STAND_IN):
        if node.attr["token"].s.startswith(PREFIX.encode()):
            encoded, ports = json.loads(node.attr["token"].s.split(b":", 2)[2])
            node.ClearField("attr")
            node.MergeFromString(base64.b64decode(encoded))
            moved.update((f"{node.name}:output:{i}", f"{node.name}:{port}") for i, port in enumerate(ports))
    if function:
        _redirect(function, moved)


def _redirect(function: Any, moved: dict[str, str]) -> None:
    for node in function.node_def:
        node.input[:] = [moved.get(ref, ref) for ref in node.input]
    for name, ref in list(function.ret.items()):
        function.ret[name] = moved.get(ref, ref)


def _data_inputs(node: Any) -> list[str]:
    return [ref for ref in node.input if not ref.startswith("^")]


def _whole(ref: str, function: Any) -> str:
    """A graph leaves the first port out. In a function a bare name is an argument."""
    return ref if function or ":" in ref else f"{ref}:0"
