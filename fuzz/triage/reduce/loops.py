"""Tell a loop that is sure to end, so that the reducer does not wait on the endless ones that it makes."""

from grapfuzz.corpus.case import Case, Graph, Node, Ref, producer
from grapfuzz.corpus.op_traits import LOOPS

_ORDERINGS = ("Less", "LessEqual", "Greater", "GreaterEqual")


def uncounted_loops(case: Case) -> set[str]:
    """The loops with no variable that moves by a constant and that the condition compares with a bound."""
    return {node.name for node in case.walk() if node.op in LOOPS and not _is_counted(node)}


def _is_counted(loop: Node) -> bool:
    condition, body = loop.attrs["cond"], loop.attrs["body"]
    assert isinstance(condition, Graph) and isinstance(body, Graph)
    tests, steps = condition.by_name(), body.by_name()
    bounded = [
        {_source(tests, ref).name for ref in node.inputs}
        for node in _conjuncts(tests, condition.results[0])
        if node.op in _ORDERINGS
    ]
    for tested, parameter, result in zip(
        condition.parameters(), body.parameters(), body.results, strict=False
    ):
        step = _source(steps, result)
        operands = [_source(steps, ref) for ref in step.inputs]
        moves = (
            step.op in ("Add", "AddV2", "Sub")
            and parameter in operands
            and any(each.op == "Const" for each in operands)
        )
        if moves and any(tested.name in pair and len(pair) == 2 for pair in bounded):
            return True
    return False


def _conjuncts(nodes: dict[str, Node], ref: Ref) -> list[Node]:
    node = _source(nodes, ref)
    return (
        [each for ref in node.inputs for each in _conjuncts(nodes, ref)]
        if node.op == "LogicalAnd"
        else [node]
    )


def _source(nodes: dict[str, Node], ref: Ref) -> Node:
    node = nodes[producer(ref)]
    while node.op == "Identity":
        node = nodes[producer(node.inputs[0])]
    return node
