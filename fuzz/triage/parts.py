"""Parts of a case's graph, and the bisection that finds the shortest start of it that goes wrong."""

import bisect
from collections.abc import Callable

from msgspec.structs import replace

from grapfuzz.corpus.analysis.deadness import may_be_dead
from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.case import DTYPES, Case, Graph, Node, producer
from grapfuzz.corpus.case.edits import fresh_names, prune, with_fetches
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.op_traits import LEAVES

COMPUTE_NOTHING = (*LEAVES, "Identity", "EnsureShape", "NoOp", "VariableV2")


def first_wrong(case: Case, shows: Callable[[Case], bool], hunch: str = "") -> Node:
    """The node with which a start of the graph first `shows` it. A right `hunch` is that it is the last."""
    nodes = [node for node in case.graph.nodes if node.op not in COMPUTE_NOTHING] or [case.graph.nodes[-1]]
    last = len(nodes) - 1
    if last and nodes[last].name == hunch and not shows(start_of(case, nodes[last - 1])):
        return nodes[last]
    return nodes[bisect.bisect_left(nodes, True, hi=last, key=lambda node: shows(start_of(case, node)))]


def start_of(case: Case, last: Node) -> Case:
    """The graph up to the node. It gives all that the rest would have read."""
    count = case.graph.nodes.index(last) + 1
    return _giving(case, {node.name for node in case.graph.nodes[:count]})


def ending_with(case: Case, last: Node) -> Case:
    """What the node waits for. It gives what that node gives, and nothing else."""
    return _giving(case, case.graph.ancestors([last.name]), only=last.name)


def unaffected(case: Case, name: str) -> Case | None:
    """What is left of the case without the node and all that depends on it; None if nothing is."""
    gone = descendants(case.graph, [name])
    for node in case.graph.nodes:
        gone.update([node.name] if gone.intersection(node.predecessors()) else [])
    rest = well_formed(_giving(case, case.graph.by_name().keys() - gone))
    return rest if rest and any(node.op not in COMPUTE_NOTHING for node in rest.graph.nodes) else None


def well_formed(case: Case) -> Case | None:
    """The case, pruned. An edit need not foresee each edge that it leaves dangling, or each loop it cuts."""
    try:
        validate(pruned := prune(case))
    except (BadInput, KeyError):
        return None
    return pruned


def _giving(case: Case, names: set[str], only: str = "") -> Case:
    """These nodes. Whatever the others read of them is fetched, and whatever they waited for is run."""
    graph, types, dead = case.graph, case.graph.types(), may_be_dead(case.graph)
    kept, rest = ([node for node in graph.nodes if (node.name in names) == side] for side in (True, False))
    read = {*graph.results, *(ref for node in rest for ref in node.inputs)}
    awaited = {*graph.effects, *map(producer, read), *(name for node in rest for name in node.after)}
    ends = [node for node in kept if (node.name == only if only else node.name in awaited)]
    ends = [node for node in ends if node.name not in dead and node.op not in LEAVES]
    outputs = (ref for node in ends for ref in map(node.ref, range(len(node.outputs))))
    refs = [ref for ref in outputs if ref in read and types[ref].dtype in DTYPES]
    effects = tuple(node.name for node in ends if node.name not in map(producer, refs))
    own = () if only else tuple(ref for ref in refs if ref in graph.results)
    part = Graph(tuple(kept), own, effects)
    return replace(case, graph=with_fetches(part, [ref for ref in refs if ref not in own], fresh_names(case)))
