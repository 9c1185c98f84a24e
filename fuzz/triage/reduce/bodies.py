"""Passes on loops, branches, calls and dataset functions."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from grapfuzz.corpus.analysis.inlining import inlined
from grapfuzz.corpus.case import DTYPES, Case, Graph, Node
from grapfuzz.corpus.case.edits import fresh_names, map_bodies, prune, redirect, with_fetches, with_node
from grapfuzz.corpus.op_traits import LOOPS, is_dataset, must_compile
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.rounding.taps import Seeing, values_seen
from grapfuzz.triage.reduce.cuts import stand_in
from grapfuzz.triage.reduce.nodes import home, in_home
from grapfuzz.triage.reduce.reducer import Item, Reducer

_MOST_KEPT_ELEMENTS = 1 << 16


def promote(reducer: Reducer) -> None:
    """Make one body the whole case."""
    while reducer.first(bodies_alone(reducer.lab, reducer.case, reducer.limits, reducer.values_seen)):
        pass


def bodies_alone(lab: Lab, case: Case, limits: Limits, see: Seeing = values_seen) -> Iterator[Case]:
    """Each body as a case of its own, fed with what was seen to reach it, the innermost first."""
    hidden = {each.name for node in case.walk() if _is_out_of_sight(node, case) for each in node.walk()}
    bodies = [body for node in case.walk() if node.name not in hidden for body in node.bodies()]
    seen = see(lab, case, _MOST_KEPT_ELEMENTS, limits) if bodies else {}
    for body in reversed(bodies):
        names, types = fresh_names(case), body.types()
        values = {node.name: seen.get(node.name) or stand_in(node.outputs[0]) for node in body.parameters()}
        feeds = {name: value for name, value in values.items() if value is not None}
        told = [
            replace(node, attrs={"shape": feeds[node.name].shape}) if node.name in feeds else node
            for node in body.nodes
        ]
        refs = [ref for ref in body.results if types[ref].dtype in DTYPES]
        graph = with_fetches(Graph(tuple(told), (), body.effects), refs, names)
        alone = prune(Case(graph, (feeds,), settings=case.settings))
        if refs and len(alone.feeds[0]) == len(alone.graph.parameters()):
            yield alone


def inline(reducer: Reducer) -> None:
    """Put a call's body, a branch, or one trip of a loop in the node's place."""

    def edits(node: Node) -> Iterator[Case]:
        for body in () if is_dataset(node.op) or _is_out_of_sight(node, reducer.case) else node.bodies():
            types = body.types()
            if [types[ref].dtype for ref in body.results] == [each.dtype for each in node.outputs]:
                yield _inlined(reducer.case, node, body)

    reducer.each_node(edits)


def narrow(reducer: Reducer) -> None:
    """Drop the arguments, results, loop variables and attributes of functions that nothing needs."""

    def edits(node: Node) -> Iterator[Case]:
        if not any(node.bodies()) or is_dataset(node.op):
            return
        graph = home(reducer.case, node.name)
        read = {*graph.results, *(ref for each in graph.nodes for ref in each.inputs)}
        unread = [index for index in range(len(node.outputs)) if node.ref(index) not in read]
        if node.op in LOOPS:
            yield from (_narrowed(reducer.case, node, index, index) for index in reversed(unread))
        else:
            yield from (_narrowed(reducer.case, node, None, index) for index in reversed(unread))
            count = len(next(node.bodies()).parameters())
            yield from (_narrowed(reducer.case, node, index, None) for index in reversed(range(count)))
        for body in node.bodies():
            for plainer in _unmarked(body):
                yield with_node(reducer.case, map_bodies(node, partial(_exchanged, old=body, new=plainer)))

    before = None
    while before is not reducer.case:
        before = reducer.case
        reducer.each_node(edits)


def _unmarked(body: Graph) -> Iterator[Graph]:
    """The function without all of its attributes and twins, and without each."""
    if body.noinline:
        yield replace(body, noinline=False)
    if body.attrs or body.twins:
        yield replace(body, attrs={}, twins=())
    for index in range(len(body.twins)):
        yield replace(body, twins=_without(body.twins, index))
    for name in body.attrs:
        yield replace(body, attrs={key: value for key, value in body.attrs.items() if key != name})


def _exchanged(body: Graph, old: Graph, new: Graph) -> Graph:
    return new if body is old else body


def _is_out_of_sight(node: Node, case: Case) -> bool:
    """Grappler leaves a compiled function alone. Laid open, it might show a bug that the case never had."""
    return must_compile(node) and not case.settings.xla


def _inlined(case: Case, node: Node, body: Graph) -> Case:
    return in_home(
        case, node.name, lambda graph: inlined(graph, lambda each: body if each.name == node.name else None)
    )


def _narrowed(case: Case, node: Node, argument: int | None, result: int | None) -> Case:
    count, results = len(next(node.bodies()).parameters()), len(node.outputs)

    def in_body(body: Graph) -> Graph:
        is_condition = body is node.attrs.get("cond")
        body = replace(body, results=body.results if is_condition else _without(body.results, result))
        live = body.ancestors([*(ref.partition(":")[0] for ref in body.results), *body.effects])
        dropped = None if argument is None else body.parameters()[argument].name
        nodes = (
            each
            for each in body.nodes
            if each.name != dropped and (each.name in live or each.op == "Placeholder")
        )
        return replace(body, nodes=tuple(nodes))

    narrowed = map_bodies(node, in_body)
    shapes = node.attrs.get("output_shapes")
    narrowed = replace(
        narrowed,
        inputs=_without(node.inputs, None if argument is None else len(node.inputs) - count + argument),
        outputs=_without(node.outputs, result),
        attrs=narrowed.attrs
        | ({"output_shapes": _without(shapes, result)} if isinstance(shapes, tuple) else {}),
    )
    shifted = (
        {}
        if result is None
        else {node.ref(index): node.ref(index - 1) for index in range(result + 1, results)}
    )
    return in_home(with_node(case, narrowed), node.name, lambda graph: redirect(graph, shifted))


def _without(items: tuple[Item, ...], index: int | None) -> tuple[Item, ...]:
    return items if index is None else items[:index] + items[index + 1 :]
