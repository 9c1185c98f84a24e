"""A finding in the user's terms: the nodes, layers and lines that it strikes, and the outputs it spoils."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, Ref, port, producer
from grapfuzz.corpus.case.edits import graphs, map_bodies, map_nodes
from grapfuzz.corpus.op_traits import ONLY_READ, PLUMBING
from grapfuzz.examination.signs import Gap, gaps
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.where import Difference, Where
from grapfuzz.oracles.checks.outcomes import outcome
from grapfuzz.oracles.rounding import arrays
from grapfuzz.oracles.runs import Runs

_VALUES_SHOWN, _MOST_LAYERS_BACK = 6, 3


def located(finding: Finding, model: Runs, cured: Runs) -> Finding:
    """`model` are the runs of the whole model that led to it, and `cured` those with its passes off."""
    where = finding.where if finding.where.nodes else _place(finding, model.case)
    return replace(finding, where=replace(where, outputs=tuple(_differences(model, cured))))


def is_model(case: Case) -> bool:
    """Whether it came from a user's program. A stored or generated case has no origins."""
    return any(node.origin for node in case.walk())


def with_callers_layers(graph: Graph, layer: str = "") -> Graph:
    """A function starts with no scope, so its nodes do not tell the layer that calls it."""

    def placed(node: Node) -> Node:
        if node.origin and layer and not node.origin.layer:
            node = replace(node, origin=replace(node.origin, layer=layer))
        return map_bodies(node, lambda body: with_callers_layers(body, _layer(node)))

    return replace(graph, nodes=tuple(map(placed, graph.nodes)))


def without_origins(case: Case) -> Case:
    return map_nodes(case, lambda node: replace(node, origin=None))


def users_names(case: Case) -> dict[Ref, str]:
    """Of its results and its variables."""
    nodes = case.graph.by_name()

    def name(ref: Ref) -> str:
        origin = nodes[producer(ref)].origin
        if origin is None:
            return ref
        return next(
            filter(None, origin.outputs[port(ref) :][:1]), origin.name + ref.removeprefix(producer(ref))
        )

    return {ref: name(ref) for ref in (*case.graph.results, *case.variables)}


def _place(finding: Finding, model: Case) -> Where:
    """The nodes that the guilty rewrite changes; where its work cannot be seen, all that the bug needs."""
    theirs = [node for node in finding.case.walk() if node.origin]
    ops = [node for node in theirs if node.op not in PLUMBING] or theirs
    nodes = [node for node in ops if node.name in finding.rewritten] or ops
    origins = [node.origin for node in nodes if node.origin]
    return Where(
        nodes=_distinct(each.name for each in origins),
        layers=_layers(nodes, model),
        lines=_distinct(each.line for each in origins),
    )


def _layers(nodes: list[Node], model: Case) -> tuple[str, ...]:
    """An op that stands between a model's layers is found by those before it, back to one with weights."""
    known = {_layer(node) for node in model.walk()} - {""}
    innermost = known - {each.rpartition("/")[0] for each in known}
    own, origins = _distinct(map(_layer, nodes)), {node.origin for node in nodes}
    if not innermost.isdisjoint(own):
        return own
    weighted = {_layer(node) for node in model.walk() if node.op in ONLY_READ}
    for graph in graphs(model):
        before = graph.ancestors((node.name for node in graph.nodes if node.origin in origins), control=False)
        nearest = (_layer(node) for node in reversed(graph.nodes) if node.name in before)
        if layers := _distinct(each for each in nearest if each in innermost)[:_MOST_LAYERS_BACK]:
            last = next((index for index, each in enumerate(layers) if each in weighted), len(layers))
            return tuple(f"after {each}" for each in layers[: last + 1])
    return own


def _layer(node: Node) -> str:
    return node.origin.layer if node.origin else ""


def _differences(model: Runs, cured: Runs) -> Iterator[Difference]:
    """Of the first call in which any value differs clearly, and by this bug's doing."""
    if (death := model.optimized.death) and model.baseline.calls:
        ending = f"{death.cause} {death.signal}".strip()
        yield Difference("the call", "it gives no result", outcome(model.baseline.calls[0]), ending)
        return
    names, first = users_names(model.case), None
    left = {(gap.call, gap.ref): gap.actual for gap in gaps(cured)}
    for gap in gaps(model):
        is_anothers = (gap.call, gap.ref) in left and arrays.identical(left[gap.call, gap.ref], gap.actual)
        if first in (None, gap.call) and not is_anothers and gap.coarse().any():
            first = gap.call
            yield _difference(names[gap.ref], gap)
    for pair in model.pairs if first is None else ():
        if pair.settled and bool(pair.baseline.error) != bool(pair.optimized.error):
            extent = "it fails" if pair.optimized.error else "it should fail"
            yield Difference("the call", extent, outcome(pair.baseline), outcome(pair.optimized))


def _difference(name: str, gap: Gap) -> Difference:
    expected, actual, worst = gap.expected, gap.actual, 0
    if arrays.alike(expected, actual):
        extent = f"{np.count_nonzero(gap.coarse()):,} of {expected.size:,} values differ"
        if expected.dtype.kind in "bO":
            worst = int(np.argmax(expected != actual))
        else:
            distances = arrays.distance(arrays.widened(expected), arrays.widened(actual))
            worst, extent = int(np.argmax(distances)), f"{extent}, by up to {distances.max():.3g}"
    else:
        extent = "it has another shape"
    return Difference(name, extent, *(arrays.show(each, worst, _VALUES_SHOWN) for each in (expected, actual)))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))
