"""The datasets that a model returns or iterates, each as a case of its own.

Only behind a case's iterator do tf.data's rewrites follow the side. Elsewhere they are on for both.
"""

from collections.abc import Iterator
from typing import cast

from msgspec.structs import replace

from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import VALUE_DTYPES, Case, Graph, Node, Origin, Shape, Step, Tensor, Type, producer
from grapfuzz.corpus.op_traits import ITERATE, is_dataset

_DRAINS = 8
# A second epoch shows what the first has left behind.
_SCHEDULE = (*(Step("drain"),) * _DRAINS, Step("restart"), Step("drain"))
# A variable of this name is a new one each time that its node runs.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def iterated(case: Case) -> Iterator[Case | Unknown]:
    """Or else why an output that cannot be fetched is not compared."""
    tops = case.graph.by_name()
    returned = [tops[name] for name in case.graph.effects if _output_names(tops[name])]
    if not returned and not any(node.op in ITERATE for node in case.walk()):
        return
    graph = without_calls(case.graph)
    nodes = graph.by_name()
    for node in (*returned, *(each for each in graph.nodes if each.op in ITERATE)):
        last = nodes[node.name]
        while last.inputs and (last.op == "Identity" or last.op in ITERATE):
            last = nodes[producer(last.inputs[0])]
        names = _output_names(node)
        if is_dataset(last.op):
            yield from _reading(_pipeline(case, graph, last), names, case)
        elif names:
            yield Unknown(f"{names[0]} is a {node.outputs[0].dtype}, which cannot be compared")


def _output_names(node: Node) -> tuple[str, ...]:
    return node.origin.outputs if node.origin else ()


def _pipeline(case: Case, graph: Graph, last: Node) -> Graph:
    """The nodes that make the dataset, with the first feeds and the variables' values built in."""

    def constant(name: str, value: Tensor) -> Node:
        return Node(name, "Const", (), (value.type,), {"value": value})

    def closed(node: Node) -> Iterator[Node]:
        if node.name in case.feeds[0]:
            yield constant(node.name, case.feeds[0][node.name])
        elif value := case.variables.get(node.name):
            handle, initial, assign = (f"{node.name}/own/{part}" for part in ("handle", "value", "assign"))
            attrs = {"dtype": value.dtype, "shape": value.shape, "shared_name": _ANONYMOUS}
            yield Node(handle, "VarHandleOp", (), node.outputs, dict(attrs))  # type: ignore[arg-type]
            yield constant(initial, value)
            yield Node(assign, "AssignVariableOp", (handle, initial))
            yield Node(node.name, "Identity", (handle,), node.outputs, after=(assign,))
        else:
            yield node

    needed = graph.ancestors([last.name])
    nodes = (each for node in graph.nodes if node.name in needed for each in closed(node))
    return Graph(tuple(nodes), (last.name,))


def _reading(pipeline: Graph, names: tuple[str, ...], model: Case) -> Iterator[Case | Unknown]:
    last, types = pipeline.by_name()[pipeline.results[0]], pipeline.types()
    # A dataset of given tensors has their dtypes.
    dtypes = cast(
        tuple[str, ...], last.attrs.get("output_types") or [types[ref].dtype for ref in last.inputs]
    )
    shapes = cast(tuple[Shape | None, ...], last.attrs["output_shapes"])
    element = tuple(map(Type, dtypes, shapes))
    source = last.origin.name if last.origin else last.name
    names = (
        names if len(names) == len(element) else tuple(f"{source}.element[{i}]" for i in range(len(element)))
    )
    iterator = Node("iterator", "IteratorV2", (), (Type("resource"),))
    reader = Node("next", "IteratorGetNext", (iterator.name,), element, {"output_shapes": shapes})
    parts = []
    for port, (name, type_) in enumerate(zip(names, element, strict=True)):
        if type_.dtype in VALUE_DTYPES:
            origin = Origin(name, outputs=(name,))
            parts.append(Node(f"part{port}", "Identity", (reader.ref(port),), (type_,), origin=origin))
        else:
            yield Unknown(f"{name} is a {type_.dtype}, which cannot be compared")
    if parts:
        graph = Graph((iterator, reader, *parts), tuple(each.name for each in parts))
        settings = replace(model.settings, xla="")
        yield Case(graph, datasets={iterator.name: pipeline}, schedule=_SCHEDULE, settings=settings)
