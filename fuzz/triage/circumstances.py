"""The circumstances that tell two forgotten checks in one rewrite apart."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import graphs, map_graphs
from grapfuzz.corpus.graph import Graph, Node, Ref
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.tensor import DTYPES

LATER_OUTPUT, CONTROL_EDGE, EMPTY = "later output", "control edge", "empty"
# These come about only through control edges, and the rest of a graph has no part in them.
_WITHOUT = (Kind.LOST_EFFECT, Kind.LEAK, Kind.KERNEL_GAP, Kind.OOM)


def circumstances(case: Case, sites: Collection[str], kind: Kind) -> frozenset[str]:
    """Those that hold at any of these nodes."""
    found = set()
    for graph in () if kind in _WITHOUT else graphs(case):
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
    """The case with no later outputs or no control edges at these nodes. What is empty stays so."""

    def unordered(node: Node) -> Node:
        kept = () if node.name in sites else tuple(name for name in node.after if name not in sites)
        return replace(node, after=kept)

    if CONTROL_EDGE in unwanted:
        case = map_graphs(case, lambda graph: replace(graph, nodes=tuple(map(unordered, graph.nodes))))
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
