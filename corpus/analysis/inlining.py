"""Bodies written out in the place of the nodes that hold them."""

from collections.abc import Callable

from msgspec.structs import replace

from grapfuzz.corpus.case import Graph, Node, Ref
from grapfuzz.corpus.op_traits import CALLS, must_compile


def inlined(graph: Graph, body_of: Callable[[Node], Graph | None]) -> Graph:
    """With the body that `body_of` gives for a node in its place. No name of a body's may be taken."""
    nodes: list[Node] = []
    moved: dict[Ref, Ref] = {}
    with_effects: set[str] = set()

    def refs(inputs: tuple[Ref, ...]) -> tuple[Ref, ...]:
        return tuple(moved.get(ref, ref) for ref in inputs)

    for node in graph.nodes:
        awaited = (name for name in node.predecessors() if name in with_effects)
        after, body = tuple(dict.fromkeys((*node.after, *awaited))), body_of(node)
        if body is None:
            nodes.append(replace(node, inputs=refs(node.inputs), after=after))
            continue
        # A branch's selector stands before its arguments.
        arguments = dict(
            zip((each.name for each in body.parameters()[::-1]), refs(node.inputs)[::-1], strict=False)
        )
        moved |= arguments
        for inner in (each for each in body.nodes if each.name not in arguments):
            own = (name for name in inner.after if name not in arguments)
            nodes.append(replace(inner, inputs=refs(inner.inputs), after=(*own, *after)))
        # It keeps the node's name, for whatever waits for the node.
        effects = [name for name in body.effects if name not in arguments]
        nodes.append(Node(node.name, "NoOp", after=(*effects, *after)))
        with_effects.update([node.name] if effects else [])
        moved |= {node.ref(port): ref for port, ref in enumerate(refs(body.results))}
    return replace(graph, nodes=tuple(nodes), results=refs(graph.results))


def without_calls(graph: Graph, *, compiled_too: bool = False, scoped: bool = True) -> Graph:
    """As a model looks to those who did not save it.

    If `scoped`, a node of a called function is named "call/node". If not, all names must differ already.
    """

    def callee(node: Node) -> Graph | None:
        if node.op not in CALLS or (must_compile(node) and not compiled_too):
            return None
        body = without_calls(next(node.bodies()), compiled_too=compiled_too, scoped=scoped)
        return _under(f"{node.name}/", body) if scoped else body

    return inlined(graph, callee)


def _under(scope: str, graph: Graph) -> Graph:
    def named(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(scope + name for name in names)

    nodes = (
        replace(node, name=scope + node.name, inputs=named(node.inputs), after=named(node.after))
        for node in graph.nodes
    )
    return Graph(tuple(nodes), named(graph.results), named(graph.effects))
