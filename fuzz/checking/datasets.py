"""The datasets that a model returns or iterates, each as a case of its own that is read by element.

A dataset is built from the first set of feeds and keeps its own choice of rewrites. Its order is fixed, and
it caches in memory.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import cast

from msgspec.structs import replace

from grapfuzz.checking.limits import for_case
from grapfuzz.checking.locating import is_model
from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import (
    MOST_DRAINED,
    VALUE_DTYPES,
    Case,
    Graph,
    Node,
    Origin,
    Settings,
    Shape,
    Step,
    Tensor,
    Type,
    producer,
)
from grapfuzz.corpus.case.edits import fresh_names
from grapfuzz.corpus.op_traits import ITERATE, is_dataset
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab import Call, Lab

_DRAINS = 8
# A window of elements is this many times what has been read before it, and at most this long.
_GROWTH, _MOST_IN_A_WINDOW, _MOST_WINDOW_BYTES = 2, 48_000, 128 << 20
# A second epoch shows what the first has left behind.
_SCHEDULE = (*(Step("drain"),) * _DRAINS, Step("restart"), Step("drain"))
_UNKNOWN_CARDINALITY = -2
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


def window(case: Case, start: int, element_bytes: int) -> Case:
    """Of a case that `iterated` gave, the next elements after the first `start`."""
    count = min(_GROWTH * start, _MOST_IN_A_WINDOW, _MOST_WINDOW_BYTES // max(element_bytes, 1))
    return _skipping(case, start, (Step("drain"),) * max(count // MOST_DRAINED, 1))


def at_call(case: Case, index: int) -> Case:
    """Of a case that `iterated` or `window` gave, the one element that this call of its first epoch reads."""
    return _skipping(case, index, (Step("call"),))


def first_epoch(case: Case, calls: Iterable[Call]) -> list[Call]:
    """Up to the first that fails, as one does at the dataset's end."""
    steps = steps_of_the_first_epoch(case)
    return list(itertools.takewhile(lambda call: call.step < steps and not call.error, calls))


def steps_of_the_first_epoch(case: Case) -> int:
    return len(list(itertools.takewhile(lambda step: step.action != "restart", case.schedule)))


def is_read_by_element(case: Case) -> bool:
    return len(case.datasets) == 1 and case.schedule[0].action == "drain" and is_model(case)


def is_endless(lab: Lab, case: Case) -> bool:
    """Where TensorFlow cannot tell, as after a filter, one that repeats for ever is taken to be."""
    (pipeline,) = case.datasets.values()
    count = Node("cardinality", "DatasetCardinality", pipeline.results, (Type("int64"),))
    counting = Case(Graph((*pipeline.nodes, count), (count.name,)), settings=Settings(case.settings.runtime))
    counts = [
        int(each) for call in lab.run(counting, BASELINE, for_case(case)).calls for each in call.outputs
    ]
    if counts and counts[0] != _UNKNOWN_CARDINALITY:
        return counts[0] < 0
    values = {node.name: node.attrs.get("value") for node in pipeline.walk()}
    repeats = (values[producer(node.inputs[-1])] for node in pipeline.walk() if "RepeatDataset" in node.op)
    is_random = any(node.op.startswith("RandomDataset") for node in pipeline.walk())
    return is_random or any(isinstance(each, Tensor) and each.array() < 0 for each in repeats)


def _skipping(case: Case, count: int, schedule: tuple[Step, ...]) -> Case:
    ((name, pipeline),), names = case.datasets.items(), fresh_names(case)
    reader = next(node for node in case.graph.nodes if node.op == "IteratorGetNext")
    element = {"output_types": tuple(each.dtype for each in reader.outputs), **reader.attrs}
    number = Node(next(names), "Const", (), (Type("int64"),), {"value": Tensor("int64", (), (count,))})
    skip = Node(next(names), "SkipDataset", (*pipeline.results, number.name), (Type("variant"),), element)
    later = Graph((*pipeline.nodes, number, skip), (skip.name,))
    return replace(case, datasets={name: later if count else pipeline}, schedule=schedule)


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
