"""What a graph runs as when inner nodes are fed."""

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, fed_intermediates
from grapfuzz.corpus.case.edits import redirect


def unfed(case: Case, names: set[str]) -> Case:
    feeds = tuple({name: value for name, value in each.items() if name not in names} for each in case.feeds)
    return replace(case, feeds=feeds)


def as_run(case: Case) -> Graph:
    """The graph with a placeholder beside each fed intermediate, which its readers read and wait for."""
    twins = {
        node.name: Node(
            f"{node.name}_fed", "Placeholder", (), node.outputs[:1], {"shape": node.outputs[0].shape}
        )
        for node in fed_intermediates(case)
    }
    if not twins:
        return case.graph
    names = {name: twin.name for name, twin in twins.items()}
    graph = redirect(case.graph, names)
    nodes = (replace(node, after=tuple(names.get(each, each) for each in node.after)) for node in graph.nodes)
    return replace(graph, nodes=(*twins.values(), *nodes))
