"""Where an infinity may be the exact result: the maximum or the minimum of no elements."""

from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import graphs


def after_empty_extrema(case: Case) -> set[str]:
    """Top-level nodes. An operand of unknown size counts as empty if a feed is."""
    is_fed_nothing = any(not value.size for feeds in case.feeds for value in feeds.values())
    empty = set()
    for graph in graphs(case):
        types = graph.types()
        for node in (each for each in graph.nodes if each.op in ("Max", "Min")):
            operand = types[node.inputs[0]]
            if 0 in (operand.shape or ()) or (is_fed_nothing and not operand.is_fixed):
                empty.add(node.name)
    holders = (node.name for node in case.graph.nodes if any(each.name in empty for each in node.walk()))
    return descendants(case.graph, holders)
