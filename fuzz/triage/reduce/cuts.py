"""Passes that put a value in the place of the nodes that compute it."""

import math
from collections.abc import Iterator, Mapping, Set

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.analysis.folding import foldable
from grapfuzz.corpus.case import DTYPES, Case, Graph, Node, Ref, Runtime, Tensor, Type, numpy_dtype, producer
from grapfuzz.corpus.case.edits import fresh_names, map_graphs, redirect, tensors, with_node
from grapfuzz.corpus.op_traits import LEAVES
from grapfuzz.triage.reduce.reducer import Reducer

_MOST_KEPT_ELEMENTS = 1 << 20
_LEAST_CUT_ELEMENTS = 1 << 14


def cut(reducer: Reducer) -> None:
    """Put the value that a node gives in the node's place, as an input or a constant."""
    # A model's activations are about as large as its weights. Elsewhere, a large literal helps nobody.
    most = max([_LEAST_CUT_ELEMENTS, *(4 * each.size for each in tensors(reducer.case))])
    seen = reducer.values_seen(reducer.lab, reducer.case, min(most, _MOST_KEPT_ELEMENTS), reducer.limits)

    def is_small(type_: Type) -> bool:
        return type_.dtype in DTYPES and abs(math.prod(type_.shape or ())) <= most

    def cuttable() -> list[str]:
        # Most rewrites skip a fetched node, so the identity before a result has to stay.
        fetched = set(map(producer, reducer.case.graph.results))
        nodes = [node for node in reducer.case.walk() if node.op not in (*LEAVES, "EnsureShape")]
        return [node.name for node in nodes if node.name not in fetched and all(map(is_small, node.outputs))]

    def constant() -> list[str]:
        """An input cannot stand in for these."""
        known = foldable(reducer.case.graph)
        return [name for name in cuttable() if name in known]

    def of_open_shape() -> list[str]:
        """What fails only once a shape is known is refused sooner, and otherwise, if that is declared."""
        nodes = reducer.case.graph.by_name()
        return [
            name for name in cuttable() if name in nodes and not all(x.is_fixed for x in nodes[name].outputs)
        ]

    reducer.in_chunks(cuttable, lambda names: cut_at(reducer.case, set(names), seen))
    reducer.in_chunks(constant, lambda names: cut_at(reducer.case, set(names), seen, as_constants=True))
    reducer.in_chunks(of_open_shape, lambda names: cut_at(reducer.case, set(names), seen, as_declared=True))


def constants_to_inputs(reducer: Reducer) -> None:
    def edits(node: Node) -> Iterator[Case]:
        if node.op == "Const" and node.name in reducer.case.graph.by_name():
            yield as_input(reducer.case, node)

    reducer.each_node(edits)


def as_input(case: Case, constant: Node) -> Case:
    value = constant.attrs["value"]
    assert isinstance(value, Tensor)
    fed = Node(
        constant.name, "Placeholder", (), (value.type,), {"shape": value.shape}, origin=constant.origin
    )
    case = with_node(case, fed)
    return replace(case, feeds=tuple({constant.name: value} | feeds for feeds in case.feeds))


def fed_nodes(type_: Type, runtime: Runtime, names: Iterator[str]) -> list[Node]:
    """A new input, and last the node to read it through. In a Session a fed node loses its shape."""
    placeholder = Node(next(names), "Placeholder", (), (type_,), {"shape": type_.shape})
    if runtime == "function" or type_.shape is None:
        return [placeholder]
    return [
        placeholder,
        Node(next(names), "EnsureShape", (placeholder.name,), (type_,), {"shape": type_.shape}),
    ]


def stand_in(type_: Type) -> Tensor | None:
    """A value of the type, for a tensor whose own value is not to be had."""
    if type_.shape is None or not type_.is_fixed or type_.dtype not in DTYPES:
        return None
    size = math.prod(type_.shape)
    flat = np.arange(size) % 7 + 1 if size <= _MOST_KEPT_ELEMENTS else np.ones(size, np.int8)
    return Tensor.of(flat.astype(numpy_dtype(type_.dtype)).reshape(type_.shape))


def cut_at(
    case: Case,
    names: Set[str],
    seen: Mapping[Ref, Tensor],
    *,
    as_constants: bool = False,
    as_declared: bool = False,
) -> Case:
    """With what these nodes gave in their place. If `as_declared`, open shapes stay open."""
    fresh, top = fresh_names(case), case.graph.by_name()
    fed: dict[str, Tensor] = {}

    def value_of(node: Node, port: int) -> Tensor | None:
        type_ = node.outputs[port]
        guessed = Type(type_.dtype, tuple(map(abs, type_.shape or ()))) if as_declared else type_
        return seen.get(node.ref(port)) or stand_in(guessed)

    def leaves(value: Tensor, declared: Type, is_input: bool) -> list[Node]:
        if not is_input:
            return [Node(next(fresh), "Const", (), (value.type,), {"value": value})]
        nodes = fed_nodes(declared if as_declared else value.type, case.settings.runtime, fresh)
        fed[nodes[0].name] = value
        return nodes

    def in_graph(graph: Graph) -> Graph:
        nodes, refs, gone = [], {}, set()
        for node in graph.nodes:
            ports = range(len(node.outputs) if node.name in names else 0)
            values = [value_of(node, port) for port in ports]
            if node.name not in names or None in values:
                nodes.append(replace(node, after=tuple(name for name in node.after if name not in gone)))
                continue
            gone.add(node.name)
            for port, value in enumerate(filter(None, values)):
                nodes += leaves(value, node.outputs[port], node.name in top and not as_constants)
                refs[node.ref(port)] = nodes[-1].name
        effects = tuple(name for name in graph.effects if name not in gone)
        return redirect(replace(graph, nodes=tuple(nodes), effects=effects), refs)

    edited = map_graphs(case, in_graph)
    return replace(edited, feeds=tuple(feeds | fed for feeds in case.feeds))
