"""TensorFlow's graphs back to plain data."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import values
from .encode import MUST_COMPILE, unprefixed
from .registry import OP_DEFS, implied_attrs, is_a_list, signature

# Any attribute with a leading underscore may change how a node runs, except these. They are Python's own
# notes on tracing and gradients, or name nodes and arguments that an edit may remove.
_NOTES = """
    _class _collective_manager_ids _construction_context _gradient_op_type _has_manual_control_dependencies
    _num_original_outputs _original_func_name _read_only_resource_inputs _user_specified_name
""".split()  # noqa: SIM905
_SET_BY_THE_WORKER = ("config_proto", "config", "executor_type")
# As for a case, in which each call holds its own copy of the function.
_MOST_NESTING, _MOST_NODES = 32, 1_000_000


class Unreadable(Exception):
    """The graph cannot become a case. The message names the cause."""


def flattened(graphs: list[Any]) -> list[tuple[Any, ...]]:
    """Every node of some GraphDefs and their libraries, with no more than judging and naming need."""
    scopes = [("", graph.node) for graph in graphs]
    functions = {each.signature.name: each for graph in graphs for each in graph.library.function}
    scopes += [(unprefixed(name), function.node_def) for name, function in functions.items()]
    return [
        (
            unprefixed(node.name),
            node.op if node.op in OP_DEFS else unprefixed(node.op),
            unprefixed("\n".join(node.input)).splitlines(),
            node.device.rpartition("device:")[2],
            {
                name: values.dtype_name(node.attr[name].type)
                for name in _type_attrs(node.op)
                if name in node.attr
            },
            function,
        )
        for function, nodes in scopes
        for node in nodes
    ]


@functools.lru_cache(maxsize=None)
def _type_attrs(op: str) -> list[str]:
    return [name for name, kind in signature(op).kinds.items() if kind == "type"] if op in OP_DEFS else []


def check_node_count(count: int) -> None:
    if count > _MOST_NODES:
        raise Unreadable(f"it has more than {_MOST_NODES:,} nodes")


def imported(proto: Any, scope: str = "") -> Any:
    """A tf.Graph, with the shapes that TensorFlow infers. The proto loses its colocations."""
    for node in proto.node:  # Keras saves some that name no node, which only Python's importer minds.
        node.attr.pop("_class", None)
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(proto, name=scope)
    return graph


@functools.lru_cache(maxsize=None)
def device_name(device: str) -> str:
    """Such as "GPU:0", from any spelling: "/job:worker/gpu:0", "/device:GPU:*"."""
    spec = tf.DeviceSpec.from_string(device)
    return f"{spec.device_type}:{spec.device_index or 0}" if spec.device_type else ""


def check_nesting(nodes: Any, library: Any) -> None:
    """Refuse what would take without end to write out: calls that recur, or nest too deeply or too widely."""
    functions = {function.signature.name: function for function in library.function}
    measured: dict[str, tuple[int, int]] = {}

    def measure(nodes: Any, callers: tuple[str, ...]) -> tuple[int, int]:
        """How deep the calls nest, and how many nodes they come to."""
        depth, size = 0, len(nodes)
        for name in (each for node in nodes for each in _callees(node) if each in functions):
            if name in callers:
                raise Unreadable(f"the function {name!r} calls itself")
            if name not in measured and len(callers) < _MOST_NESTING:
                measured[name] = measure(functions[name].node_def, (*callers, name))
            inner_depth, inner_size = measured.get(name, (0, 0))
            depth, size = max(depth, inner_depth + 1), size + inner_size
            if len(callers) + depth > _MOST_NESTING:
                raise Unreadable(
                    f"its functions are nested more than {_MOST_NESTING} deep, which is the limit"
                )
        if size > _MOST_NODES:
            raise Unreadable(f"with each call written out it has more than {_MOST_NODES:,} nodes, the limit")
        return depth, size

    if functions:
        measure(nodes, ())


def _callees(node: Any) -> list[str]:
    """The names that may be those of functions."""
    return [node.op, *(each.name for attr in node.attr.values() for each in (attr.func, *attr.list.func))]


class Decoder:
    """Turns tf.Graphs into the graphs of a case. `library` is the FunctionDefLibrary behind their bodies.

    `origin` gives a node's origin, from the name of its function, if it is in one, and its own.
    """

    def __init__(self, library: Any, origin: Callable[[str, str], Any] | None = None) -> None:
        self._library, self._origin = library, origin
        self._functions = {function.signature.name: function for function in library.function}
        self._bodies: dict[str, dict[str, Any]] = {}

    def graph(self, graph: Any, results: list[str], effects: Any = ()) -> dict[str, Any]:
        if self._functions:
            check_nesting([op.node_def for op in graph.get_operations() if op.type != "Const"], self._library)
        return self._graph(graph, results, effects, "")

    def _graph(self, graph: Any, results: list[str], effects: Any, function: str) -> dict[str, Any]:
        nodes = [self._node(op) for op in graph.get_operations()]
        if self._origin:
            nodes = [dict(node, origin=self._origin(function, node["name"])) for node in nodes]
        return {
            "is": "graph",
            "nodes": _in_order(nodes),
            "results": [_ref(each) for each in results],
            "effects": list(effects),
        }

    def body(self, name: str) -> dict[str, Any]:
        if name not in self._bodies:
            self._bodies[name] = self._decoded(name)
        return self._bodies[name]

    def _decoded(self, name: str) -> dict[str, Any]:
        if name not in self._functions:
            raise Unreadable(f"the function {name!r} is not in the graph's library")
        function = self._functions[name]
        proto, outputs = self._graph_def(function)
        results = [outputs[function.ret[argument.name]] for argument in function.signature.output_arg]
        effects = sorted(set(getattr(function, "control_ret", {}).values()))
        body = self._graph(imported(proto), results, effects, name)
        arguments = {argument.name: index for index, argument in enumerate(function.signature.input_arg)}
        body["nodes"].sort(key=lambda node: arguments.get(node["name"], len(arguments)))
        return dict(body, attrs=function_hints(function), noinline=is_marked(function, "_noinline"))

    def _graph_def(self, function: Any) -> tuple[Any, dict[str, str]]:
        """A function's nodes as a GraphDef, and the GraphDef's name for each of their outputs."""
        proto, outputs = tf.compat.v1.GraphDef(), {}
        proto.versions.producer = tf.version.GRAPH_DEF_VERSION
        proto.library.function.extend(self._called_by(function).values())
        for index, argument in enumerate(function.signature.input_arg):
            node = proto.node.add(name=argument.name, op="Placeholder")
            node.attr["dtype"].type = argument.type
            shapes = (
                function.arg_attr[index].attr["_output_shapes"].list.shape
                if hasattr(function, "arg_attr")
                else ()
            )
            if shapes:
                node.attr["shape"].shape.CopyFrom(shapes[0])
            outputs[argument.name] = argument.name
        for node in function.node_def:
            port = 0
            for argument in self._op_def(node.op).output_arg:
                for index in range(_length(argument, node)):
                    outputs[f"{node.name}:{argument.name}:{index}"] = f"{node.name}:{port}"
                    port += 1
        # `import_graph_def` leaves placeholders that nothing reads, which would pass for arguments.
        refs = (*(ref for node in function.node_def for ref in node.input), *function.ret.values())
        read = {ref.lstrip("^").partition(":")[0] for ref in refs}
        for node in (each for each in function.node_def if each.op != "Placeholder" or each.name in read):
            copy = proto.node.add()
            copy.CopyFrom(node)
            copy.input[:] = [outputs.get(ref, ref) for ref in node.input]
        return proto, outputs

    def _called_by(self, function: Any) -> dict[str, Any]:
        called, pending = {}, [function]
        while pending:
            for node in pending.pop().node_def:
                for name in _callees(node):
                    if name in self._functions and name not in called:
                        called[name] = self._functions[name]
                        pending.append(called[name])
        return called

    def _op_def(self, op: str) -> Any:
        if op not in OP_DEFS and op not in self._functions:
            raise Unreadable(f"TensorFlow {tf.__version__} has no op {op!r}")
        return OP_DEFS[op] if op in OP_DEFS else self._functions[op].signature

    def _node(self, op: Any) -> dict[str, Any]:
        proto = op.node_def
        node = {
            "name": op.name,
            "op": op.type,
            "inputs": [_ref(tensor.name) for tensor in op.inputs],
            "outputs": [
                [tensor.dtype.base_dtype.name, values.read_shape(tensor.shape.as_proto())]
                for tensor in op.outputs
            ],
            "after": sorted(each.name for each in op.control_inputs),
            "device": device_name(op.device),
        }
        hints = _hints(proto)
        callee = proto.attr["f"].func.name if op.type.endswith("PartitionedCall") else op.type
        if callee in self._functions and is_marked(self._functions[callee], MUST_COMPILE):
            hints[MUST_COMPILE] = True
        if op.type in self._functions:  # A function that is used as an op.
            return dict(node, op="StatefulPartitionedCall", attrs=dict(hints, f=self.body(op.type)))
        spec = signature(op.type)
        attrs = {
            name: self._attr(proto.attr[name])
            for name in sorted(proto.attr)
            if name in spec.kinds
            and name not in _SET_BY_THE_WORKER
            and not (
                name in spec.defaults.attr
                and spec.defaults.attr[name] == proto.attr[name]
                and not _is_length(spec, name)
            )
        }
        implied = implied_attrs(node, [tensor.dtype.base_dtype.name for tensor in op.inputs])
        follow = [name for name in attrs if name in implied and implied[name] == attrs[name]]
        is_told_by_types = not spec.has_two_lists or len(follow) == len(attrs.keys() & implied.keys())
        # Of several lists of outputs, only the attributes tell where each ends.
        if is_told_by_types and sum(map(is_a_list, spec.outputs)) < 2:
            attrs = {name: value for name, value in attrs.items() if name not in follow}
        return dict(node, attrs={**attrs, **hints})

    def _attr(self, proto: Any) -> Any:
        if not proto.HasField("tensor") or proto.tensor.tensor_content:
            return values.read_attr(proto, self.body)
        # One value that fills a large shape stays one value.
        stored = [value for field, value in proto.tensor.ListFields() if field.name.endswith("_val")]
        if stored and len(stored[0]) > 1:
            return values.read_tensor(proto.tensor)
        scalar = type(proto.tensor)()
        scalar.CopyFrom(proto.tensor)
        scalar.ClearField("tensor_shape")
        if stored:
            (value,) = stored[0] if scalar.dtype == tf.string else tf.make_ndarray(scalar).reshape(1).tolist()
        else:  # No value stands for zeros, which TensorFlow 1 cannot read back.
            dtype_of_zero = "S" if scalar.dtype == tf.string else tf.as_dtype(scalar.dtype).as_numpy_dtype
            value = np.zeros((), dtype_of_zero).item()
        spelled = value.decode("latin-1") if isinstance(value, bytes) else value
        is_number = isinstance(value, (bytes, int)) or (isinstance(value, float) and math.isfinite(value))
        shape = values.read_shape(proto.tensor.tensor_shape)
        dtype = values.dtype_name(proto.tensor.dtype)
        return {
            "is": "tensor",
            "dtype": dtype,
            "shape": shape,
            "values": [spelled if is_number else repr(value)],
        }


def is_marked(function: Any, attr: str) -> bool:
    return attr in function.attr and bool(function.attr[attr].b)


def function_hints(function: Any) -> dict[str, Any]:
    """A case holds `_noinline` as a field of the function, and the order to compile on its calls."""
    return {
        name: value
        for name, value in _hints(function).items()
        if name not in ("_noinline", MUST_COMPILE) and not isinstance(value, list)
    }


def _hints(proto: Any) -> dict[str, Any]:
    """The attributes of a node or a function that no op declares. Shapes and dtypes only describe it."""

    def is_plain(value: Any) -> bool:
        is_list = value.HasField("list") and not (value.list.shape or value.list.type or value.list.func)
        return is_list or value.WhichOneof("value") in ("b", "i", "f", "s")

    names = sorted(name for name in proto.attr if name.startswith("_") and name not in _NOTES)
    found = {name: values.read_attr(proto.attr[name], str) for name in names if is_plain(proto.attr[name])}
    return {name: value for name, value in found.items() if value != []}


def _is_length(spec: Any, name: str) -> bool:
    return any(
        name in (each["number_attr"], each["type_list_attr"]) for each in (*spec.inputs, *spec.outputs)
    )


def _length(argument: Any, node: Any) -> int:
    if argument.number_attr:
        return int(node.attr[argument.number_attr].i)
    return len(node.attr[argument.type_list_attr].list.type) if argument.type_list_attr else 1


def _ref(name: str) -> str:
    return name[:-2] if name.endswith(":0") else name


def _in_order(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each node after those that it waits for, bar a loop's back edges; otherwise in the order given."""
    by_name = {node["name"]: node for node in nodes}
    ordered, seen = [], set()
    pending = [(node, False) for node in reversed(nodes)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            ordered.append(node)
        elif node["name"] not in seen:
            seen.add(node["name"])
            pending.append((node, True))
            sources = [by_name[ref.partition(":")[0]] for ref in (*node["inputs"], *node["after"])]
            pending += [
                (source, False) for source in reversed(sources) if not source["op"].endswith("NextIteration")
            ]
    return ordered
