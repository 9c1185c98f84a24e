"""Which nodes of a graph with raw Switch and Merge nodes may lie on an untaken side."""

import itertools

from grapfuzz.corpus.case import Graph, Node, Ref, Tensor, port, producer
from grapfuzz.corpus.op_traits import CALLS

# A predicate, and the output of a Switch on it without which a node is dead.
_Gate = tuple[Ref, int]


def may_be_dead(graph: Graph) -> set[str]:
    return {name for name, gates in _survey(graph)[0].items() if gates}


def cannot_be_fetched(graph: Graph) -> set[str]:
    """The nodes inside a raw loop or branch. What a loop hands out is alive once the loop has ended."""
    nodes, depths = graph.by_name(), dict[str, int]()
    for node in graph.nodes:
        depth = max((depths.get(name, 0) for name in node.predecessors()), default=0)
        depths[node.name] = depth + (node.op in ("Enter", "RefEnter")) - (node.op in ("Exit", "RefExit"))

    def is_a_branch(gate: _Gate) -> bool:
        return nodes[producer(gate[0])].op != "LoopCond"

    gates = _survey(graph)[0]
    return {
        name
        for name, depth in depths.items()
        if depth or "Switch" in nodes[name].op or any(map(is_a_branch, gates.get(name, ())))
    }


def undecided_merges(graph: Graph) -> set[str]:
    """A Merge hands on whichever live input comes first, so all but one must be sure to be dead."""
    return _survey(graph)[1]


def _survey(graph: Graph) -> tuple[dict[str, set[_Gate]], set[str]]:
    """The gates of each node, and the undecided merges."""
    gates: dict[str, set[_Gate]] = {}
    undecided: set[str] = set()
    if not any(node.op.endswith(("Switch", "Merge")) for node in graph.nodes):
        return gates, undecided
    nodes = graph.by_name()

    def gates_of(ref: Ref) -> set[_Gate]:
        source = nodes[producer(ref)]
        if "Switch" not in source.op:
            return gates[source.name]
        predicate = source.inputs[1]
        while nodes[producer(predicate)].op in ("Identity", "EnsureShape"):
            predicate = nodes[producer(predicate)].inputs[0]
        return gates[source.name] | {(predicate, port(ref))}

    def is_shut(gate: _Gate) -> bool:
        value = nodes[producer(gate[0])].attrs.get("value")
        return isinstance(value, Tensor) and value.dtype == "bool" and value.array().all() != gate[1]

    for node in graph.nodes:
        inputs = [
            gates_of(ref) for ref in node.inputs if not nodes[producer(ref)].op.endswith("NextIteration")
        ]
        if node.op in CALLS:
            # Once inlined it does not wait for an argument that it can do without, and may outlive it.
            needed = zip(inputs, _is_needed(node), strict=True)
            inputs = [each if is_needed or not each else {(node.name, 0)} for each, is_needed in needed]
        if not node.op.endswith("Merge"):
            gates[node.name] = set().union(*inputs, *(gates.get(name, ()) for name in node.after))
        elif _exclusive(inputs):
            gates[node.name] = set.intersection(*inputs) if inputs else set()
        else:
            if not _exclusive([each for each in inputs if not any(map(is_shut, each))]):
                undecided.add(node.name)
            gates[node.name] = {(node.name, 0)}.union(set.intersection(*inputs))  # All of them may be dead.
    return gates, undecided


def _is_needed(call: Node) -> list[bool]:
    """For each argument, whether every result waits for it."""
    body = next(iter(call.bodies()))
    before = [body.ancestors([producer(ref)]) for ref in body.results]
    return [all(each.name in names for names in before) for each in body.parameters()]


def _exclusive(inputs: list[set[_Gate]]) -> bool:
    return all(itertools.starmap(_exclude_each_other, itertools.combinations(inputs, 2)))


def _exclude_each_other(first: set[_Gate], second: set[_Gate]) -> bool:
    return any(one == other and side != other_side for one, side in first for other, other_side in second)
