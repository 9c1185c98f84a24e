"""The hazard of a fed intermediate. It changes what a graph computes, so it is applied to finished cases."""

import math
from collections.abc import Collection

from msgspec.structs import replace

from grapfuzz.corpus.analysis.deadness import may_be_dead
from grapfuzz.corpus.case import FLOATS, Case, Node, producer
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import spans, tensors, weights
from grapfuzz.generators.building.choices import Choices, Unfit
from grapfuzz.generators.building.pinning import pinned
from grapfuzz.generators.building.scope import MOST_POOLED

_PLUMBING = ("Placeholder", "EnsureShape", "Identity")


def feed_intermediates(case: Case, choices: Choices, target: Target, one_of: Collection[str] = ()) -> Case:
    """A Session is fed values for a few nodes, which no rewrite may then look through. May be Unfit."""
    graph = case.graph
    if case.settings.runtime != "session" or any(node.op == "Enter" for node in graph.nodes):
        raise Unfit("only a Session can feed a node, and none in a loop")
    taken = pinned(case, target) | may_be_dead(graph) | set(map(producer, graph.results))
    # What only a fetch reads has no rewrite to mislead.
    read = {ref for node in graph.nodes if node.op != "Identity" for ref in node.inputs}

    def can_be_fed(node: Node) -> bool:
        if node.name in taken or node.name not in read or node.op in _PLUMBING or len(node.outputs) != 1:
            return False
        (type_,) = node.outputs
        is_plain = type_.dtype in FLOATS and type_.is_fixed and math.prod(type_.shape or ()) <= MOST_POOLED
        return is_plain and not target.ops[node.op].stateful

    candidates = [node for node in graph.nodes if (not one_of or node.name in one_of) and can_be_fed(node)]
    feeds = case.feeds
    for _ in range(1 if one_of else choices.weighted(weights.FED_INTERMEDIATES)):
        node = choices.pick(candidates)
        dtype, shape = node.outputs[0].dtype, node.outputs[0].shape or ()
        values, _ = tensors.draw_tensors(choices, dtype, shape, "fractions", spans.POSITIVE, len(feeds))
        feeds = tuple(each | {node.name: value} for each, value in zip(feeds, values, strict=True))
    return replace(case, feeds=feeds)
