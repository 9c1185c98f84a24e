"""Passes that take nodes and edges out of a case's graphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from grapfuzz.corpus.case import DTYPES, Case, Graph, Node, Ref, Type, producer
from grapfuzz.corpus.case.edits import graphs, map_graphs, redirect, with_node
from grapfuzz.corpus.op_traits import LEAVES
from grapfuzz.triage.parts import ending_with, first_wrong
from grapfuzz.triage.reduce.reducer import Reducer

_MOST_STAND_INS = 3
_FEW_LINKS = 8


def drop_results(reducer: Reducer) -> None:
    def only(results: Sequence[Ref]) -> Case:
        return _with_graph(reducer.case, results=tuple(results))

    reducer.attempt(_with_graph(reducer.case, effects=()))
    reducer.in_chunks(
        lambda: reducer.case.graph.results,
        lambda dropped: only([ref for ref in reducer.case.graph.results if ref not in dropped]),
    )


def fetch_earlier(reducer: Reducer) -> None:
    last = first_wrong(reducer.case, reducer.attempt)
    if not last.outputs and last in reducer.case.graph.nodes:  # An assertion needs no result to carry it.
        reducer.attempt(ending_with(reducer.case, last))
    drop_results(reducer)


def fetch_an_input(reducer: Reducer) -> None:
    """Peel the last op off a result: in the case's graph, whatever the type of its input."""

    def peeled() -> Iterator[Case]:
        graph = reducer.case.graph
        nodes, types = graph.by_name(), graph.types()
        for fetch in [nodes[producer(ref)] for ref in graph.results]:
            last = nodes[producer(fetch.inputs[0])] if fetch.op == "Identity" else fetch
            for ref in last.inputs:
                if types[ref].dtype in DTYPES and nodes[producer(ref)].op not in LEAVES:
                    identity = Node(
                        fetch.name, "Identity", (ref,), (types[ref],), after=(*fetch.after, *last.after)
                    )
                    yield with_node(reducer.case, replace(identity, origin=fetch.origin))

    while reducer.first(peeled()):
        pass


def bypass_many(reducer: Reducer) -> None:
    """Shorten long chains that no cut could end, in far fewer tests than they have nodes."""

    def links() -> list[tuple[str, Ref]]:
        """Each node that could hand on an input, with that input."""
        found = []
        for graph in graphs(reducer.case):
            types, nodes = graph.types(), graph.by_name()
            for node in (each for each in graph.nodes if len(each.outputs) == 1):
                fitting = [ref for ref in node.inputs if _fits(types[ref], node.outputs[0])]
                fitting.sort(key=lambda ref: nodes[producer(ref)].op == "Const")
                found += [(node.name, ref) for ref in fitting[:1] if node.name not in graph.results]
        return found if len(found) > _FEW_LINKS else []

    def without(chosen: Sequence[tuple[str, Ref]]) -> Case:
        moved: dict[Ref, Ref] = {}
        for name, ref in chosen:
            moved[name] = moved.get(ref, ref)
        return map_graphs(reducer.case, lambda graph: redirect(graph, moved))

    reducer.in_chunks(links, without)


def bypass(reducer: Reducer) -> None:
    """Let a node's readers read one of its inputs, or another tensor of the same type."""

    def edits(node: Node) -> Iterator[Case | None]:
        graph = home(reducer.case, node.name)
        types = graph.types()
        read = {*graph.results, *(ref for each in graph.nodes for ref in each.inputs)}
        outputs = [ref for ref in map(node.ref, range(len(node.outputs))) if ref in read]
        if node.op == "Placeholder" and graph is not reducer.case.graph:
            return
        if not outputs:
            yield _bypassed(reducer.case, node, {})
            return
        position = [each.name for each in graph.nodes].index(node.name)
        leaves = [
            each.name
            for each in graph.nodes[:position]
            if each.op == "Placeholder" and node.op != "Placeholder"
        ]
        options = [
            [ref for ref in (*node.inputs, *leaves) if _fits(types[ref], types[each])] for each in outputs
        ]
        for choice in range(min(_MOST_STAND_INS, *map(len, options))):
            yield _bypassed(
                reducer.case, node, {ref: each[choice] for ref, each in zip(outputs, options, strict=True)}
            )
        if len(outputs) == 1 and graph is reducer.case.graph:
            reshaped = [
                ref
                for ref in node.inputs
                if types[ref].dtype == types[outputs[0]].dtype and ref not in options[0]
            ]
            for ref in reshaped[:1]:
                yield reducer.lab.infer(_bypassed(reducer.case, node, {outputs[0]: ref}))

    reducer.each_node(edits)


def drop_control_edges(reducer: Reducer) -> None:
    def edges() -> list[tuple[str, str]]:
        case = reducer.case
        into_nodes = [(node.name, source) for node in case.walk() for source in node.after]
        return into_nodes + [("", effect) for graph in graphs(case) for effect in graph.effects]

    def without(dropped: Sequence[tuple[str, str]]) -> Case:
        gone = set(dropped)

        def in_graph(graph: Graph) -> Graph:
            nodes = (
                replace(node, after=tuple(each for each in node.after if (node.name, each) not in gone))
                for node in graph.nodes
            )
            return replace(
                graph,
                nodes=tuple(nodes),
                effects=tuple(each for each in graph.effects if ("", each) not in gone),
            )

        return map_graphs(reducer.case, in_graph)

    reducer.in_chunks(edges, without)


def shorten_lists(reducer: Reducer) -> None:
    """Take one operand at a time from AddN, Concat and the like."""

    def edits(node: Node) -> Iterator[Case | None]:
        spec = reducer.lab.target.ops[node.op]
        if (
            len(node.outputs) <= 1
            and not any(node.bodies())
            and any(each.number_attr or each.type_list_attr for each in spec.inputs)
        ):
            for index in range(len(node.inputs)):
                shorter = with_node(
                    reducer.case, replace(node, inputs=node.inputs[:index] + node.inputs[index + 1 :])
                )
                yield shorter if node.op == "AddN" else reducer.lab.infer(shorter)

    before = None
    while before is not reducer.case:
        before = reducer.case
        reducer.each_node(edits)


def home(case: Case, name: str) -> Graph:
    return next(graph for graph in graphs(case) if any(node.name == name for node in graph.nodes))


def in_home(case: Case, name: str, edit: Callable[[Graph], Graph]) -> Case:
    return map_graphs(
        case, lambda graph: edit(graph) if any(node.name == name for node in graph.nodes) else graph
    )


def _with_graph(case: Case, **changes: object) -> Case:
    return replace(case, graph=replace(case.graph, **changes))


def _fits(given: Type, wanted: Type) -> bool:
    return given.dtype == wanted.dtype and (
        given.shape == wanted.shape or not (given.is_fixed and wanted.is_fixed)
    )


def _bypassed(case: Case, gone: Node, refs: Mapping[Ref, Ref]) -> Case:
    """Whatever waited for the node now waits for what it waited for, so that effects keep their order."""

    def edit(graph: Graph) -> Graph:
        def after(names: tuple[str, ...], inherits: bool) -> tuple[str, ...]:
            kept = [name for name in names if name != gone.name]
            sources = [*gone.after, *map(producer, refs.values())] if gone.name in names else gone.after
            return tuple(dict.fromkeys([*kept, *sources])) if inherits else names

        nodes = (
            replace(node, after=after(node.after, gone.name in node.predecessors()))
            for node in graph.nodes
            if node.name != gone.name
        )
        effects = after(graph.effects, gone.name in graph.effects)
        return redirect(replace(graph, nodes=tuple(nodes), effects=effects), refs)

    return in_home(case, gone.name, edit)
