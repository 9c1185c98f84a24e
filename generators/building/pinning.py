"""Which float values of a finished case may change, and leave it valid."""

from grapfuzz.corpus.case import INTEGERS, Case, Node
from grapfuzz.corpus.target import Target


def is_touchy(node: Node, target: Target) -> bool:
    """Whether other float operands could make the node fail, loop for ever, or do something undefined."""
    truncates = node.op == "Cast" and node.outputs[0].dtype in INTEGERS
    is_picky = node.op in ("CheckNumerics", "TopKV2", "NthElement", "Range", "Bitcast") or "Quant" in node.op
    return truncates or is_picky or any(node.bodies()) or bool(target.known_calls.get(node.op))


def pinned(case: Case, target: Target) -> set[str]:
    """The nodes of the top level whose values must stay as they are."""
    return case.graph.ancestors(
        [node.name for node in case.graph.nodes if is_touchy(node, target)], control=False
    )
