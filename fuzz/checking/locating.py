"""A finding in the user's terms: the nodes, layers and lines that it strikes, and the outputs it spoils.

An op between Keras layers is attributed to the layers before it, back to one with weights. In a saved
graph, only layers with variables can be identified. A bug that strikes in several places is shown at one.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, Origin, Ref, port, producer
from grapfuzz.corpus.case.edits import graphs, map_bodies, map_nodes, renamed
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import ONLY_READ, PLUMBING
from grapfuzz.corpus.script.verdicts import VALUE_KINDS
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.where import Difference, Where
from grapfuzz.oracles.checks.outcomes import outcome
from grapfuzz.oracles.checks.values import Gap, gaps, has_finite_inputs
from grapfuzz.oracles.rounding.arrays import Comparison, compare, is_inexact, show, widened
from grapfuzz.oracles.runs import Runs

_VALUES_SHOWN, _MOST_LAYERS_BACK = 6, 3
_NO_PART_OF_A_NAME = re.compile(r"[^A-Za-z0-9_./-]")
NUMBERED = re.compile(r"(?<![A-Za-z0-9])n\d+\b")


def located(
    finding: Finding, model: Runs, cured: Runs, inner: Sequence[tuple[str, Comparison]] = ()
) -> Finding:
    """`model` are the runs of the whole model that led to it, and `cured` those with its rewrite off.

    `inner` is the tensor inside the model at which it was seen, by the user's name.
    """
    where = finding.where if finding.where.nodes else place_in(finding, model.case)
    own = _own_gaps(model, cured)
    names = users_names(model.case)
    outputs = [
        _difference(names[ref_of(gap, model.case)], gap.comparison) for gap in own if gap.pair is own[0].pair
    ]
    outputs = outputs or list(_endings(model))
    hidden = () if outputs else tuple(itertools.starmap(_difference, inner))
    harms = (harm_of(gap.comparison, model.case) for gap in own) if is_model(model.case) else ()
    harm = "" if finding.kind.serious else next(filter(None, harms), "")
    kind = Kind.WRONG_VALUE if harm else _as_a_failure(finding.kind, model, cured)
    return replace(finding, where=replace(where, outputs=tuple(outputs), inner=hidden, harm=harm, kind=kind))


def _as_a_failure(kind: Kind, model: Runs, cured: Runs) -> Kind | None:
    """Triage reports the wrong value behind a failure, and the user meets the failure."""

    def failure(runs: Runs) -> Kind | None:
        if runs.optimized.death:
            return Kind.CRASH if runs.optimized.death.cause == "crash" else None
        raises = any(pair.optimized.error and not pair.baseline.error for pair in runs.pairs)
        return Kind.ERROR if raises and not runs.case.datasets else None

    return failure(model) if kind in VALUE_KINDS and not failure(cured) else None


def harm_of(comparison: Comparison, model: Case) -> str:
    """What is serious about a difference in a model's output, whatever its cause."""
    if not comparison.is_alike:
        return "another shape"
    if not is_inexact(comparison.expected):
        return "" if comparison.is_identical else "a changed integer, boolean or string"
    is_lost = comparison.loses_finite_values and has_finite_inputs(model)
    return "NaN or infinity from finite inputs" if is_lost else ""


def output_gaps(runs: Runs) -> Iterator[Gap]:
    """Up to the call that leaves the variables apart: a later step of training starts from other weights."""
    for _, group in itertools.groupby(gaps(runs), lambda gap: gap.pair.index):
        found = sorted(group, key=lambda gap: isinstance(gap.slot.key, str))
        yield from found
        if isinstance(found[-1].slot.key, str):
            return


def ref_of(gap: Gap, case: Case) -> Ref:
    return gap.slot.key if isinstance(gap.slot.key, str) else case.graph.results[gap.slot.key]


def extent(comparison: Comparison) -> str:
    expected, actual = comparison.expected, comparison.actual
    if not comparison.is_alike:
        return f"it has another shape, {list(actual.shape)} instead of {list(expected.shape)}"
    words = f"{np.count_nonzero(comparison.apart):,} of {expected.size:,} values differ"
    if expected.dtype.kind in "bO":
        return words
    return f"{words}, by up to {compare(widened(expected), widened(actual)).distance.max():.3g}"


def in_users_words(node: Node) -> str:
    """Such as "the node net/argmax (ArgMax), at model.py:12"."""
    name, line = (node.origin.name, node.origin.line) if node.origin else (node.name, "")
    return f"the node {name} ({node.op})" + (f", at {line}" if line else "")


def with_users_names(text: str, case: Case) -> str:
    """A message of TensorFlow's about a case whose nodes `renumber` has named."""
    theirs = {node.name: node.origin.name for node in case.walk() if node.origin}
    return NUMBERED.sub(lambda name: theirs.get(name[0], name[0]), text)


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


def with_origins(case: Case) -> Case:
    """A stored case's nodes are their own origins."""
    return case if is_model(case) else map_nodes(case, lambda node: replace(node, origin=Origin(node.name)))


def without_origins(case: Case) -> Case:
    return map_nodes(case, lambda node: replace(node, origin=None))


def under_users_names(case: Case) -> Case:
    """With each node called what the user called it, as far as a graph allows that name and has it free."""

    def names(graph: Graph) -> dict[str, str]:
        chosen, taken = {}, {node.name for node in graph.nodes}
        for node in graph.nodes:
            own = _NO_PART_OF_A_NAME.sub("_", node.origin.name).lstrip("_/-") if node.origin else ""
            chosen[node.name] = own if own and own not in taken else node.name
            taken.add(own)
        return chosen

    return without_origins(renamed(case, names))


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


def place_in(finding: Finding, model: Case) -> Where:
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


def _own_gaps(model: Runs, cured: Runs) -> list[Gap]:
    """Those that this bug has a part in. Where it changes some clearly, mere rounding is left out."""
    left = {(gap.pair.index, gap.slot.key): gap.comparison.actual for gap in output_gaps(cured)}
    own = [
        gap
        for gap in output_gaps(model)
        if gap.comparison.differs and gap.slot.node not in model.unpredictable
        if (key := (gap.pair.index, gap.slot.key)) not in left
        or compare(left[key], gap.comparison.actual).differs
    ]
    return [gap for gap in own if gap.comparison.differs_clearly] or own


def _endings(model: Runs) -> Iterator[Difference]:
    if (death := model.optimized.death) and model.baseline.calls:
        ending = f"{death.cause} {death.signal}".strip()
        expected = with_users_names(outcome(model.baseline.calls[0]), model.case)
        yield Difference("the call", "it gives no result", expected, ending)
    for pair in model.pairs:
        if pair.settled and bool(pair.baseline.error) != bool(pair.optimized.error):
            outcomes = (
                with_users_names(outcome(each), model.case) for each in (pair.baseline, pair.optimized)
            )
            yield Difference("the call", "it fails" if pair.optimized.error else "it should fail", *outcomes)


def _difference(name: str, comparison: Comparison) -> Difference:
    shown = (show(each, comparison.worst, _VALUES_SHOWN) for each in (comparison.expected, comparison.actual))
    return Difference(name, extent(comparison), *shown)


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))
