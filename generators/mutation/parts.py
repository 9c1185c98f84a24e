"""Stateless parts of a case, and how to build one again somewhere else."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from grapfuzz.corpus.case import DTYPES, FLOATS, Case, Node, producer
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.pinning import is_touchy
from grapfuzz.generators.mutation.reopen import is_effect

_MOST_COPIED = 30


def is_movable(source: Builder, node: Node) -> bool:
    is_plain = all(source.values[ref].dtype in DTYPES for ref in node.inputs)
    is_steady = node.name not in source.gated and node.op not in ("Merge", "Exit", "Switch", "Empty")
    has_value = (bool(node.inputs) or node.op == "Const") and node.name not in source.draft.feeds[0]
    return is_plain and is_steady and has_value and not is_effect(node, source.target)


def ends(source: Builder) -> list[str]:
    """The nodes in which a part may end."""
    return [each.node for each in source.pool if is_movable(source, source.nodes[each.node])]


def part_before(source: Builder, last: str, depth: int = _MOST_COPIED) -> list[Node]:
    """In running order. Past `depth` it takes in only what a drawn operand could not stand in for."""
    names, pending = {last}, deque([(last, depth)])
    while pending and len(names) < _MOST_COPIED:
        name, left = pending.popleft()
        left = _MOST_COPIED if is_touchy(source.nodes[name], source.target) else left
        for ref in source.nodes[name].inputs:
            node = source.nodes[producer(ref)]
            is_wanted = left > 0 or node.op == "Const" or not _is_replaceable(source.values[ref])
            if is_wanted and node.name not in names and is_movable(source, node):
                names.add(node.name)
                pending.append((node.name, left - 1))
    return [node for node in source.nodes.values() if node.name in names]


def copy(b: Builder, part: Sequence[Node], outside: Callable[[str], Value]) -> Value:
    """Build the nodes again, with `outside` for what they read from elsewhere. Gives the last one's value."""
    values: dict[str, Value] = {}
    for node in part:
        inputs = [values.get(ref) or values.setdefault(ref, outside(ref)) for ref in node.inputs]
        attrs: dict[str, Any] = node.attrs
        outputs = b.emit_all(node.op, inputs, node.outputs, **attrs)[1]
        values.update((node.ref(port), each) for port, each in enumerate(outputs))
    return values[part[-1].name]


def graft(b: Builder, donor: Case, source: Builder, part: Sequence[Node]) -> Value:
    """`copy` into another case, on drawn operands where that is safe. `source` is the donor, reopened."""
    is_free = not any(is_touchy(node, source.target) for node in part)

    def outside(ref: str) -> Value:
        value = source.values[ref]
        if is_free and _is_replaceable(value):
            return b.varying(value.dtype, value.shape)
        if ref not in donor.feeds[0]:
            raise Unfit("nothing can stand in for this value")
        return b.feed([feeds[ref] for feeds in donor.feeds], value.span)

    if any(node.op not in b.target.ops for each in part for body in each.bodies() for node in body.walk()):
        raise Unfit("the target lacks an op")
    if (b.is_compiled or b.parent) and any(any(node.bodies()) for node in part):
        raise Unfit("the bodies were made for another place")
    return copy(b, part, outside)


def _is_replaceable(value: Value) -> bool:
    return value.dtype in FLOATS and value.is_plain
