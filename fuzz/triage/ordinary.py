"""Of a reduced case, the form that a user would meet, and the one that does the worst harm.

The reduction has already tried it as a function, on one device and on default settings.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.analysis.feeds import unfed
from grapfuzz.corpus.case import INEXACT, Case, Node, Tensor, fed_intermediates
from grapfuzz.corpus.case.edits import map_nodes, map_tensors, renumber, with_node
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.target import Target
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.naming import Named, name
from grapfuzz.triage.sorting import Context
from grapfuzz.triage.symptom import Symptom

# For an op that only `tf.raw_ops` builds, those that public functions build for the same work.
_PUBLIC_TWINS = {
    "Add": ("AddV2",),
    "BatchMatMul": ("MatMul", "BatchMatMulV2"),
    "BatchMatMulV2": ("MatMul",),
    "BatchMatMulV3": ("MatMul", "BatchMatMulV2"),
    "BiasAddV1": ("BiasAdd",),
    "ConjugateTranspose": ("Transpose",),
    "Div": ("RealDiv", "TruncateDiv"),
    "Inv": ("Reciprocal",),
    "Mod": ("TruncateMod",),
    "Select": ("SelectV2",),
    "SparseMatMul": ("MatMul",),
    **dict.fromkeys(("DeepCopy", "GuaranteeConst", "PreventGradient", "Snapshot"), ("Identity",)),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2"), ("FusedBatchNormV3",)),
}
_SAME_ATTRS = {"adj_x": "transpose_a", "adj_y": "transpose_b"}
_LOUD = (Kind.CRASH, Kind.ERROR, Kind.INVALID_GRAPH)
_MOST_NODES = 40


def most_ordinary(bug: Named, context: Context) -> Named:
    """With public ops for raw ones, and with an inner node fetched and not fed, wherever the cause stays."""
    case, target = bug.runs.case, bug.runs.lab.target
    if case.size > _MOST_NODES:
        return bug

    def shows(candidate: Case) -> bool:
        runs = bug.runs.of(candidate)
        return bug.experiment.shows(runs) is True and not invalidity(runs)

    for node in list(case.walk()):
        case = next(filter(shows, (with_node(case, each) for each in _twins(node, target))), case)
    for node in fed_intermediates(case):
        results = tuple(dict.fromkeys((*case.graph.results, node.name)))
        fetched = unfed(replace(case, graph=replace(case.graph, results=results)), {node.name})
        case = fetched if shows(fetched) else case
    return (
        bug if case is bug.runs.case else _if_the_same(bug, bug.runs.of(case), bug.experiment, context) or bug
    )


def at_its_worst(bug: Named, context: Context, reduce: Callable[[Runs, Experiment], Runs]) -> Named:
    """A mix-up of operands or axes fails only where their lengths differ. Where they agree, it is silent."""
    if bug.kind not in _LOUD or bug.runs.case.size > _MOST_NODES:
        return bug
    alike = (_with_lengths_alike(bug.runs.case, least) for least in (2, 1))
    wrong = Experiment(Symptom(Kind.WRONG_VALUE, (Kind.WRONG_VALUE,)))
    for case in filter(None, map(bug.runs.lab.infer, alike)):
        runs = bug.runs.of(renumber(case))
        if wrong.shows(runs) is True and (silent := _if_the_same(bug, runs, wrong, context)):
            return _if_the_same(bug, reduce(silent.runs, silent.experiment), wrong, context) or silent
    return bug


def _if_the_same(bug: Named, runs: Runs, experiment: Experiment, context: Context) -> Named | None:
    other = name(runs, experiment, context)
    return other if isinstance(other, Named) and other.cause == bug.cause else None


def _twins(node: Node, target: Target) -> Iterator[Node]:
    for op in (each for each in _PUBLIC_TWINS.get(node.op, ()) if each in target.ops):
        declared = target.ops[op].attrs
        renamed = {
            key if key in declared else _SAME_ATTRS.get(key, key): each for key, each in node.attrs.items()
        }
        # The third batch normalization has one more output for its scratch space.
        more = node.outputs[-1:] * (len(target.ops[op].outputs) - len(node.outputs))
        attrs = {key: each for key, each in renamed.items() if key in declared}
        yield replace(node, op=op, attrs=attrs, outputs=(*node.outputs, *more))


def _with_lengths_alike(case: Case, least: int) -> Case:
    """Each axis of its floats that has at least this length has two elements, and all of those differ."""

    def shape(sizes: Any) -> Any:
        return sizes and tuple(2 if size >= least else size for size in sizes)

    def tensor(value: Tensor) -> Tensor:
        sizes = shape(value.shape)
        if value.dtype not in INEXACT or math.prod(sizes) <= 1:
            return value
        return Tensor.of(np.arange(1, math.prod(sizes) + 1).reshape(sizes).astype(value.array().dtype))

    def told(node: Node) -> Node:
        if node.op not in ("Placeholder", "EnsureShape") or node.outputs[0].dtype not in INEXACT:
            return node
        actual = replace(node.outputs[0], shape=shape(node.outputs[0].shape))
        return replace(node, outputs=(actual,), attrs=node.attrs | {"shape": shape(node.attrs.get("shape"))})

    return map_tensors(map_nodes(case, told), tensor)
