"""Passes that take nodes and edges out of a case's graphs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import graphs, map_graphs, map_nodes, redirect, tensors
from grapfuzz.corpus.graph import Graph, Node, Ref, producer
from grapfuzz.corpus.tensor import DTYPES, Tensor, Type, numpy_dtype
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.triage.reduce.reducer import Reducer

_MOST_KEPT_ELEMENTS = 1 << 20
_LEAST_CUT_ELEMENTS = 1 << 14
_MOST_STAND_INS = 3
_LEAVES = ("Placeholder", "Const", "VarHandleOp", "IteratorV2")


def drop_results(reducer: Reducer) -> None:
    def only(results: Sequence[Ref]) -> Case:
        return _with_graph(reducer.case, results=tuple(results))

    reducer.attempt(_with_graph(reducer.case, effects=()))
    reducer.in_chunks(
        lambda: reducer.case.graph.results,
        lambda dropped: only([ref for ref in reducer.case.graph.results if ref not in dropped]),
    )


def fetch_earlier(reducer: Reducer) -> None:
    """Find by bisection the shortest start of the graph that shows the bug."""
    nodes = reducer.case.graph.nodes
    whole, low, high = reducer.case, 1, len(nodes) - 1
    while low < high:
        middle = (low + high) // 2
        if reducer.attempt(_fetching_all(whole, nodes[:middle])):
            high = middle
        else:
            low = middle + 1
    drop_results(reducer)


def fetch_an_input(reducer: Reducer) -> None:
    """Peel the last op off a result: in the case's graph, whatever the type of its input."""

    def peeled() -> Iterator[Case]:
        graph = reducer.case.graph
        nodes, types = graph.by_name(), graph.types()
        for fetch in [nodes[producer(ref)] for ref in graph.results]:
            last = nodes[producer(fetch.inputs[0])] if fetch.op == "Identity" else fetch
            for ref in last.inputs:
                if types[ref].dtype in DTYPES and nodes[producer(ref)].op not in _LEAVES:
                    identity = Node(
                        fetch.name, "Identity", (ref,), (types[ref],), after=(*fetch.after, *last.after)
                    )
                    yield with_node(reducer.case, identity)

    while reducer.first(peeled()):
        pass


def cut(reducer: Reducer) -> None:
    """Put the value that a node gives in the node's place, as an input or a constant."""
    # A model's activations are about as large as its weights. Elsewhere, a large literal helps nobody.
    most = max([_LEAST_CUT_ELEMENTS, *(4 * each.size for each in tensors(reducer.case))])
    seen = values_seen(reducer.lab, reducer.case, min(most, _MOST_KEPT_ELEMENTS))

    def is_small(type_: Type) -> bool:
        return type_.dtype in DTYPES and abs(math.prod(type_.shape or ())) <= most

    def cuttable() -> list[str]:
        # Most rewrites skip a fetched node, so the identity before a result has to stay.
        fetched = set(map(producer, reducer.case.graph.results))
        nodes = [node for node in reducer.case.walk() if node.op not in (*_LEAVES, "EnsureShape")]
        return [node.name for node in nodes if node.name not in fetched and all(map(is_small, node.outputs))]

    def foldable() -> list[str]:
        """What Grappler may take for a constant, which an input cannot stand in for."""
        known: set[str] = set()
        for node in reducer.case.graph.nodes:
            reads_only_shapes = node.op in (
                "Shape",
                "ShapeN",
                "Size",
                "Rank",
                "ZerosLike",
                "OnesLike",
                "Fill",
            )
            if (
                node.op == "Const"
                or reads_only_shapes
                or (node.inputs and known.issuperset(map(producer, node.inputs)))
            ):
                known.add(node.name)
        return [name for name in cuttable() if name in known]

    reducer.in_chunks(cuttable, lambda names: _cut(reducer.case, set(names), seen, as_constants=False))
    reducer.in_chunks(foldable, lambda names: _cut(reducer.case, set(names), seen, as_constants=True))


def constants_to_inputs(reducer: Reducer) -> None:
    def edits(node: Node) -> Iterator[Case]:
        value = node.attrs.get("value")
        if node.op == "Const" and isinstance(value, Tensor) and node.name in reducer.case.graph.by_name():
            case = with_node(
                reducer.case, Node(node.name, "Placeholder", (), (value.type,), {"shape": value.shape})
            )
            yield replace(case, feeds=tuple(feeds | {node.name: value} for feeds in case.feeds))

    reducer.each_node(edits)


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
            len(node.outputs) == 1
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


def with_node(case: Case, new: Node) -> Case:
    return map_nodes(case, lambda node: new if node.name == new.name else node)


def fresh_names(case: Case) -> Iterator[str]:
    number = max(int(node.name[1:]) for node in case.walk())
    while True:
        number += 1
        yield f"n{number}"


def stand_in(type_: Type) -> Tensor | None:
    """A value of the type, for a tensor whose own value is not to be had."""
    if type_.shape is None or not type_.is_fixed or type_.dtype not in DTYPES:
        return None
    size = math.prod(type_.shape)
    flat = np.arange(size) % 7 + 1 if size <= _MOST_KEPT_ELEMENTS else np.ones(size, np.int8)
    return Tensor.of(flat.astype(numpy_dtype(type_.dtype)).reshape(type_.shape))


def _with_graph(case: Case, **changes: object) -> Case:
    return replace(case, graph=replace(case.graph, **changes))


def _fits(given: Type, wanted: Type) -> bool:
    return given.dtype == wanted.dtype and (
        given.shape == wanted.shape or not (given.is_fixed and wanted.is_fixed)
    )


def _fetching_all(case: Case, nodes: Sequence[Node]) -> Case:
    """The case cut down to these nodes, with a result for each output that the rest of its graph read."""
    kept, names = {node.name for node in nodes}, fresh_names(case)
    types, leaves = case.graph.types(), {node.name for node in nodes if node.op in _LEAVES}
    rest = [node for node in case.graph.nodes if node.name not in kept]
    wanted = dict.fromkeys([*(ref for node in rest for ref in node.inputs), *case.graph.results])
    after = tuple(dict.fromkeys(name for node in rest for name in node.after if name in kept))
    fetches = [
        Node(next(names), "Identity", (ref,), (types[ref],), after=after)
        for ref in wanted
        if producer(ref) in kept - leaves and types[ref].dtype in DTYPES
    ]
    effects = tuple(name for name in case.graph.effects if name in kept)
    return replace(case, graph=Graph((*nodes, *fetches), tuple(node.name for node in fetches), effects))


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


def _cut(case: Case, names: set[str], seen: Mapping[Ref, Tensor], *, as_constants: bool) -> Case:
    fresh, top = fresh_names(case), case.graph.by_name()
    fed: dict[str, Tensor] = {}

    def leaves(value: Tensor, is_input: bool) -> list[Node]:
        if not is_input:
            return [Node(next(fresh), "Const", (), (value.type,), {"value": value})]
        placeholder = Node(next(fresh), "Placeholder", (), (value.type,), {"shape": value.shape})
        fed[placeholder.name] = value
        if case.settings.runtime == "function":
            return [placeholder]
        return [
            placeholder,
            Node(next(fresh), "EnsureShape", (placeholder.name,), (value.type,), {"shape": value.shape}),
        ]

    def in_graph(graph: Graph) -> Graph:
        nodes, refs, gone = [], {}, set()
        for node in graph.nodes:
            ports = range(len(node.outputs) if node.name in names else 0)
            values = [seen.get(node.ref(port)) or stand_in(node.outputs[port]) for port in ports]
            if node.name not in names or None in values:
                nodes.append(replace(node, after=tuple(name for name in node.after if name not in gone)))
                continue
            gone.add(node.name)
            for port, value in enumerate(filter(None, values)):
                nodes += leaves(value, node.name in top and not as_constants)
                refs[node.ref(port)] = nodes[-1].name
        effects = tuple(name for name in graph.effects if name not in gone)
        return redirect(replace(graph, nodes=tuple(nodes), effects=effects), refs)

    edited = map_graphs(case, in_graph)
    return replace(edited, feeds=tuple(feeds | fed for feeds in case.feeds))
