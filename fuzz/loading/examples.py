"""What a model's parsers of `tf.Example` ask of their input."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.case import Case, Graph, Node, Tensor, producer
from grapfuzz.corpus.script.nodes import Typed
from grapfuzz.corpus.target import Target

_PARSERS = ("ParseExample", "ParseSingleExample", "ParseSequenceExample", "ParseSingleSequenceExample")
# The versions of the op put these before the names of their operands and attributes.
_SCOPES = ("", "context_", "feature_list_")


@dataclass(frozen=True)
class Feature:
    key: str
    dtype: str
    # It has this many values, or any multiple of that if it `is_ragged`.
    size: int
    is_ragged: bool
    # It has a row of values for each step of a sequence.
    is_a_list: bool


def parsed_features(case: Case, target: Target) -> dict[str, list[Feature]]:
    """For each input whose strings a parser may read, all the features that are asked for."""
    if not any(node.op.startswith(_PARSERS) for node in case.walk()):
        return {}
    graph, found = without_calls(case.graph, compiled_too=True), dict[str, list[Feature]]()
    for node in graph.nodes:
        features = list(_within(node, graph, target))
        sources = node.inputs[:1] if node.op.startswith(_PARSERS) else node.inputs
        before = graph.ancestors(map(producer, sources), control=False) if features else ()
        for each in graph.parameters():
            if each.name in before and each.outputs[0].dtype == "string":
                found.setdefault(each.name, []).extend(features)
    return found


def _within(node: Node, graph: Graph, target: Target) -> Iterator[Feature]:
    if node.op.startswith(_PARSERS):
        yield from _features(Typed.of(node, graph.types(), target), graph.by_name())
    for body in node.bodies():
        for inner in body.nodes:
            yield from _within(inner, body, target)


def _features(parser: Typed, nodes: Mapping[str, Node]) -> Iterator[Feature]:
    """The keys are attributes in some versions of the op, and constant operands in the others."""
    attrs: dict[str, Any] = {name: each.default for name, each in parser.op.attrs.items()} | parser.attrs
    for argument, group in zip(parser.op.inputs, parser.input_groups, strict=True):
        values = (nodes[producer(parser.node.inputs[index])].attrs.get("value") for index in group)
        if argument.name.endswith("_keys"):
            keys = (key for each in values if isinstance(each, Tensor) for key in each.array().flat)
            attrs[argument.name] = [key.decode("latin-1") for key in keys]
    for scope, form in itertools.product(_SCOPES, ("dense", "sparse", "ragged")):
        names = (f"{scope}{form}_types", f"{scope}{form}_value_types", f"T{scope}{form}")
        dtypes = next((attrs[name] for name in names if name in attrs), ())
        shapes = attrs.get(f"{scope}{form}_shapes") or itertools.repeat((-1,))
        for key, dtype, shape in zip(attrs.get(f"{scope}{form}_keys") or (), dtypes, shapes, strict=False):
            size, name = abs(math.prod(shape)), key.encode("latin-1").decode(errors="replace")
            yield Feature(name, dtype, size, -1 in shape, scope == _SCOPES[-1])
