"""The rewrites of shape_optimizer.cc."""

from grapfuzz.corpus.case import Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features.constants import from_a_shape
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import mostly

rewrite = pattern("shape_optimizer")


def _partly_known(b: Builder, shape: Shape) -> Value:
    """A value whose first dimension is not known ahead of time."""
    x = b.varying(shape=(shape[0] + 1, *shape[1:]))
    result = Type(x.dtype, shape)
    rows = b.emit("Range", [b.const(0), b.fed(shape[0]), b.const(1)], Type("int32", shape[:1]))
    return b.emit("GatherV2", [x, rows, b.const(0)], result, span=x.span)


@rewrite
def prod_of_shape_to_size(b: Builder) -> Value:
    if b.choices.chance(0.2):  # The matcher starts from the Shape, and takes any Prod that reads it.
        x = parts.subject(b, "Prod", rank=parts.NOT_SCALAR, domain=spans.SIGNED_UNIT)
        axis = b.choices.below(x.rank)
        named = from_a_shape(b, [axis], Type("int32", (1,)))
        return b.emit("Prod", [x, named], Type(x.dtype, x.shape[:axis] + x.shape[axis + 1 :]))
    sizes = b.op("Shape", _partly_known(b, b.shape(parts.NOT_SCALAR)))
    axes: list[int] | int = b.choices.pick((0, -1))
    return b.op("Prod", sizes, mostly(b, axes, [0], []), keep_dims=mostly(b, False, True))


@rewrite
def ratio_of_sizes(b: Builder) -> Value:
    x, dtype = _partly_known(b, b.shape(range(2, 4), filled=True)), b.choices.pick(("int32", "int64"))
    y = b.op("Sum", x, [b.choices.between(1, x.rank - 1)])
    x = b.op("Pack", [x, b.op("Neg", x)], axis=1) if b.choices.chance(0.3) else x
    sizes = [b.op("Size", each, out_type=dtype) for each in mostly(b, (x, y), (y, x))]
    return b.op(mostly(b, "Div", "FloorDiv", "TruncateDiv"), *sizes)
