"""A case as a GraphDef in text format, node for node as the worker builds it."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.graph import Attr, Graph, Node, Ref
from grapfuzz.corpus.script.nodes import Typed
from grapfuzz.corpus.script.text import identifier
from grapfuzz.corpus.target import Target
from grapfuzz.corpus.tensor import Shape, Tensor, Type

# Keeps the nodes' names apart from those of a function's arguments.
SCOPE = "run/"
SIDE_OPTIONS = "side_options"

_ENUMS = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}
_SCALAR_FIELDS = {"int": "i", "float": "f", "bool": "b"}
_KINDS = {bool: "bool", int: "int", float: "float", str: "string"}
_FILL_FIELDS = {
    "float16": "half_val",
    "bfloat16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "bool": "bool_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}


class GraphText:
    """Collects the top-level nodes and the library of one GraphDef."""

    def __init__(self, case: Case, target: Target) -> None:
        self._case, self._target = case, target
        self._nodes: list[str] = []
        self._functions: list[list[str]] = []

    def lines(self) -> list[str]:
        library = [f"  {line}" for function in self._functions for line in function]
        return self._nodes + (["library {", *library, "}"] if library else [])

    def device(self, node: Node) -> str:
        """Where a node of the top level goes."""
        default = self._case.settings.device
        on_host = node.op == "Placeholder" or (node.op == "IteratorV2" and not default.startswith("CPU"))
        return node.device or ("" if on_host else default)

    def add(self, node: Node, types: dict[Ref, Type], device: str, scope: str = SCOPE) -> None:
        inputs = [*(scope + ref for ref in node.inputs), *(f"^{scope}{name}" for name in node.after)]
        self._nodes.append(f"node {self._node(node, types, scope + node.name, inputs, device)}")

    def define(self, graph: Graph, resources: Collection[str] | None = None) -> str:
        """Add a graph to the library. At the top level the nodes named in `resources` are arguments too."""
        types, is_v1 = graph.types(), self._target.version.startswith("1.")
        arguments = [
            node for node in graph.nodes if node.op == "Placeholder" or node.name in (resources or ())
        ]
        names = {node.name: f"argument{index}" for index, node in enumerate(arguments)}
        nodes = [node for node in graph.nodes if node.name not in names]
        refs = names | {ref: name for node in nodes for ref, name in self._output_names(node, types).items()}
        signature = [
            *(
                f'input_arg {{ name: "{names[node.name]}" type: {_enum(node.outputs[0].dtype)} }}'
                for node in arguments
            ),
            *(
                f'output_arg {{ name: "result{i}" type: {_enum(types[ref].dtype)} }}'
                for i, ref in enumerate(graph.results)
            ),
        ]
        if any(self._target.ops[node.op].stateful for node in nodes):
            signature.append("is_stateful: true")
        body = []
        for node in nodes:
            inputs = [
                *(refs[ref] for ref in node.inputs),
                *("^" + names.get(each, SCOPE + each) for each in node.after),
            ]
            device = node.device if resources is None else self.device(node)
            body.append(f"node_def {self._node(node, types, SCOPE + node.name, inputs, device)}")
        body += [
            f'ret {{ key: "result{i}" value: {_string(refs[ref])} }}' for i, ref in enumerate(graph.results)
        ]
        if not is_v1:  # TensorFlow 1 has neither control outputs nor attributes on arguments.
            for index, effect in enumerate(each for each in graph.effects if each not in names):
                signature.append(f'control_output: "effect{index}"')
                body.append(f'control_ret {{ key: "effect{index}" value: {_string(SCOPE + effect)} }}')
            for index, node in enumerate(arguments):
                if (shape := node.attrs.get("shape")) is not None:
                    told = self._attr("_output_shapes", "list(shape)", (shape,))
                    body.append(f"arg_attr {{ key: {index} value {{ {told} }} }}")
        if graph.noinline:
            body.append(self._attr("_noinline", "bool", True))
        name = f"function{len(self._functions)}"
        lines = [f'signature {{ name: "{name}" {" ".join(signature)} }}', *body]
        self._functions.append(["function {", *(f"  {line}" for line in lines), "}"])
        return name

    def pipeline(self, graph: Graph) -> tuple[Graph, dict[str, Attr]]:
        """A pipeline that ends in a node for the side's tf.data options, and its elements' attributes."""
        last = graph.by_name()[graph.results[0]]
        attrs = Typed.of(last, graph.types(), self._target).attrs
        element = {
            "output_types": attrs.get("output_types") or attrs["Toutput_types"],
            "output_shapes": attrs["output_shapes"],
        }
        if not self._target.data_fields:
            return graph, element
        options = Node(SIDE_OPTIONS, "OptionsDataset", graph.results, last.outputs, element)
        return replace(graph, nodes=(*graph.nodes, options), results=(SIDE_OPTIONS,)), element

    def _output_names(self, node: Node, types: dict[Ref, Type]) -> dict[Ref, str]:
        typed = Typed.of(node, types, self._target)
        return {
            node.ref(port): f"{SCOPE}{node.name}:{argument.name}:{port - group.start}"
            for argument, group in zip(typed.op.outputs, typed.output_groups, strict=True)
            for port in group
        }

    def _node(self, node: Node, types: dict[Ref, Type], name: str, inputs: list[str], device: str) -> str:
        typed = Typed.of(node, types, self._target)
        fields = [
            f"name: {_string(name)}",
            f"op: {_string(node.op)}",
            *(f"input: {_string(each)}" for each in inputs),
        ]
        if device:
            fields.append(f"device: {_string('/device:' + device)}")
        for key, value in typed.attrs.items():
            fields.append(
                self._attr(key, typed.op.attrs[key].type if key in typed.op.attrs else _kind_of(value), value)
            )
        return f"{{ {' '.join(fields)} }}"

    def _attr(self, key: str, kind: str, value: Any) -> str:
        if kind.startswith("list("):
            field = f"list {{ {' '.join(self._field(kind[5:-1], item) for item in value)} }}"
        else:
            field = self._field(kind, value)
        return f"attr {{ key: {_string(key)} value {{ {field} }} }}"

    def _field(self, kind: str, value: Any) -> str:
        match kind:
            case "type":
                return f"type: {_enum(value)}"
            case "shape":
                return f"shape {_shape(value)}"
            case "tensor":
                return f"tensor {_tensor(value)}"
            case "func":
                return f'func {{ name: "{self.define(value)}" }}'
            case "string":
                return f"s: {_bytes(value.encode('latin-1'))}"
        return f"{_SCALAR_FIELDS[kind]}: {_number(float(value) if kind == 'float' else int(value))}"


def _kind_of(value: Any) -> str:
    """The type of an attribute that the op's definition does not list."""
    if isinstance(value, tuple):
        return f"list({_kind_of(value[0]) if value else 'int'})"
    return _KINDS[type(value)]


def _enum(dtype: str) -> str:
    return f"DT_{_ENUMS.get(dtype) or identifier(dtype).upper()}"


def _number(value: float) -> str:
    return repr(int(value) if isinstance(value, bool) else value)


def _shape(sizes: Shape | None) -> str:
    fields = ["unknown_rank: true"] if sizes is None else [f"dim {{ size: {int(size)} }}" for size in sizes]
    return " ".join(["{", *fields, "}"])


def _tensor(tensor: Tensor) -> str:
    """Grappler reads a filled tensor and a spelled-out one by different code, so each keeps its form."""
    array = tensor.array()
    if tensor.dtype == "string":
        values = [f"string_val: {_bytes(each)}" for each in array.flat]
    elif isinstance(tensor.values, bytes) or len(tensor.values) != 1 or not tensor.size:
        values = [f"tensor_content: {_bytes(array.tobytes())}"]
    else:
        field, one = _FILL_FIELDS.get(tensor.dtype, "int_val"), np.array(array.flat[:1])
        parts = one.view(np.uint16 if field == "half_val" else one.real.dtype)
        values = [f"{field}: {_number(part)}" for part in parts.tolist()]
    return f"{{ dtype: {_enum(tensor.dtype)} tensor_shape {_shape(tensor.shape)} {' '.join(values)} }}"


def _string(text: str) -> str:
    return _bytes(text.encode())


def _bytes(data: bytes) -> str:
    """With all but a few harmless characters in octal, so that it is safe inside a Python string too."""
    return '"' + re.sub(rb"[^\w /:.^-]", lambda match: b"\\%03o" % match[0][0], data).decode() + '"'
