"""A GraphDef that Grappler has dumped, as a digest and as lines for a person."""

from __future__ import annotations

import functools
import re
import zlib
from typing import Any, Collection, NamedTuple

import tensorflow as tf
from google.protobuf import text_format

from ..protos import values
from ..protos.encode import unprefixed
from ..protos.registry import OP_DEFS
from ..release import IS_V1
from .fingerprints import Item, digest, fingerprint

# These hold generated names, or notes that change nothing that runs.
_IDLE_ATTRS = re.compile(r"_class|_(in|out)put_shapes|_grappler.*|config_proto|frame_name|var_name|metadata")
# Only their names tell two of these apart.
_SOURCES = ("Placeholder", "IteratorV2")
_MOST_SHOWN_VALUES = 6


class _Kind(NamedTuple):
    """What a node is, apart from its name and its inputs."""

    text: str
    # The names of the functions in its attributes.
    functions: tuple[str, ...]
    is_commutative: bool


def listed(graph: Any, fetched: Collection[str]) -> tuple[str, list[str]]:
    """`fetched` has the nodes that a Session asks for by name. Functions that nothing calls are left out."""
    library = {each.signature.name: each for each in graph.library.function}
    digests: dict[str, str] = {}
    lines: list[str] = []

    def function(name: str) -> str:
        if name in library and name not in digests:
            digests[name] = "itself"
            digests[name] = body(library[name].node_def, _interface(library[name]), unprefixed(name) + ": ")
        return digests.get(name, name)

    def body(nodes: Any, items: dict[str, Item], scope: str) -> str:
        lines.extend(f"{scope}{name} = {_arguments(item)}" for name, item in items.items() if item.inputs)
        for node in nodes:
            name, op, refs = unprefixed(node.name), node.op, unprefixed("\n".join(node.input)).splitlines()
            if op in library:
                node.op, node.attr["f"].func.name = "Call", op
            kind = _kind_of(node)
            label = digest(kind.text, *map(function, kind.functions)) if kind.functions else kind.text
            items[name] = item = Item(
                label + name * (op in _SOURCES or (name in fetched and not scope)),
                [_edge(ref) for ref in refs if ref[0] != "^"],
                [ref[1:] for ref in refs if ref[0] == "^"],
                kind.is_commutative,
                closes_a_loop=op.endswith("NextIteration"),
            )
            lines.append(f"{scope}{name} = {kind.text.replace('()', f'({_arguments(item)})', 1)}")
        return fingerprint(items)

    return body(graph.node, {}, ""), lines


def _interface(function: Any) -> dict[str, Item]:
    """Its arguments and results, which are known by their places."""
    signature = function.signature
    items = {each.name: Item(f"argument {index}", [], []) for index, each in enumerate(signature.input_arg)}
    for index, each in enumerate(signature.output_arg):
        items[f"result {index}"] = Item(f"result {index}", [_edge(unprefixed(function.ret[each.name]))], [])
    effects = () if IS_V1 else function.control_ret.values()
    items["effects "] = Item("effects", [], [unprefixed(each) for each in effects])
    return items


def _edge(ref: str) -> tuple[str, str]:
    name, _, output = ref.partition(":")
    return name, "" if output == "0" else output


def _arguments(item: Item) -> str:
    inputs = [f"{name}:{output}" if output else name for name, output in item.inputs]
    return ", ".join([*inputs, *sorted(f"^{name}" for name in item.after)])


def _kind_of(node: Any) -> _Kind:
    for field in ("name", "input", "experimental_debug_info"):
        node.ClearField(field)
    return _kind(node.SerializeToString(deterministic=True))


@functools.lru_cache(maxsize=4096)
def _kind(serialized: bytes) -> _Kind:
    node = tf.compat.v1.NodeDef.FromString(serialized)
    op = OP_DEFS.get(node.op)
    # A later build may have another attribute, which then has its default.
    defaults = (
        {each.name: each.default_value for each in op.attr if each.HasField("default_value")} if op else {}
    )
    functions: list[str] = []
    attrs = [
        f"{name}={_spelled(value, functions)}"
        for name, value in sorted(node.attr.items(), key=lambda each: each[0])
        if not _IDLE_ATTRS.fullmatch(name) and not (name in defaults and value == defaults[name])
    ]
    device = node.device.rpartition("device:")[2]
    attrs += [f"on {device}"] if device not in ("", "CPU:0") else []
    text = unprefixed(" ".join([f"{node.op}()", *attrs]))
    return _Kind(text, tuple(functions), bool(op and op.is_commutative))


def _spelled(value: Any, functions: list[str]) -> str:
    held = value.WhichOneof("value")
    if held == "func" or value.list.func:
        functions += [each.name for each in value.list.func or [value.func]]
        return "a function"
    if held == "type":
        return values.dtype_name(value.type)
    if held == "tensor":
        return _tensor(value.tensor)
    if held == "shape" or value.list.shape:
        return "".join(map(_shape, value.list.shape or [value.shape]))
    text = text_format.MessageToString(value, as_one_line=True)
    return str(text.partition(": ")[2] if held in ("s", "i", "f", "b") else text)


def _shape(shape: Any) -> str:
    return "[...]" if shape.unknown_rank else str([each.size for each in shape.dim])


def _tensor(tensor: Any) -> str:
    """One of many elements may be written as one number, so a large one is known by its bytes as they are."""
    shape = [each.size for each in tensor.tensor_shape.dim]
    if tensor.resource_handle_val:  # It holds an address.
        return "a resource"
    try:
        if tf.TensorShape(shape).num_elements() <= _MOST_SHOWN_VALUES:
            return f"{shape}{tf.make_ndarray(tensor).reshape(-1).tolist()}"
    except (TypeError, ValueError, KeyError):  # Numpy has no such dtype, or the tensor is malformed.
        pass
    return f"{shape}#{zlib.crc32(tensor.SerializeToString(deterministic=True)):08x}"
