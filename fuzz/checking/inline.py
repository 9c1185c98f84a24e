"""A graph with its function calls written out, which is how a model looks to those who did not save it."""

from msgspec.structs import replace

from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.case import Case, Step, Tensor
from grapfuzz.oracles.lab import Lab


def as_called(lab: Lab, case: Case, feeds: int = 0) -> Case:
    """One call of the case, with the shapes that follow from one set of its feeds.

    A node of a function that is called is named "call/node". Loops and branches stay as they are.
    """
    flat = replace(case, graph=without_calls(case.graph, compiled_too=True))
    return with_shapes_of(lab, flat, case.feeds[feeds])


def with_shapes_of(lab: Lab, case: Case, given: dict[str, Tensor]) -> Case:
    """One call with these feeds, and the shapes that follow from them at the top level."""
    nodes = (
        replace(node, outputs=(given[node.name].type,)) if node.name in given else node
        for node in case.graph.nodes
    )
    graph = replace(case.graph, nodes=tuple(nodes))
    case = replace(case, graph=graph, feeds=(given,), schedule=(Step("call"),))
    return lab.infer(case) or case
