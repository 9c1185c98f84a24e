"""Edits that take a node beyond what its form builds. The baseline tells whether it is still valid.

If it is, XLA must agree with it. If it is not, XLA may do anything but crash.
"""

import math
import re
from collections.abc import Iterable, Sequence

from grapfuzz.corpus.case import DTYPES, INTEGERS, Attr, Node, Shape, Tensor
from grapfuzz.corpus.target import Attribute
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.tensors import resized
from grapfuzz.generators.features import dynamic
from grapfuzz.generators.hazards.edits import may_be_a_shape, rewire

# A write this far beyond a buffer does harm at once. glibc's MALLOC_CHECK_ would catch a smaller overrun,
# but it needs a preloaded library, which the script of a finding would lack.
_FAR_TOO_MANY_ROWS = 300
# Enough to tell linear from quadratic costs, and few enough that the quadratic ones are bearable.
_LARGE_ELEMENTS = 6000
_MOST_WIDENING = 37


def _operands(b: Builder, node: Node) -> list[Value]:
    return [b.values[ref] for ref in dict.fromkeys(node.inputs) if b.values[ref].dtype in DTYPES]


def _data(b: Builder, node: Node) -> list[Value]:
    return [
        each for each in _operands(b, node) if each.rank and each.size > 0 and not may_be_a_shape(b, each)
    ]


def _axes_of_one_size(b: Builder, operands: list[Value]) -> Iterable[tuple[Value, int]]:
    """An axis of one operand, and in most others an axis that is as long."""
    first = b.choices.pick(operands)
    axis = b.choices.below(first.rank)
    yield first, axis
    for other in (each for each in operands if each is not first):
        axes = [at for at, size in enumerate(other.shape) if size == first.shape[axis]]
        if axes and b.choices.chance(0.9):
            yield other, axis if axis in axes else b.choices.pick(axes)


def _hidden(b: Builder, value: Value) -> Value:
    """The input without its declared shape, as tracing would refuse an invalid program that it can see."""
    b.edit(value.node, attrs={})
    return value


def _reshaped(b: Builder, node: Node, old: Value, shape: Shape) -> None:
    rewire(b, node, old, _hidden(b, b.input(old.dtype, shape, domain=old.span.meet(spans.MODEST))))


def empty(b: Builder, node: Node) -> None:
    for value, axis in list(_axes_of_one_size(b, _data(b, node))):
        _reshaped(b, node, value, resized(value.shape, axis, 0))


def other_shape(b: Builder, node: Node) -> None:
    value = b.choices.pick(_operands(b, node))
    shapes = [(*value.shape, 1), (1, *value.shape), value.shape[1:]]
    for axis, size in enumerate(value.shape):
        shapes += [resized(value.shape, axis, each) for each in (size + 1, 1, 0) if each >= 0]
    _reshaped(b, node, value, b.choices.pick([each for each in shapes if each != value.shape]))


def empty_at_run_time(b: Builder, node: Node) -> None:
    for value, axis in list(_axes_of_one_size(b, _data(b, node))):
        rewire(b, node, value, dynamic.repeated(b, value, axis, 0, bound=value.shape[axis]))


def other_size_at_run_time(b: Builder, node: Node) -> None:
    """A size that no check sees while the graph is compiled. The other operands may have the same bound."""
    (value, axis), *others = _axes_of_one_size(b, _data(b, node))
    if len(_operands(b, node)) < 2:
        raise Unfit("there is nothing to differ from")
    rows = b.choices.pick((_FAR_TOO_MANY_ROWS, _FAR_TOO_MANY_ROWS, value.shape[axis] - 1))
    bound = max(rows, value.shape[axis])
    rewire(b, node, value, dynamic.repeated(b, value, axis, rows, bound))
    for other, at in others if b.choices.chance(0.4) else ():
        rewire(b, node, other, dynamic.repeated(b, other, at, other.shape[at], bound))


def stray_index(b: Builder, node: Node) -> None:
    """One element of an index, an axis, a size or a count moves, mostly to a bound or beyond it."""
    operands = _operands(b, node)
    value = b.choices.pick([each for each in operands if each.dtype in INTEGERS and each.size > 0])
    held = b.nodes[value.node].attrs.get("value") or b.draft.feeds[0].get(value.ref)
    if not isinstance(held, Tensor):
        raise Unfit("its values are not known")
    numbers = held.array().reshape(-1).tolist()
    at, sizes = b.choices.below(len(numbers)), [size for each in operands for size in each.shape]
    length = b.choices.pick([*sizes, *(each.rank for each in operands)])
    options = (-1, 0, length, -length, length + 1, -length - 1, numbers[at] + 1, 100)
    numbers[at] = b.choices.pick([each for each in options if each != numbers[at]])
    rewire(b, node, value, b.fed(numbers, value.dtype, value.shape))


def other_attribute(b: Builder, node: Node) -> None:
    spec = b.target.ops[node.op]
    counts = {each.number_attr for each in (*spec.inputs, *spec.outputs)}
    options = {
        name: others
        for name, each in spec.attrs.items()
        # A kernel seldom checks that these agree with one another, and with its other operands.
        if name not in counts and not re.search("seed|min|max|data_format", name)
        for now in [node.attrs.get(name, each.default)]
        if (others := [value for value in _near(now, each) if value != now])
    }
    name = b.choices.pick(list(options))
    b.edit(node.name, attrs=node.attrs | {name: b.choices.pick(options[name])})


def _near(value: Attr, declared: Attribute) -> Sequence[Attr]:
    if declared.type in ("bool", "string"):
        return declared.allowed if declared.type == "string" else (False, True)
    if declared.type in ("int", "float") and isinstance(value, int | float):
        return [type(value)(each) for each in (value + 1, value - 1, -value, 4 * value, 0)]
    if declared.type == "list(int)" and isinstance(value, tuple):
        sizes = tuple(each for each in value if isinstance(each, int))
        return [resized(sizes, at, each + step) for at, each in enumerate(sizes) for step in (1, 3)]
    return ()


def wider(b: Builder, node: Node) -> None:
    """Each axis grows by one factor. From some size on XLA tiles its loops, or calls a library."""
    operands = _data(b, node)
    axes = max((sum(size > 1 for size in each.shape) for each in operands), default=0)
    if not axes:
        raise Unfit("no axis can grow")
    factor = min(int((_LARGE_ELEMENTS / max(each.size for each in operands)) ** (1 / axes)), _MOST_WIDENING)
    for value in operands:
        shape = tuple(size * factor if size > 1 else 1 for size in value.shape)
        rewire(b, node, value, b.input(value.dtype, shape, domain=value.span, style="integers"))


def large(b: Builder, node: Node) -> None:
    """The operands grow along their first or their last axis, and all by one factor."""
    end = b.choices.pick((0, -1))
    operands = [each for each in _operands(b, node) if each.rank and each.size > 0]
    data = _data(b, node)
    growing = [each for each in operands if each in data or each.dtype == operands[0].dtype]
    given, made = (sum(math.prod(each.shape or ()) for each in side) for side in (operands, node.outputs))
    if not growing or made > 2 * given:
        raise Unfit("its result would be too large")
    factor = _LARGE_ELEMENTS // max(each.size for each in growing)
    for value in growing:
        rewire(b, node, value, dynamic.repeated(b, value, end % value.rank, value.shape[end] * factor))
