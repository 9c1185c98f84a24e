"""Hazards of wiring and order, applied to nodes that are already built. None changes what they compute.

Those of types, shapes, attributes and values need no code here: the builder draws them for every operand.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from grapfuzz.corpus.case import Graph, Node, Tensor, Type, producer
from grapfuzz.corpus.op_traits import SIZED_BY_DATA, is_dataset, writes_variable
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import datasets, dynamic, state
from grapfuzz.generators.features.constants import behind_folding, from_a_shape

# Takes the node to act on, and the results of the group of nodes to which it belongs.
Edit = Callable[[Builder, Node, Sequence[Value]], object]

# A comparison, a cast and a difference.
_STEPS_TO_A_FOLD = 3


class Wiring:
    """What a finished graph tells of each node's neighbours."""

    def __init__(self, graph: Graph) -> None:
        self.nodes = graph.by_name()
        self.readers = Counter(name for node in graph.nodes for name in set(map(producer, node.inputs)))
        self.awaited = {name for node in graph.nodes for name in node.after}
        self.fetched = set(map(producer, graph.results))
        self.sized_by_data = {node.name for node in graph.nodes if node.op in SIZED_BY_DATA}
        for node in graph.nodes if self.sized_by_data else ():
            if not self.sized_by_data.isdisjoint(map(producer, node.inputs)):
                self.sized_by_data.add(node.name)
        self.overwritten = {ref for node in graph.nodes if _overwrites(node.op) for ref in node.inputs[:1]}


def _overwrites(op: str) -> bool:
    return op.startswith("TensorScatter") or op == "TensorStridedSliceUpdate" or writes_variable(op)


@dataclass(frozen=True)
class Hazard:
    edit: Edit
    # How often it is drawn beside the others: for Grappler, and for XLA.
    weights: tuple[int, int]
    # Whether a node stands in it, for guidance. What a node inherits from its operands is told in `presence`.
    holds: Callable[[Node, Wiring], bool] = lambda *_: False


def _output(b: Builder, node: Node) -> Value:
    """An output that the graph already relies on, or the first: others may be dead or unspecified."""
    if not node.outputs or node.op == "Switch" or node.name in b.gated or not b.values[node.name].is_plain:
        raise Unfit("no plain, live output")
    return b.values[node.name]


def _input(b: Builder, node: Node) -> Value:
    if "XLA" in (node.device or b.home) or node.name in b.gated or node.op == "Merge":
        raise Unfit("its inputs must stay as they are")
    return b.choices.pick([b.values[ref] for ref in node.inputs if b.values[ref].is_plain])


def _makes_a_dataset(node: Node) -> bool:
    return is_dataset(node.op) and "output_shapes" in node.attrs and node.outputs == (Type("variant"),)


def _cut_short(b: Builder, handle: Value) -> Value:
    """Another dataset of the same elements: the first one alone."""
    source = b.nodes[handle.node]
    types = source.attrs.get("output_types") or tuple(b.values[ref].dtype for ref in source.inputs)
    if source.op.startswith("Padded"):
        raise Unfit("its inputs do not tell its elements")
    element: dict[str, Any] = {"output_types": types, "output_shapes": source.attrs["output_shapes"]}
    return b.emit("TakeDataset", [handle, b.const(1, "int64")], handle.type, **element)


def rewire(b: Builder, node: Node, old: Value, new: Value) -> None:
    """Let the node read another value. Unfit if that depends on the node."""
    if node.name in b.ancestors([b.local(new).node]):
        raise Unfit("the edge would close a cycle")
    ref = b.local(new).ref
    b.edit(node.name, inputs=tuple(ref if each == old.ref else each for each in b.nodes[node.name].inputs))


def also_fetched(b: Builder, node: Node, _: Sequence[Value]) -> None:
    b.keep(_output(b, node))


def also_consumed(b: Builder, node: Node, _: Sequence[Value]) -> None:
    if _makes_a_dataset(node) and node.name not in b.gated:
        b.keep(b.identity(b.const(0), [_cut_short(b, b.values[node.name])]))
        return
    b.keep(b.op(b.choices.pick(("Identity", "Neg", "Add", "Mul", "Shape", "Sum")), _output(b, node)))


def control_in(b: Builder, node: Node, results: Sequence[Value]) -> None:
    way = b.choices.weighted({"value": 5, "NoOp": 3, "constant": 2, "neighbour": 3})
    if way == "neighbour":  # A rewrite that swaps or merges the two may close a cycle.
        related = b.ancestors(each.node for each in results if each.node in b.nodes)
        b.control(b.choices.pick([name for name in b.nodes if name in related][-8:]), node.name)
        return
    source: Value | str = b.identity(b.varying())
    if way == "NoOp":
        source = b.emit_all("NoOp", (), (), after=[source])[0]
    elif way == "constant":  # It looks like an operand. The pruner spares it only if something reads it.
        like = _input(b, node)
        source = b.constant(like.dtype, like.shape)
        b.keep(b.op("Equal", source, b.varying(like.dtype, like.shape)))
    b.control(source, node.name)


def control_out(b: Builder, node: Node, _: Sequence[Value]) -> None:
    waiting = b.identity(b.operand())
    b.control(node.name, waiting)
    b.keep(waiting)


def _after_effect(add_effect: Callable[[Builder], str]) -> Edit:
    def edit(b: Builder, node: Node, results: Sequence[Value]) -> None:
        result = b.choices.pick(
            [each for each in results if each.node in b.nodes and node.name in b.ancestors([each.node])]
        )
        if result.node in b.gated or b.nodes[result.node].op == "Switch":
            raise Unfit("the chain of effects must stay live")
        effect = add_effect(b)
        # Between the node and what precedes it, a failure leaves the rewrite's work half done.
        for name in node.predecessors() if b.choices.chance(weights.EFFECT_BETWEEN) else ():
            b.attempt(partial(b.control, name, effect))
        b.control(effect, node.name)
        # The chain goes on through the result, so that the new edge is all that keeps the effect.
        waiting = b.identity(b.const(0), [result]) if result.dtype == "variant" else b.identity(result)
        b.last_effect = waiting.node
        b.keep(waiting)

    return edit


def later_output(b: Builder, node: Node, _: Sequence[Value]) -> None:
    handles = [b.values[ref] for ref in node.inputs if _makes_a_dataset(b.nodes[producer(ref)])]
    if handles and b.choices.chance(0.5):
        handle = b.choices.pick(handles)
        pair = [_cut_short(b, handle), handle]
        rewire(b, node, handle, b.emit_all("IdentityN", pair, [handle.type] * 2)[1][1])
        return
    value = _input(b, node)
    rewire(b, node, value, b.later_output(value))


def fed(b: Builder, node: Node, _: Sequence[Value]) -> None:
    """A constant that the rewrite may count on is fed instead, or is only a default."""
    value = _input(b, node)
    tensor = b.nodes[value.node].attrs.get("value")
    if not isinstance(tensor, Tensor):
        raise Unfit("no constant")
    if b.choices.chance(0.3):
        rewire(b, node, value, b.emit("PlaceholderWithDefault", [value], value.type, shape=value.shape))
    else:
        rewire(b, node, value, b.feed([tensor], value.span))


def known_by_folding(b: Builder, node: Node, _: Sequence[Value]) -> None:
    value = _input(b, node)
    if b.nodes[value.node].op != "Const":
        raise Unfit("no constant")
    rewire(b, node, value, behind_folding(b, value))


def _reads_folded(node: Node, wiring: Wiring) -> bool:
    sources = [node]
    for _ in range(_STEPS_TO_A_FOLD):
        sources = [wiring.nodes[producer(ref)] for each in sources for ref in each.inputs]
        if any(each.op in ("Equal", "NotEqual") and len(set(each.inputs)) == 1 for each in sources):
            return True
    return False


def measured(b: Builder, node: Node, _: Sequence[Value]) -> None:
    """Constant axes or sizes are the shape of another tensor instead."""
    value = _input(b, node)
    tensor = b.nodes[value.node].attrs.get("value")
    if not isinstance(tensor, Tensor) or value.dtype not in ("int32", "int64") or value.rank > 1:
        raise Unfit("no constant integers")
    rewire(b, node, value, from_a_shape(b, tensor.array().reshape(-1).tolist(), value.type))


def hidden_shape(b: Builder, node: Node, _: Sequence[Value]) -> None:
    value = _input(b, node)
    shape = b.fed(value.shape)
    rewire(b, node, value, b.emit("Reshape", [value, shape], Type(value.dtype, value.shape), span=value.span))


def other_device(b: Builder, node: Node, _: Sequence[Value]) -> None:
    here = node.device or b.home or "CPU:0"
    holds_state = any(b.values[ref].dtype in ("resource", "variant") for ref in node.inputs)
    if (
        (b.parent and b.draft.settings.xla)
        or b.root.closed
        or holds_state
        or b.is_compiled
        or not here.startswith("CPU")
        or any(node.bodies())
    ):
        raise Unfit("the node has to stay")
    if any(each.is_ref for each in b.target.ops[node.op].inputs):
        raise Unfit("the node has to stay with its variable")
    others = [each for each in b.target.devices if each.startswith("CPU") and each != here]
    b.edit(node.name, device=b.choices.pick(others))


def sized_by_data(b: Builder, node: Node, results: Sequence[Value]) -> None:
    """An operand gets a size that depends on data, and so do the others that have that axis."""
    value = _input(b, node)
    if node.op in dynamic.RUN_TIME_OPERANDS and b.choices.chance(0.4):
        index = b.values[node.inputs[b.choices.pick(dynamic.RUN_TIME_OPERANDS[node.op])]]
        rewire(b, node, index, dynamic.at_run_time(b, index))
        return
    if may_be_a_shape(b, value):
        raise Unfit("its length has to be known")
    axis = b.choices.pick(range(value.rank))
    operands = (b.values[ref] for ref in dict.fromkeys(node.inputs))
    alike = [each for each in operands if each.is_plain and _shares_rows(b, each, value, axis)]
    # What reads the node was built for its fixed size, and mostly fails if the bound is another.
    may_spare = any(each.node == node.name for each in results) or b.choices.chance(0.25)
    for old, new in zip(alike, dynamic.masked(b, alike, axis, None if may_spare else 0), strict=True):
        rewire(b, node, old, new)


def may_be_a_shape(b: Builder, value: Value) -> bool:
    """Or a list of axes."""
    return b.nodes[value.node].op == "Const" and value.dtype in ("int32", "int64")


def _shares_rows(b: Builder, other: Value, value: Value, axis: int) -> bool:
    is_as_long = other.shape[: axis + 1] == value.shape[: axis + 1]
    return other.shape == value.shape or (is_as_long and not may_be_a_shape(b, other))


def aliased(b: Builder, node: Node, _: Sequence[Value]) -> None:
    """An operand's buffer is one that something else would like to write in place."""
    value = _input(b, node)
    if b.nodes[value.node].op == "Const" or value.node in b.sized_by_data:
        raise Unfit("it has no buffer of a fixed size to share")
    if b.choices.chance(0.5):
        b.keep(
            b.op(b.available("TensorStridedSliceUpdate", "TensorScatterUpdate", "TensorScatterAdd"), value)
        )
        return
    variable = state.variable(b, value.dtype, value.shape)
    state.assign(b, variable, value)
    rewire(b, node, value, state.read(b, variable, span=value.span))
    state.update(b, variable)


def _reads_overwritten(node: Node, wiring: Wiring) -> bool:
    sources = (wiring.nodes[producer(ref)] for ref in node.inputs)
    handles = [each.inputs[0] for each in sources if each.op == "ReadVariableOp"]
    return not wiring.overwritten.isdisjoint((*node.inputs, *handles))


def cluster_border(b: Builder, node: Node, _: Sequence[Value]) -> None:
    """An operand comes through an op that XLA cannot compile."""
    value = _input(b, node)
    rewire(b, node, value, b.emit("DeepCopy", [value], value.type, span=value.span))


def _reads(*ops: str) -> Callable[[Node, Wiring], bool]:
    return lambda node, wiring: any(wiring.nodes[producer(ref)].op in ops for ref in node.inputs)


def _waits_for(is_event: Callable[[str], bool]) -> Callable[[Node, Wiring], bool]:
    return lambda node, wiring: any(is_event(wiring.nodes[name].op) for name in node.after)


HAZARDS = {
    "fetched": Hazard(also_fetched, (3, 5), lambda node, wiring: node.name in wiring.fetched),
    "also consumed": Hazard(also_consumed, (3, 4), lambda node, wiring: wiring.readers[node.name] > 1),
    "control in": Hazard(control_in, (3, 3), lambda node, _: bool(node.after)),
    "control out": Hazard(control_out, (3, 3), lambda node, wiring: node.name in wiring.awaited),
    "after assertion": Hazard(
        _after_effect(lambda b: state.assertion(b, fails=b.choices.chance(0.7))),
        (3, 3),
        _waits_for("Assert".__eq__),
    ),
    "after update": Hazard(
        _after_effect(lambda b: state.update(b, state.some_variable(b))), (2, 2), _waits_for(writes_variable)
    ),
    "after dataset read": Hazard(
        _after_effect(datasets.any_read),
        (1, 1),
        _waits_for(lambda op: op.startswith("IteratorGetNext")),
    ),
    "later output": Hazard(later_output, (4, 2), lambda node, _: any(":" in ref for ref in node.inputs)),
    "fed": Hazard(fed, (1, 2)),
    "folded": Hazard(known_by_folding, (0, 4), _reads_folded),
    "from a shape": Hazard(measured, (2, 1), _reads("Shape", "Size")),
    "unknown shape": Hazard(hidden_shape, (2, 1)),
    "other device": Hazard(
        other_device,
        (1, 1),
        lambda node, wiring: any(wiring.nodes[producer(ref)].device != node.device for ref in node.inputs),
    ),
    "sized by data": Hazard(sized_by_data, (1, 9), lambda node, wiring: node.name in wiring.sized_by_data),
    "aliased": Hazard(aliased, (1, 5), _reads_overwritten),
    "cluster border": Hazard(cluster_border, (0, 10), _reads("DeepCopy")),
}
_FOR_GRAPPLER, _FOR_CLUSTERS = (
    {name: each.weights[side] for name, each in HAZARDS.items()} for side in (0, 1)
)
# Inside one compiled function these do not fit, or leave no trace.
_BETWEEN_KERNELS = ("after assertion", "after dataset read", "other device", "cluster border")
_WEIGHTS = {
    "cluster": _FOR_CLUSTERS,
    "compile": _FOR_CLUSTERS | dict.fromkeys(_BETWEEN_KERNELS, 0) | {"control in": 1, "control out": 1},
}


def apply(b: Builder, nodes: Sequence[Node], results: Sequence[Value], name: str | None = None) -> bool:
    """Try one hazard on one of the nodes, and say whether it fitted."""
    odds = b.tilted(_WEIGHTS.get(b.draft.settings.xla, _FOR_GRAPPLER))
    edit = HAZARDS[name or b.choices.weighted(odds)].edit
    inner = [node for node in nodes if node.inputs and node.op not in ("EnsureShape", "Empty")]
    if edit in (control_in, control_out) and b.choices.chance(0.25):
        inner = [node for node in nodes if node.op == "Const"]

    def build() -> bool:
        edit(b, b.nodes[b.choices.pick(inner).name], results)
        return True

    return bool(b.attempt(build))
