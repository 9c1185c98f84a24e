"""Cut a real graph into small cases that keep its wiring and attributes, for the mutator to work on."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from grapfuzz.checking.inline import as_called
from grapfuzz.checking.limits import for_case
from grapfuzz.checking.stand_ins import stand_ins, telling, with_values, without_names
from grapfuzz.corpus.case import (
    DTYPES,
    INEXACT,
    UNKNOWN,
    Case,
    Graph,
    Node,
    Ref,
    Runtime,
    Settings,
    Shape,
    Tensor,
    Type,
    numpy_dtype,
    producer,
)
from grapfuzz.corpus.case.edits import graphs, renumber
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.oracles.runs import Runs

# How many ops a piece is to have. Where shrinking its shapes makes a piece invalid, a smaller one is tried.
_OPS = (12, 6, 3, 1)
_LONGEST = 8
_PLUMBING = ("Const", "Identity", "EnsureShape")
_FRAME_OPS = ("Enter", "Exit", "NextIteration", "LoopCond", "Switch", "Merge")


def pieces(lab: Lab, case: Case) -> Iterator[Case]:
    """Valid cases, no two with the same ops, that cover the pure ops of the graph and its bodies."""
    case = renumber(without_names(as_called(lab, case)))
    seen = values_seen(lab, case, _LONGEST, for_case(case))
    made: set[tuple[str, ...]] = set()
    for graph in graphs(case):
        types, positions = graph.types(), {node.name: index for index, node in enumerate(graph.nodes)}
        known = types | {ref: value.type for ref, value in seen.items() if ref in types}
        usable = {node.name: node for node in graph.nodes if _can_be_cut_out(lab, node, known)}
        covered: set[str] = set()
        for last in reversed(usable.values()):
            for count in () if last.name in covered or last.op in _PLUMBING else _OPS:
                nodes = sorted(_ending_in(last, usable, count), key=lambda node: positions[node.name])
                ops = tuple(node.op for node in nodes if node.op not in _PLUMBING)
                piece = (
                    None if ops in made else _valid(lab, _alone(nodes, known, seen, lab.target.runtimes[0]))
                )
                if piece is not None:
                    made.add(ops)
                    yield piece
                if ops in made:
                    covered.update(node.name for node in nodes)
                    break


def _can_be_cut_out(lab: Lab, node: Node, types: Mapping[Ref, Type]) -> bool:
    is_plain = not (lab.target.ops[node.op].stateful or any(node.bodies()) or node.op.endswith(_FRAME_OPS))
    has_numbers = all(types[ref].dtype in DTYPES and types[ref].shape is not None for ref in node.inputs)
    gives_numbers = bool(node.outputs) and node.outputs[0].dtype in DTYPES
    return is_plain and has_numbers and gives_numbers and node.op != "Placeholder"


def _ending_in(last: Node, usable: Mapping[str, Node], count: int) -> list[Node]:
    """The node, and its nearest ancestors."""
    nodes, taken, ops = [last], {last.name}, 1
    for node in nodes:
        for source in (usable[name] for name in map(producer, node.inputs) if name in usable):
            if source.name not in taken and (source.op == "Const" or ops < count):
                nodes.append(source)
                taken.add(source.name)
                ops += source.op not in _PLUMBING
    return nodes


def _alone(
    nodes: list[Node], types: Mapping[Ref, Type], seen: Mapping[Ref, Tensor], runtime: Runtime
) -> Case:
    """The nodes, with a new leaf for each tensor from outside, and every long dimension cut short."""
    random, inside = np.random.default_rng(len(nodes)), {node.name for node in nodes}
    leaves: dict[Ref, Node] = {}
    feeds: dict[str, Tensor] = {}
    for ref in dict.fromkeys(ref for node in nodes for ref in node.inputs if producer(ref) not in inside):
        name, value = f"leaf{len(leaves)}", _small(types[ref], seen.get(ref), random)
        if value.dtype in INEXACT:
            leaves[ref], feeds[name] = (
                Node(name, "Placeholder", (), (value.type,), {"shape": value.shape}),
                value,
            )
        else:  # Mostly a shape or an axis, on which the shapes after it depend.
            leaves[ref] = Node(name, "Const", (), (value.type,), {"value": value})

    def moved(node: Node) -> Node:
        attrs, value = dict(node.attrs), node.attrs.get("value")
        if isinstance(value, Tensor):
            attrs["value"] = _small(value.type, value, random)
        inputs = tuple(leaves[ref].name if ref in leaves else ref for ref in node.inputs)
        op, attrs = ("Identity", {}) if node.op == "EnsureShape" else (node.op, attrs)
        return Node(node.name, op, inputs, node.outputs, attrs)

    # Most rewrites skip a fetched node.
    fetch = Node("fetch", "Identity", (nodes[-1].name,), nodes[-1].outputs[:1])
    graph = Graph((*leaves.values(), *map(moved, nodes), fetch), (fetch.name,))
    return Case(graph, (feeds,), settings=Settings(runtime=runtime))


def _small(type_: Type, value: Tensor | None, random: np.random.Generator) -> Tensor:
    """Scalars, axes and shapes keep their meaning. Weights and activations are made up."""
    shape: Shape = tuple(2 if size == UNKNOWN else min(size, _LONGEST) for size in type_.shape or ())
    is_index = type_.dtype in ("int32", "int64")
    if value is not None and is_index and value.size <= _LONGEST:
        return Tensor.of(np.asarray(np.minimum(value.array(), _LONGEST)))
    if value is not None and len(value.values) == 1:
        return replace(value, shape=shape)
    # Positive, so that a variance has a root.
    numbers = random.integers(1, 9, shape) / 4 if type_.dtype in INEXACT else random.integers(0, 2, shape)
    return Tensor.of(np.asarray(numbers).astype(numpy_dtype(type_.dtype)))


def _valid(lab: Lab, case: Case) -> Case | None:
    """With stand-ins for what is left of the model's own values, as a corpus is made to be shared."""
    left = telling(case, lab.target)
    for new in stand_ins(left) if left else [{}]:
        typed = lab.infer(with_values(case, lab.target, new))
        if typed is not None and not invalidity(Runs(lab, typed)):
            return renumber(typed)
    return None
