"""The rewrites of shape_optimizer.cc."""

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features.constants import from_a_shape
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import mostly

rewrite = pattern("shape_optimizer")


@rewrite
def prod_of_shape_to_size(b: Builder) -> Value:
    if b.choices.chance(0.2):  # The matcher starts from the Shape, and takes any Prod that reads it.
        x = parts.subject(b, "Prod", rank=parts.NOT_SCALAR, domain=spans.SIGNED_UNIT)
        axis = b.choices.below(x.rank)
        named = from_a_shape(b, [axis], Type("int32", (1,)))
        return b.emit("Prod", [x, named], Type(x.dtype, x.shape[:axis] + x.shape[axis + 1 :]))
    sizes = b.op("Shape", parts.partly_known(b, b.varying(rank=parts.NOT_SCALAR)))
    axes: list[int] | int = b.choices.pick((0, -1))
    return b.op("Prod", sizes, mostly(b, axes, [0], []), keep_dims=mostly(b, False, True))


@rewrite
def ratio_of_sizes(b: Builder) -> Value:
    x, dtype = (
        parts.partly_known(b, b.varying(rank=range(2, 4), filled=True)),
        b.choices.pick(("int32", "int64")),
    )
    y = b.op("Sum", x, [b.choices.between(1, x.rank - 1)])
    y = parts.partly_known(b, y) if b.choices.chance(0.1) else y
    if b.choices.chance(0.5):  # Then the sizes need not divide, and the ratio is truncated.
        x, y = (b.op("Pack", [each] * b.choices.between(1, 3), axis=1) for each in (x, y))
    sizes = [b.op("Size", each, out_type=dtype) for each in mostly(b, (x, y), (y, x))]
    return b.op(mostly(b, "Div", "FloorDiv", "TruncateDiv"), *sizes)
