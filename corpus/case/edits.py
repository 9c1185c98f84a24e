"""Edits on cases that generation, judgement and reduction share. Each returns a new value."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case.case import Case
from grapfuzz.corpus.case.graph import Attr, Graph, Node, Ref, producer
from grapfuzz.corpus.case.tensor import Shape, Tensor, Type, numpy_dtype


def map_bodies(node: Node, edit: Callable[[Graph], Graph]) -> Node:
    def edited(value: Attr) -> Attr:
        if isinstance(value, tuple):
            return tuple(edit(item) if isinstance(item, Graph) else item for item in value)
        return edit(value) if isinstance(value, Graph) else value

    if not any(node.bodies()):
        return node
    return replace(node, attrs={name: edited(value) for name, value in node.attrs.items()})


def map_graphs(case: Case, edit: Callable[[Graph], Graph]) -> Case:
    """Edit every graph of the case, bodies before the graph that holds them."""

    def deep(graph: Graph) -> Graph:
        return edit(replace(graph, nodes=tuple(map_bodies(node, deep) for node in graph.nodes)))

    return replace(
        case, graph=deep(case.graph), datasets={name: deep(each) for name, each in case.datasets.items()}
    )


def map_nodes(case: Case, edit: Callable[[Node], Node]) -> Case:
    return map_graphs(case, lambda graph: replace(graph, nodes=tuple(map(edit, graph.nodes))))


def with_node(case: Case, new: Node) -> Case:
    """In place of the node of that name, wherever it stands."""
    return map_nodes(case, lambda node: new if node.name == new.name else node)


def graphs(case: Case) -> Iterator[Graph]:
    """The case's graph, its pipelines and every body."""
    yield case.graph
    yield from case.datasets.values()
    for node in case.walk():
        yield from node.bodies()


def redirect(graph: Graph, refs: Mapping[Ref, Ref]) -> Graph:
    """Let whatever reads one of the keys read its value instead."""

    def moved(inputs: tuple[Ref, ...]) -> tuple[Ref, ...]:
        return tuple(refs.get(ref, ref) for ref in inputs)

    nodes = tuple(replace(node, inputs=moved(node.inputs)) for node in graph.nodes)
    return replace(graph, nodes=nodes, results=moved(graph.results))


def prune(case: Case) -> Case:
    """Drop what no result and no effect waits for, and the feeds, variables and pipelines that it used."""

    def needed(graph: Graph, *, keep_parameters: bool = True) -> Graph:
        live = graph.ancestors([*map(producer, graph.results), *graph.effects])
        if keep_parameters:
            live.update(node.name for node in graph.parameters())
        return replace(graph, nodes=tuple(node for node in graph.nodes if node.name in live))

    case = map_graphs(replace(case, graph=needed(case.graph, keep_parameters=False)), needed)
    names = case.graph.by_name()
    return replace(
        case,
        feeds=tuple({name: value for name, value in feeds.items() if name in names} for feeds in case.feeds),
        variables={name: value for name, value in case.variables.items() if name in names},
        datasets={name: value for name, value in case.datasets.items() if name in names},
    )


def renumber(case: Case, *, sorting_alike: bool = False) -> Case:
    """Name the nodes n0, n1... across all bodies, so that a name finds one node and gives nothing away.

    Grappler sorts the operands of a sum or a product by their names, and a pattern may match only one order.
    If `sorting_alike`, the new names sort as the old ones did.
    """
    counter = itertools.count(10 ** len(str(case.size)) if sorting_alike else 0)

    def numbers(graph: Graph) -> dict[str, str]:
        old = [node.name for node in graph.nodes]
        return {name: f"n{next(counter)}" for name in (sorted(old) if sorting_alike else old)}

    return renamed(case, numbers)


def renamed(case: Case, new_names: Callable[[Graph], Mapping[str, str]]) -> Case:
    """`new_names` is asked once for each graph and body, about all of its nodes."""

    def in_graph(graph: Graph) -> Graph:
        names = new_names(graph)

        def refs(inputs: tuple[Ref, ...]) -> tuple[Ref, ...]:
            return tuple(
                names[name] + colon + port for name, colon, port in (r.partition(":") for r in inputs)
            )

        nodes = tuple(
            replace(
                map_bodies(node, in_graph),
                name=names[node.name],
                inputs=refs(node.inputs),
                after=refs(node.after),
            )
            for node in graph.nodes
        )
        return replace(graph, nodes=nodes, results=refs(graph.results), effects=refs(graph.effects))

    graph = in_graph(case.graph)
    top = {old.name: new.name for old, new in zip(case.graph.nodes, graph.nodes, strict=True)}
    return replace(
        case,
        graph=graph,
        feeds=tuple({top[name]: value for name, value in feeds.items()} for feeds in case.feeds),
        variables={top[name]: value for name, value in case.variables.items()},
        datasets={top[name]: in_graph(pipeline) for name, pipeline in case.datasets.items()},
    )


def fresh_names(case: Case) -> Iterator[str]:
    """For a case whose nodes `renumber` has named."""
    return (f"n{number}" for number in itertools.count(max(int(node.name[1:]) for node in case.walk()) + 1))


def with_fetches(graph: Graph, refs: Iterable[Ref], names: Iterator[str]) -> Graph:
    """Most rewrites skip a fetched node, so each is read through an identity."""
    types = graph.types()
    fetches = [Node(next(names), "Identity", (ref,), (types[ref],)) for ref in refs]
    results = (*graph.results, *(node.name for node in fetches))
    return replace(graph, nodes=(*graph.nodes, *fetches), results=results)


def tensors(case: Case) -> list[Tensor]:
    """Its constants, feeds and initial values."""
    return [
        *(value for node in case.walk() for value in node.attrs.values() if isinstance(value, Tensor)),
        *(value for each in (*case.feeds, case.variables) for value in each.values()),
    ]


def map_tensors(case: Case, edit: Callable[[Tensor], Tensor]) -> Case:
    """Edit every constant, feed and initial value."""

    def in_node(node: Node) -> Node:
        edited = {name: edit(value) for name, value in node.attrs.items() if isinstance(value, Tensor)}
        return replace(node, attrs=node.attrs | edited) if edited else node

    return replace(
        map_nodes(case, in_node),
        feeds=tuple({name: edit(value) for name, value in feeds.items()} for feeds in case.feeds),
        variables={name: edit(value) for name, value in case.variables.items()},
    )


def retype(case: Case, dtypes: Mapping[str, str]) -> Case:
    """Exchange dtypes throughout. The result is valid only if the ops take the new ones."""

    def attr(value: Attr) -> Attr:
        if isinstance(value, tuple):
            return tuple(dtypes.get(item, item) if isinstance(item, str) else item for item in value)
        return dtypes.get(value, value) if isinstance(value, str) else value

    def in_node(node: Node) -> Node:
        outputs = tuple(Type(dtypes.get(each.dtype, each.dtype), each.shape) for each in node.outputs)
        return replace(node, outputs=outputs, attrs={name: attr(value) for name, value in node.attrs.items()})

    def cast(tensor: Tensor) -> Tensor:
        if tensor.dtype not in dtypes:
            return tensor
        array, dtype = tensor.array(), numpy_dtype(dtypes[tensor.dtype])
        with np.errstate(all="ignore"):
            return Tensor.of((array if dtype.kind == "c" else array.real).astype(dtype))

    return map_tensors(map_nodes(case, in_node), cast)


def with_shapes(case: Case, shape: Callable[[Shape], Shape], tensor: Callable[[Tensor], Tensor]) -> Case:
    """Edit every declared shape, and every tensor to match."""

    def known(sizes: Any) -> Shape | None:
        return None if sizes is None else shape(sizes)

    def node(each: Node) -> Node:
        attrs: dict[str, Any] = dict(each.attrs)
        if "shape" in attrs:
            attrs["shape"] = known(attrs["shape"])
        if "output_shapes" in attrs:
            attrs["output_shapes"] = tuple(map(known, attrs["output_shapes"]))
        return replace(
            each, outputs=tuple(Type(one.dtype, known(one.shape)) for one in each.outputs), attrs=attrs
        )

    return map_tensors(map_nodes(case, node), tensor)


def on_one_cpu(case: Case) -> Case:
    case = map_nodes(case, lambda node: replace(node, device="") if node.device else node)
    return replace(case, settings=replace(case.settings, device=""))


def fetching(case: Case, results: Iterable[Ref]) -> Case:
    return prune(replace(case, graph=replace(case.graph, results=tuple(results))))
