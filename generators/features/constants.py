"""Constants, and values that are nearly constant: what a rewrite may read too much into."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from grapfuzz.corpus.case import Shape, Tensor, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value

_MOST_MEASURED = 4096


def nearly_constant(b: Builder, number: float, dtype: str, decoy: float | None = None) -> Value:
    """A scalar that always holds the number. Mostly it is a Const.

    A `decoy` is the number that would mislead a rewrite most. It may stand nearby, and is never the value.
    """
    value = b.const(number, dtype)

    def other() -> Value:
        return b.constant(dtype, (), style="integers") if decoy is None else b.const(decoy, dtype)

    def disguised() -> Value:
        way = b.choices.pick(("fed", "beside another", "copied", "waiting", "default", "overruled"))
        if way == "fed":
            return b.fed(number, dtype)
        if way == "beside another":
            pair = [other(), value]
            if b.choices.chance(0.5):
                return b.emit_all("IdentityN", pair, [value.type] * 2, span=value.span)[1][1]
            return b.emit_all("Unpack", [b.op("Pack", pair, axis=0)], [value.type] * 2, span=value.span)[1][1]
        if way == "default":
            return b.emit("PlaceholderWithDefault", [value], value.type, span=value.span, shape=())
        if way == "waiting":
            b.control(b.identity(b.varying()), value)
            return value
        if way == "overruled" and decoy is not None:
            return _overruled(b, other(), value)
        return b.identity(value)

    return (b.attempt(disguised) if b.choices.chance(weights.NEARLY_CONSTANT) else None) or value


def _overruled(b: Builder, written: Value, meant: Value) -> Value:
    """A Const for which a Session is fed the value of another."""
    tensor = b.nodes[meant.node].attrs["value"]
    if b.parent or b.closed or b.draft.settings.runtime != "session" or not isinstance(tensor, Tensor):
        raise Unfit("only a Session can feed a node, and only one of the top level")
    for feeds in b.draft.feeds:
        feeds[written.node] = tensor
    b.values[written.ref] = replace(written, span=meant.span)
    return b.values[written.ref]


def folded(b: Builder, dtype: str, shape: Shape, *, truth: bool = False) -> Value:
    """Zeros or ones from a fed tensor that is compared with itself.

    XLA's simplifier sees through that for integers. For booleans only LLVM does, with its own arithmetic.
    """
    x = b.input(b.choices.pick(("bool", "int32")), shape)
    compared = b.emit("Equal" if truth else "NotEqual", [x, x], Type("bool", shape))
    return b.emit("Cast", [compared], Type(dtype, shape), span=spans.Span(truth, truth))


def behind_folding(b: Builder, value: Value) -> Value:
    """The same value. If it is a constant, a compiler learns that only by folding."""
    zero = folded(b, value.dtype, b.choices.pick((value.shape, ())))
    op = "LogicalOr" if value.dtype == "bool" else "Sub"  # To add a zero would change the sign of one.
    return b.emit(op, [value, zero], value.type, span=value.span)


def from_a_shape(b: Builder, sizes: Sequence[int], like: Type) -> Value:
    """The integers as the shape of another tensor, or one of them as its size, known only at run time."""
    if len(sizes) > 5 or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > _MOST_MEASURED:
        raise Unfit("no tensor has this shape")
    dimensions = b.fed(sizes, "int32", (len(sizes),))
    measured = b.emit("Fill", [dimensions, b.const(0, "float32")], Type("float32", tuple(sizes)))
    return b.emit("Shape" if like.shape else "Size", [measured], like, span=spans.of(sizes))
