"""A graph with its function calls written out, which is how a model looks to those who did not save it."""

from msgspec.structs import replace

from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.case import Case, Step
from grapfuzz.oracles.lab import Lab


def as_called(lab: Lab, case: Case, feeds: int = 0) -> Case:
    """One call of the case, with the shapes that follow from one set of its feeds.

    A node of a function that is called is named "call/node". Loops and branches stay as they are.
    """
    graph, given = without_calls(case.graph, compiled_too=True), case.feeds[feeds]
    nodes = (
        replace(node, outputs=(given[node.name].type,)) if node.name in given else node
        for node in graph.nodes
    )
    case = replace(case, graph=replace(graph, nodes=tuple(nodes)), feeds=(given,), schedule=(Step("call"),))
    return lab.infer(case) or case
