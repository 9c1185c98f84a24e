"""Fed intermediates: a Session may be fed a value for any node, which the node's readers then get."""

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import redirect
from grapfuzz.corpus.graph import Graph, Node


def fed_intermediates(case: Case) -> list[Node]:
    fed = case.feeds[0]
    return [node for node in case.graph.nodes if node.name in fed and node.op != "Placeholder"]


def unfed(case: Case, names: set[str]) -> Case:
    feeds = tuple({name: value for name, value in each.items() if name not in names} for each in case.feeds)
    return replace(case, feeds=feeds)


def as_run(case: Case) -> Graph:
    """The graph with a placeholder beside each fed intermediate. The node stays for what waits for it."""
    twins = {
        node.name: Node(f"{node.name}/fed", "Placeholder", (), node.outputs)
        for node in fed_intermediates(case)
    }
    if not twins:
        return case.graph
    graph = redirect(case.graph, {name: twin.name for name, twin in twins.items()})
    return replace(graph, nodes=(*twins.values(), *graph.nodes))
