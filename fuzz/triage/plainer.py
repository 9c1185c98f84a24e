"""Edits that each take one circumstance out of a whole case, and leave the rest."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from grapfuzz.corpus.analysis.deadness import may_be_dead
from grapfuzz.corpus.analysis.feeds import as_run
from grapfuzz.corpus.calls import QUANTIZED
from grapfuzz.corpus.case import (
    DTYPES,
    INTEGERS,
    NUMBERS,
    UNKNOWN,
    VALUE_DTYPES,
    Case,
    Graph,
    Node,
    fed_intermediates,
    port,
    producer,
)
from grapfuzz.corpus.case.edits import (
    fetching,
    graphs,
    map_graphs,
    map_nodes,
    prune,
    retype,
)
from grapfuzz.corpus.case.marks import AS_V1
from grapfuzz.corpus.op_traits import BRANCHES, LOOPS

_MOST_TAKEN_APART = 12


def plainest(case: Case) -> Iterator[Case]:
    """With nothing preserved, no control edge and the usual dtypes; then, if it is small, each part alone."""
    case = next(with_usual_dtypes(case, case.walk()), case)
    yield unpreserved(next(unordered(case), case))
    loose = map_nodes(case, lambda node: replace(node, after=()))
    for node in reversed(loose.graph.nodes) if case.size <= _MOST_TAKEN_APART else ():
        if node.inputs and node.outputs and node.outputs[0].dtype in DTYPES:
            yield unpreserved(fetching(loose, [node.name]))


def unpreserved(case: Case) -> Case:
    """With nodes of their own for all that a Session feeds, fetches or runs, as a function has them."""
    if case.settings.runtime != "session":
        return case
    twins = {node.name: f"{node.name}_fed" for node in fed_intermediates(case)}
    graph = as_run(case)
    nodes, types = graph.by_name(), graph.types()
    read = {name for node in graph.nodes for name in node.predecessors()}
    copies = {
        ref: Node(f"fetch{index}", "Identity", (ref,), (types[ref],))
        for index, ref in enumerate(graph.results)
        if ref in types and (nodes[producer(ref)].op != "Identity" or producer(ref) in read)
    }
    results = tuple(copies[ref].name if ref in copies else ref for ref in graph.results)
    waiters = [Node("effects", "NoOp", after=graph.effects)] if graph.effects else []
    graph = Graph(
        (*nodes.values(), *copies.values(), *waiters), results, tuple(each.name for each in waiters)
    )
    feeds = tuple({twins.get(name, name): value for name, value in each.items()} for each in case.feeds)
    return prune(replace(case, graph=graph, feeds=feeds)) if twins or copies or waiters else case


def with_first_outputs(case: Case) -> Case:
    """Each later output is read through a screen.

    So is each parameter of a loop's body or a branch: once that is lowered, it is a later output of a Switch.
    """
    lowered = (node for node in case.walk() if node.op in (*LOOPS, *BRANCHES))
    bodies = (body for node in lowered for body in node.bodies() if body is not node.attrs.get("cond"))
    switched = {each.name for body in bodies for each in body.parameters()} - invariants(case)
    return _screened(case, lambda node: range(0 if node.name in switched else 1, len(node.outputs)))


def invariants(case: Case) -> set[str]:
    """The parameters that a loop of `tf.compat.v1` hands on unchanged. Their readers get a control edge."""
    bodies = (node.attrs.get("body") for node in case.walk() if AS_V1 in node.attrs)
    return {
        parameter.name
        for body in bodies
        if isinstance(body, Graph)
        for parameter, result in zip(body.parameters(), body.results, strict=True)
        if parameter.name == result
    }


def _screened(case: Case, ports: Callable[[Node], Iterable[int]]) -> Case:
    """These outputs are read through an identity that no rewrite looks through."""
    top = case.graph.by_name()

    def in_graph(graph: Graph) -> Graph:
        types, nodes, screens = graph.types(), [], dict[str, str]()
        read = {ref for node in graph.nodes if not node.op.endswith("Exit") for ref in node.inputs}
        for node in graph.nodes:
            nodes.append(replace(node, inputs=tuple(screens.get(ref, ref) for ref in node.inputs)))
            for ref in map(node.ref, ports(node)):
                if ref in read and types[ref].dtype in VALUE_DTYPES:
                    screens[ref] = f"{node.name}_output{port(ref)}"
                    screen = Node(screens[ref], "GuaranteeConst", (ref,), (types[ref],), device=node.device)
                    nodes.append(screen if node.name in top else _stateless(screen))
        return replace(graph, nodes=tuple(nodes))

    return map_graphs(case, in_graph)


def _stateless(screen: Node) -> Node:
    """A stateful node would keep its function from being inlined."""
    shape = screen.outputs[0].shape
    if shape is None:
        return screen
    return replace(screen, op="EnsureShape", attrs={"shape": (UNKNOWN,) * len(shape)})


def unordered(case: Case) -> Iterator[Case]:
    """Without control edges; then with those alone that keep a node on its side of a Switch."""

    def but_for_branches(graph: Graph) -> Graph:
        gates = may_be_dead(graph)
        nodes = (
            replace(node, after=tuple(each for each in node.after if each in gates)) for node in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    def still_run(edited: Case) -> Case:
        """What was only waited for becomes an effect, as the harm may lie in it."""
        kept, nodes = prune(edited).graph.by_name(), edited.graph.nodes
        read = {name for node in nodes for name in node.predecessors()}
        loose = (node.name for node in nodes if node.name not in kept and node.name not in read)
        return replace(edited, graph=replace(edited.graph, effects=(*edited.graph.effects, *loose)))

    # A screen takes the edge that would hold the reader of an invariant in its loop.
    held = invariants(case)
    case = _screened(case, lambda node: [0] if node.name in held else [])
    if held or any(node.after for node in case.walk()):
        yield still_run(map_nodes(case, lambda node: replace(node, after=())))
        if (fewer := map_graphs(case, but_for_branches)) != case:
            yield still_run(fewer)


def with_usual_dtypes(case: Case, nodes: Iterable[Node]) -> Iterator[Case]:
    """With float32 and int32 for the dtypes of these nodes; then with int64 left, as some ops need it."""
    dtypes = {each.dtype for node in nodes for each in node.outputs}
    if not dtypes.isdisjoint(QUANTIZED):
        # They come of a Bitcast, which must keep its widths.
        yield retype(case, {name: plain.removeprefix("u") for name, plain in QUANTIZED.items()})
    dtypes.intersection_update(NUMBERS)
    types = {ref: each for graph in graphs(case) for ref, each in graph.types().items()}
    casts = (node for node in case.walk() if node.op == "Bitcast")
    fixed = {types[ref].dtype for node in casts for ref in (node.name, *node.inputs)}
    unusual = dtypes - {"float32", "int32", *fixed} - ({"int64"} if case.datasets else set())
    for chosen in dict.fromkeys((frozenset(unusual), frozenset(unusual - {"int64"}))):
        if chosen:
            yield retype(case, {each: "int32" if each in INTEGERS else "float32" for each in chosen})
