"""What a graph computes from its constants and its shapes alone."""

from grapfuzz.corpus.case import Graph, producer
from grapfuzz.corpus.op_traits import READ_ONLY_SHAPES


def foldable(graph: Graph) -> set[str]:
    """The nodes that Grappler may take for constants, where it knows the shapes."""
    known: set[str] = set()
    for node in graph.nodes:
        is_derived = node.inputs and known.issuperset(map(producer, node.inputs))
        if node.op == "Const" or node.op in READ_ONLY_SHAPES or is_derived:
            known.add(node.name)
    return known
