"""A finished case as a builder again, so that mutations are written with the same tools as patterns."""

from msgspec.structs import replace

from grapfuzz.corpus.case import COMPLEX, DTYPES, Case, Node, Tensor
from grapfuzz.corpus.op_traits import writes_in_place
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.building.scope import Draft
from grapfuzz.generators.building.spans import ANY, Span
from grapfuzz.generators.finish import finish
from grapfuzz.generators.ops import TABLE


def reopen(case: Case, choices: Choices, target: Target) -> Builder:
    """The case's names must be those that `renumber` gives, which the builder never uses."""
    draft = Draft(choices, target, case.settings, TABLE)
    draft.feeds = [dict(feeds) for feeds in case.feeds]
    draft.variables, draft.datasets = dict(case.variables), dict(case.datasets)
    b = Builder(draft)
    for node in case.graph.nodes:
        values = b.add(node, _span(case, node))
        # Later outputs may be dead or unspecified.
        if node.op not in ("Switch", "VariableV2", "Empty"):
            b.offer(*values[:1])
        if is_effect(node, target):
            b.last_effect, b.has_effects = node.name, True
    if b.last_effect in b.gated:
        b.last_effect, b.has_effects, b.pure = "", False, True
    return b


def close(b: Builder, case: Case) -> Case:
    """The case with the builder's graph, and with a new schedule if there is new state to exercise."""
    closed = finish(b, [b.values[ref] for ref in case.graph.results], case.graph.effects)
    has_more_state = len(closed.datasets) + len(closed.variables) > len(case.datasets) + len(case.variables)
    if has_more_state or b.draft.may_fail:
        return closed
    return replace(closed, schedule=case.schedule)


def is_effect(node: Node, target: Target) -> bool:
    spec = target.ops.get(node.op)
    has_state = spec is None or spec.stateful or any(each.is_ref for each in spec.inputs)
    return bool(node.inputs) and node.op != "Empty" and (has_state or writes_in_place(node.op))


def _span(case: Case, node: Node) -> Span:
    held = [
        each.get(node.name, node.attrs.get("value") if node.op == "Const" else None) for each in case.feeds
    ]
    known = [each for each in held if isinstance(each, Tensor)]
    if not known or known[0].dtype not in DTYPES or known[0].dtype in COMPLEX:
        return ANY
    if any(isinstance(each.values, bytes) for each in known):
        return ANY
    return spans.of(float(value) for each in known for value in each.values)
