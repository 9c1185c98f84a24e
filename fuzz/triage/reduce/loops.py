"""Tell the loops that the reducer has made endless or malformed, so that it does not wait on them."""

from msgspec.structs import replace

from grapfuzz.corpus.case import Attr, Case, Graph, Node, Ref, Tensor, Type, behind_identities, producer
from grapfuzz.corpus.case.edits import map_graphs
from grapfuzz.corpus.op_traits import LOOPS
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab import Lab, Limits

_ORDERINGS = ("Less", "LessEqual", "Greater", "GreaterEqual")
_MOST_ROUNDS = 1000
_COMPLAINT = "the loop runs on"


def uncounted_loops(case: Case) -> set[str]:
    """The loops with no variable that moves by a constant and that the condition compares with a bound."""
    return {node.name for node in case.walk() if node.op in LOOPS and not _is_counted(node)}


def runs_on(lab: Lab, case: Case, limits: Limits) -> bool:
    """Whether an uncounted loop takes very many rounds. Asking costs one run, and waiting for it far more."""
    names = uncounted_loops(case)
    if not names:
        return False

    def guarded(graph: Graph) -> Graph:
        if names.isdisjoint(graph.by_name()):
            return graph
        nodes = (_guarded(each) if each.name in names else each for each in graph.nodes)
        return replace(graph, nodes=(_constant("none", 0), *nodes))

    calls = lab.run(map_graphs(case, guarded), BASELINE, limits, values=False).calls
    return any(call.error and _COMPLAINT in call.error.message for call in calls)


def has_broken_frames(case: Case) -> bool:
    """Whether a loop of Switch and Merge nodes lacks a part. The executor runs some such, in its own way."""
    nodes, depths = case.graph.by_name(), dict[str, int]()
    if not any(node.op.endswith(("Enter", "NextIteration")) for node in nodes.values()):
        return False
    for node in nodes.values():
        sources = [nodes[producer(ref)].op.removeprefix("Ref") for ref in node.inputs]
        op = node.op.removeprefix("Ref")
        if "NextIteration" in sources and (op, sorted(sources)) != ("Merge", ["Enter", "NextIteration"]):
            return True
        if op == "Exit" and not (sources == ["Switch"] and _is_a_loops_switch(nodes, node.inputs[0])):
            return True
        around = {depths[name] for name in node.predecessors() if name in depths} or {0}
        if len(around) > 1:
            return True
        depths[node.name] = around.pop() + (op == "Enter") - (op == "Exit")
    return any(depths[producer(ref)] for ref in (*case.graph.results, *case.graph.effects))


def _is_a_loops_switch(nodes: dict[str, Node], ref: Ref) -> bool:
    value, condition = (nodes[producer(each)] for each in nodes[producer(ref)].inputs)
    return value.op.endswith("Merge") and condition.op == "LoopCond"


def _constant(name: str, value: int | str) -> Node:
    tensor = Tensor("string" if isinstance(value, str) else "int32", (), (value,))
    return Node(name, "Const", (), (tensor.type,), {"value": tensor})


def _guarded(loop: Node) -> Node:
    """With one more variable, which counts the rounds, and a condition that fails at too many."""
    condition, body, count, truth = loop.attrs["cond"], loop.attrs["body"], Type("int32"), Type("bool")
    assert isinstance(condition, Graph) and isinstance(body, Graph)
    rounds = Node("rounds", "Placeholder", (), (count,), {"shape": ()})
    counting = _constant("one", 1), Node("more", "Add", ("rounds", "one"), (count,))
    checking = (
        _constant("most", _MOST_ROUNDS),
        _constant("complaint", _COMPLAINT),
        Node("few", "Less", ("rounds", "most"), (truth,)),
        Node("check", "Assert", ("few", "complaint")),
        Node(
            "checked",
            "Identity",
            condition.results,
            (condition.types()[condition.results[0]],),
            after=("check",),
        ),
    )
    attrs: dict[str, Attr] = {
        **{name: value for name, value in loop.attrs.items() if name != "output_shapes"},
        "body": replace(body, nodes=(*body.nodes, rounds, *counting), results=(*body.results, "more")),
        "cond": replace(condition, nodes=(*condition.nodes, rounds, *checking), results=("checked",)),
    }
    inputs, outputs = (*loop.inputs, "none"), (*loop.outputs, count)
    return replace(loop, op="While", inputs=inputs, outputs=outputs, attrs=attrs)


def _is_counted(loop: Node) -> bool:
    condition, body = loop.attrs["cond"], loop.attrs["body"]
    assert isinstance(condition, Graph) and isinstance(body, Graph)
    tests, steps = condition.by_name(), body.by_name()
    bounded = [
        {behind_identities(tests, ref).name for ref in node.inputs}
        for node in _conjuncts(tests, condition.results[0])
        if node.op in _ORDERINGS
    ]
    for tested, parameter, result in zip(
        condition.parameters(), body.parameters(), body.results, strict=False
    ):
        step = behind_identities(steps, result)
        operands = [behind_identities(steps, ref) for ref in step.inputs]
        moves = (
            step.op in ("Add", "AddV2", "Sub")
            and parameter in operands
            and any(each.op == "Const" for each in operands)
        )
        if moves and any(tested.name in pair and len(pair) == 2 for pair in bounded):
            return True
    return False


def _conjuncts(nodes: dict[str, Node], ref: Ref) -> list[Node]:
    node = behind_identities(nodes, ref)
    return (
        [each for ref in node.inputs for each in _conjuncts(nodes, ref)]
        if node.op == "LogicalAnd"
        else [node]
    )
