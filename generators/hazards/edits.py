"""Hazards of wiring and order, applied to nodes that are already built. None changes what they compute.

Those of types, shapes, attributes and values need no code here: the builder draws them for every operand.
"""

from collections.abc import Callable, Sequence

from grapfuzz.corpus.case import Node, Tensor, Type, producer
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import state

# Takes the node to act on, and the results of the group of nodes to which it belongs.
Hazard = Callable[[Builder, Node, Sequence[Value]], object]


def _output(b: Builder, node: Node) -> Value:
    """An output that the graph already relies on, or the first: others may be dead or unspecified."""
    if not node.outputs or node.op == "Switch" or node.name in b.gated or not b.values[node.name].is_plain:
        raise Unfit("no plain, live output")
    return b.values[node.name]


def _input(b: Builder, node: Node) -> Value:
    if "XLA" in (node.device or b.home) or node.name in b.gated or node.op == "Merge":
        raise Unfit("its inputs must stay as they are")
    return b.choices.pick([b.values[ref] for ref in node.inputs if b.values[ref].is_plain])


def rewire(b: Builder, node: Node, old: Value, new: Value) -> None:
    """Let the node read another value. Unfit if that depends on the node."""
    if node.name in b.ancestors([b.local(new).node]):
        raise Unfit("the edge would close a cycle")
    ref = b.local(new).ref
    b.edit(node.name, inputs=tuple(ref if each == old.ref else each for each in b.nodes[node.name].inputs))


def also_fetched(b: Builder, node: Node, _: Sequence[Value]) -> None:
    b.keep(_output(b, node))


def also_consumed(b: Builder, node: Node, _: Sequence[Value]) -> None:
    b.keep(b.op(b.choices.pick(("Identity", "Neg", "Add", "Mul", "Shape", "Sum")), _output(b, node)))


def control_in(b: Builder, node: Node, _: Sequence[Value]) -> None:
    source: Value | str = b.identity(b.varying())
    if b.choices.chance(0.3):
        source = b.emit_all("NoOp", (), (), after=[source])[0]
    b.control(source, node.name)


def control_out(b: Builder, node: Node, _: Sequence[Value]) -> None:
    waiting = b.identity(b.operand())
    b.control(node.name, waiting)
    b.keep(waiting)


def _after_effect(add_effect: Callable[[Builder], str]) -> Hazard:
    def hazard(b: Builder, node: Node, results: Sequence[Value]) -> None:
        result = b.choices.pick(
            [each for each in results if each.node in b.nodes and node.name in b.ancestors([each.node])]
        )
        if result.node in b.gated or b.nodes[result.node].op == "Switch":
            raise Unfit("the chain of effects must stay live")
        b.control(add_effect(b), node.name)
        # The chain goes on through the result, so that the new edge is all that keeps the effect.
        waiting = b.identity(result)
        b.last_effect = waiting.node
        b.keep(waiting)

    return hazard


def later_output(b: Builder, node: Node, _: Sequence[Value]) -> None:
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


def hidden_shape(b: Builder, node: Node, _: Sequence[Value]) -> None:
    value = _input(b, node)
    shape = b.fed(value.shape)
    rewire(b, node, value, b.emit("Reshape", [value, shape], Type(value.dtype, value.shape), span=value.span))


def other_device(b: Builder, node: Node, _: Sequence[Value]) -> None:
    here = node.device or b.home or "CPU:0"
    holds_state = any(b.values[ref].dtype in ("resource", "variant") for ref in node.inputs)
    if b.parent or b.closed or holds_state or not here.startswith("CPU") or any(node.bodies()):
        raise Unfit("the node has to stay")
    if any(b.nodes[producer(ref)].op == "VariableV2" for ref in node.inputs):
        raise Unfit("the node has to stay with its variable")
    others = [each for each in b.target.devices if each.startswith("CPU") and each != here]
    b.edit(node.name, device=b.choices.pick(others))


HAZARDS: dict[str, Hazard] = {
    "also fetched": also_fetched,
    "also consumed": also_consumed,
    "control in": control_in,
    "control out": control_out,
    "after assertion": _after_effect(lambda b: state.assertion(b, fails=b.choices.chance(0.7))),
    "after update": _after_effect(lambda b: state.update(b, state.some_variable(b))),
    "later output": later_output,
    "fed": fed,
    "hidden shape": hidden_shape,
    "other device": other_device,
}


def apply(b: Builder, nodes: Sequence[Node], results: Sequence[Value], name: str | None = None) -> bool:
    """Try one hazard on one of the nodes, and say whether it fitted."""
    hazard = HAZARDS[name or b.choices.weighted(weights.HAZARDS)]
    inner = [node for node in nodes if node.inputs and node.op not in ("EnsureShape", "Empty")]
    if hazard in (control_in, control_out) and b.choices.chance(0.25):
        inner = [node for node in nodes if node.op == "Const"]

    def build() -> bool:
        hazard(b, b.nodes[b.choices.pick(inner).name], results)
        return True

    return bool(b.attempt(build))
