"""Keep a model's names and weights out of its repros. Triage itself renames the nodes."""

import itertools

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import FLOATS, Case, Graph, Node, Tensor
from grapfuzz.corpus.case.edits import map_graphs, map_tensors, renumber
from grapfuzz.examination.limits import for_case
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.sorting import Context, Suspect

# Attributes that only label, or only need to be told apart.
_LABELS = (
    "message",
    "tensor_name",
    "tensor_array_name",
    "shared_name",
    "container",
    "debug_name",
    "frame_name",
    "stack_name",
)
# A few numbers that a bug needs, such as an epsilon, tell nothing of a model.
_MOST_HARMLESS = 4


def without_names(case: Case) -> Case:
    """Layer names also stand in the labels of nodes, and in the messages of assertions."""
    numbers = itertools.count()
    labels: dict[str, str] = {}

    def relabelled(node: Node) -> Node:
        texts = {name: value for name in _LABELS if isinstance(value := node.attrs.get(name), str) and value}
        numbered = {name: labels.setdefault(text, f"label{next(numbers)}") for name, text in texts.items()}
        # A dataset's `metadata` is its name.
        kept = {name: value for name, value in node.attrs.items() if name != "metadata"}
        return replace(node, attrs=kept | numbered) if texts or "metadata" in node.attrs else node

    def in_graph(graph: Graph) -> Graph:
        computed_with = {
            *graph.results,
            *(ref for node in graph.nodes if node.op != "Assert" for ref in node.inputs),
        }

        def muted(node: Node) -> Node:
            value = node.attrs.get("value")
            if isinstance(value, Tensor) and value.dtype == "string" and node.name not in computed_with:
                return replace(node, attrs=node.attrs | {"value": replace(value, values=("message",))})
            return node

        return replace(graph, nodes=tuple(muted(relabelled(node)) for node in graph.nodes))

    return map_graphs(case, in_graph)


def without_weights(lab: Lab, finding: Finding, budget: Budget) -> tuple[Finding, bool]:
    """The finding, and whether it is free of weights. A reduction that ran out of budget leaves some in."""
    random = np.random.default_rng(0)

    def disguised(tensor: Tensor) -> Tensor:
        if not _could_be_weights(tensor):
            return tensor
        # Of about the same size, so that a deep network neither overflows nor fades; and positive if it was.
        array = tensor.array()
        sizes = np.abs(array[np.isfinite(array)].astype(np.float64))
        unit = 2.0 ** np.round(np.log2(sizes.mean() or 1)) if sizes.size else 1.0
        steps = (
            random.integers(1, 5, array.shape) if (array >= 0).all() else random.integers(-3, 4, array.shape)
        )
        return Tensor.of((steps * unit / 2).astype(array.dtype))

    case = renumber(map_tensors(finding.case, disguised))
    if case == renumber(finding.case):
        return finding, True
    limits = for_case(case)
    for divergence in judge(Runs(lab, case, limits=limits), finding.kind).divergences[:1]:
        clean = triage(lab, Suspect(case, divergence), Context(), budget, limits).finding
        if clean and (clean.kind, clean.signature) == (finding.kind, finding.signature):
            return clean, True
    return finding, False


def _could_be_weights(tensor: Tensor) -> bool:
    if tensor.dtype not in FLOATS or len(tensor.values) <= _MOST_HARMLESS:
        return False
    # Made-up inputs and the reducer's own values are multiples of 1/8.
    array = tensor.array().astype(np.float64)
    return bool((array[np.isfinite(array)] % 0.125).any())
