"""Constants, and values that are nearly constant: what a rewrite may read too much into."""

import math
from collections.abc import Sequence

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value

_MOST_MEASURED = 4096


def nearly_constant(b: Builder, number: float, dtype: str) -> Value:
    """A scalar that always holds the number. Mostly it is a Const."""
    value = b.const(number, dtype)

    def disguised() -> Value:
        way = b.choices.pick(("fed", "beside another", "copied", "waiting", "default"))
        if way == "fed":
            return b.fed(number, dtype)
        if way == "beside another":
            pair = [b.constant(dtype, (), style="integers"), value]
            if b.choices.chance(0.5):
                return b.emit_all("IdentityN", pair, [value.type] * 2, span=value.span)[1][1]
            return b.emit_all("Unpack", [b.op("Pack", pair, axis=0)], [value.type] * 2, span=value.span)[1][1]
        if way == "default":
            return b.emit("PlaceholderWithDefault", [value], value.type, span=value.span, shape=())
        if way == "waiting":
            b.control(b.identity(b.varying()), value)
            return value
        return b.identity(value)

    return (b.attempt(disguised) if b.choices.chance(weights.NEARLY_CONSTANT) else None) or value


def from_a_shape(b: Builder, sizes: Sequence[int], like: Type) -> Value:
    """The integers as the shape of another tensor, or one of them as its size, known only at run time."""
    if len(sizes) > 5 or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > _MOST_MEASURED:
        raise Unfit("no tensor has this shape")
    dimensions = b.fed(sizes, "int32", (len(sizes),))
    measured = b.emit("Fill", [dimensions, b.const(0, "float32")], Type("float32", tuple(sizes)))
    return b.emit("Shape" if like.shape else "Size", [measured], like, span=spans.of(sizes))
