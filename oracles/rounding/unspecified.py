"""Where an op's documentation leaves its result open, so that two right kernels may differ."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.case import Array, Case, Graph, Node, Type, port, producer
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.rounding.taps import Request, probe

_MOST_PASSAGES = 64
# Given the node and the values of its operands that are not state, by their positions.
_Test = Callable[[Node, Mapping[int, Array]], bool]


def _shifts_too_far(_: Node, operands: Mapping[int, Array]) -> bool:
    return bool(((operands[1] < 0) | (operands[1] >= 8 * operands[1].itemsize)).any())


def _writes_twice(node: Node, operands: Mapping[int, Array]) -> bool:
    indices = operands[1]
    is_nd = ("Nd" in node.op or node.op.startswith("Tensor")) and indices.ndim > 1
    places = indices.reshape(-1, indices.shape[-1] if is_nd else 1) if indices.size else indices
    return bool(indices.size) and len(np.unique(places, axis=0)) < len(places)


def _stitches_loosely(node: Node, operands: Mapping[int, Array]) -> bool:
    """A row that no index names is left as it was allocated."""
    indices = np.concatenate([operands[each].ravel() for each in range(len(node.inputs) // 2)])
    named = len(np.unique(indices))
    return bool(named <= indices.max(initial=-1)) or (node.op.startswith("Parallel") and named < len(indices))


def _searches_unsorted(_: Node, operands: Mapping[int, Array]) -> bool:
    return not (operands[0][..., :-1] <= operands[0][..., 1:]).all()


def _bounds_cross(_: Node, operands: Mapping[int, Array]) -> bool:
    return bool((operands[1] > operands[2]).any())


def _is_not_hermitian(_: Node, operands: Mapping[int, Array]) -> bool:
    return not np.array_equal(operands[0], np.swapaxes(operands[0], -1, -2).conj())


def _has_ties(_: Node, operands: Mapping[int, Array]) -> bool:
    """Of equal maxima, a kernel may take the first, the one with the largest gradient, or each."""
    return len(np.unique(operands[0])) < operands[0].size


def _names_no_axis(node: Node, operands: Mapping[int, Array]) -> bool:
    rank = len(str(node.attrs.get("src_format", "NHWC")))
    return bool(((operands[0] < -rank) | (operands[0] >= rank)).any())


def _below(*least: float) -> _Test:
    """For a function that is defined only where each of its first operands lies above its bound."""
    return lambda _, operands: any((operands[at] <= each).any() for at, each in enumerate(least))


def _for(ops: str, test: _Test) -> dict[str, _Test]:
    return dict.fromkeys(ops.split(), test)


_BY_VALUES = {
    **_for("LeftShift RightShift", _shifts_too_far),
    **_for("TensorScatterUpdate ScatterUpdate ScatterNdUpdate", _writes_twice),
    **_for("ResourceScatterUpdate ResourceScatterNdUpdate", _writes_twice),
    **_for("DynamicStitch ParallelDynamicStitch", _stitches_loosely),
    **_for("LowerBound UpperBound", _searches_unsorted),
    **_for("ClipByValue", _bounds_cross),
    **_for("Cholesky", _is_not_hermitian),
    **_for("Igamma Igammac IgammaGradA RandomGammaGrad", _below(0)),
    **_for("MaxPool3DGrad MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2", _has_ties),
    **_for("Mean", lambda _, operands: not operands[0].size),
    **_for("DataFormatDimMap", _names_no_axis),
    **_for("Betainc", _below(0, 0)),
    **_for("Zeta", _below(1, 0)),
}
# From this output on, what these give is theirs to choose: a vector's sign, or scratch space for a gradient.
_FIRST_OPEN_OUTPUT = {
    "Qr": 0, "Svd": 1, "SelfAdjointEigV2": 1, "Eig": 0, "XlaSvd": 1, "XlaSelfAdjointEig": 1,
    "FusedBatchNorm": 3, "FusedBatchNormV2": 3, "FusedBatchNormV3": 3,
    "FusedBatchNormGrad": 3, "FusedBatchNormGradV2": 3, "FusedBatchNormGradV3": 3,
}  # fmt: skip


def unspecified(lab: Lab, case: Case, limits: Limits) -> set[str]:
    """The top-level nodes that depend on such a result."""
    owners = {inner.name: node.name for node in case.graph.nodes for inner in node.walk()}
    graphs = [case.graph, *(body for node in case.graph.walk() for body in node.bodies())]
    names = [*(name for graph in graphs for name in _by_wiring(graph)), *_by_values(lab, case, limits)]
    return descendants(case.graph, {owners[name] for name in names if name in owners})


def may_be_open(node: Node) -> bool:
    """Whether its op leaves some result open, for some operands. A norm's scratch space is no result."""
    is_listed = node.op in _BY_VALUES or (node.op in _FIRST_OPEN_OUTPUT and "BatchNorm" not in node.op)
    return is_listed or node.attrs.get("sorted") is False


def _by_wiring(graph: Graph) -> Iterator[str]:
    nodes = graph.by_name()

    def is_open(ref: str) -> bool:
        source = nodes[producer(ref)]
        # A norm that does not train has no statistics of the batch to give.
        infers = source.op.startswith("FusedBatchNorm") and source.attrs.get("is_training") is False
        first = (
            1
            if infers and "Grad" not in source.op
            else _FIRST_OPEN_OUTPUT.get(source.op, len(source.outputs))
        )
        return port(ref) >= first

    yield from (producer(ref) for ref in graph.results if is_open(ref))
    restoring = set(_restoring(graph))
    for node in (each for each in graph.nodes if each.name not in restoring):
        # A gradient that takes its op's result, or its scratch space, is right for the true one alone.
        if node.op.startswith("MaxPool") and "Grad" in node.op and "Argmax" not in node.op:
            pool = nodes[producer(node.inputs[1])]
            is_alike = all(
                pool.attrs.get(each) == node.attrs.get(each) for each in ("ksize", "strides", "padding")
            )
            is_loose = not (pool.op.startswith("MaxPool") and is_alike) or pool.inputs[0] != node.inputs[0]
        elif node.op.startswith("FusedBatchNormGrad"):
            is_loose = node.attrs.get("is_training") is not False and not all(map(is_open, node.inputs[3:]))
        else:
            is_loose = any(map(is_open, node.inputs)) or node.attrs.get("sorted") is False
        if is_loose:
            yield node.name


def _restoring(graph: Graph) -> Iterator[str]:
    """The nodes that multiply a matrix's factors. The signs cancel, so the product is specified."""
    nodes, readers = graph.by_name(), Counter(graph.results)
    readers.update(ref for node in graph.nodes for ref in node.inputs)

    def are_scales(ref: str, factored: Node) -> bool:
        row = nodes[producer(ref)]
        shape = row.outputs[0].shape or ()
        return row.op == "ExpandDims" and row.inputs[0] == factored.name and shape[-2:-1] == (1,)

    for node in (each for each in graph.nodes if "MatMul" in each.op and len(each.inputs) == 2):
        left, factored = (nodes[producer(ref)] for ref in node.inputs)
        flags = {name for name, value in node.attrs.items() if value is True}
        if factored.op == "Qr" and node.inputs == (factored.ref(0), factored.ref(1)) and not flags:
            yield node.name
        elif (
            factored.op in ("Svd", "SelfAdjointEigV2")
            and flags == {"adj_y"}
            and node.inputs[1] == factored.ref(len(factored.outputs) - 1)
            and (left.op, left.inputs[:1], readers[left.name]) == ("Mul", (factored.ref(1),), 1)
            and are_scales(left.inputs[1], factored)
        ):
            yield from (node.name, left.name)


def _by_values(lab: Lab, case: Case, limits: Limits) -> Iterator[str]:
    def plan(node: Node, inputs: list[Type], is_input: bool, index: int) -> Request | None:
        is_wanted = is_input and node.op in _BY_VALUES and inputs[index].dtype != "string"
        return Request(keep=_MOST_PASSAGES) if is_wanted else None

    nodes = [node for node in case.graph.walk() if node.op in _BY_VALUES]
    seen = probe(lab, case, plan, ["plain"], limits) if nodes else None
    for node in nodes if seen else ():
        assert seen is not None
        taps = {
            tap.index: facts.values
            for tap, facts in zip(seen.taps, seen.facts, strict=True)
            if tap.node.name == node.name
        }
        passages = (
            dict(zip(taps, (each.array() for each in values), strict=True))
            for values in zip(*taps.values(), strict=False)
        )
        if any(_BY_VALUES[node.op](node, each) for each in passages):
            yield node.name
