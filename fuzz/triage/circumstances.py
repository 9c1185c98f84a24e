"""The circumstances that tell two forgotten checks in one rewrite apart."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import graphs, map_graphs, map_nodes
from grapfuzz.corpus.feeds import fed_intermediates, unfed
from grapfuzz.corpus.graph import Graph, Node, Ref, producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.tensor import DTYPES

LATER_OUTPUT, CONTROL_EDGE, EMPTY = "later output", "control edge", "empty"
# Grappler's word for a node that a Session fetches or feeds. A function does both through nodes of its own.
PRESERVED = "preserved"
# These come about only through control edges, and the rest of a graph has no part in them.
_WITHOUT = (Kind.LOST_EFFECT, Kind.LEAK, Kind.KERNEL_GAP, Kind.OOM)


def circumstances(case: Case, sites: Collection[str], kind: Kind) -> frozenset[str]:
    """Those that hold at any of these nodes."""
    # Anywhere: a rewrite may look through a preserved node, or change only its neighbours.
    found = {PRESERVED} if fed_intermediates(case) else set()
    if kind in _WITHOUT:
        return frozenset(found)
    nodes = case.graph.by_name()
    fetched = [nodes[producer(ref)] for ref in case.graph.results if case.settings.runtime == "session"]
    found.update(PRESERVED for node in fetched if node.op != "Identity" or node.name in sites)
    for graph in graphs(case):
        types = graph.types()
        # Some ops take an empty constant for "none".
        constants = {node.name for node in graph.nodes if node.op == "Const"}
        for node in graph.nodes:
            if any(name in sites for name in node.after) or (node.name in sites and node.after):
                found.add(CONTROL_EDGE)
            for ref in node.inputs if node.name in sites else ():
                found.update([LATER_OUTPUT] * _comes_from_outside(ref, sites))
                found.update([EMPTY] * (0 in (types[ref].shape or ()) and ref not in constants))
    return frozenset(found)


def without(case: Case, sites: Collection[str], unwanted: Collection[str]) -> Case:
    """The case without these circumstances at these nodes. What is empty stays so."""

    def unordered(node: Node) -> Node:
        kept = () if node.name in sites else tuple(name for name in node.after if name not in sites)
        return replace(node, after=kept)

    if CONTROL_EDGE in unwanted:
        case = map_nodes(case, unordered)
    if PRESERVED in unwanted:
        case = unfed(case, {node.name for node in fed_intermediates(case)})
        types = case.graph.types()
        copies = [
            Node(f"copy{index}", "Identity", (ref,), (types[ref],))
            for index, ref in enumerate(case.graph.results)
        ]
        nodes, results = (*case.graph.nodes, *copies), tuple(each.name for each in copies)
        case = replace(case, graph=replace(case.graph, nodes=nodes, results=results))
    if LATER_OUTPUT in unwanted:
        case = screened(case, sites, lambda ref: _comes_from_outside(ref, sites))
    return case


def screened(case: Case, sites: Collection[str], wanted: Callable[[Ref], bool] = lambda _: True) -> Case:
    """With an opaque identity on the inputs of these nodes, so that no rewrite matches across it."""

    def in_graph(graph: Graph) -> Graph:
        types, nodes = graph.types(), []
        for node in graph.nodes:
            inputs = list(node.inputs)
            is_site = node.name in sites and not node.op.endswith("Merge")
            for index, ref in enumerate(inputs if is_site else ()):
                if types[ref].dtype in DTYPES and wanted(ref):
                    inputs[index] = f"{node.name}_{index}"
                    nodes.append(
                        Node(inputs[index], "GuaranteeConst", (ref,), (types[ref],), device=node.device)
                    )
            nodes.append(replace(node, inputs=tuple(inputs)))
        return replace(graph, nodes=tuple(nodes))

    return map_graphs(case, in_graph)


def _comes_from_outside(ref: Ref, sites: Collection[str]) -> bool:
    """Whether it is a later output, and not one of those that the rewrite itself matches."""
    name, _, port = ref.partition(":")
    return bool(port) and name not in sites
