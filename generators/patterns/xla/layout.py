"""The passes that move, fold, split and fuse the instructions that rearrange or combine elements."""

from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.pattern import xla_pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.xla.instructions import CLASSES, instruction
from grapfuzz.generators.patterns.xla.terms import terms

RESHAPE_MOVER = terms(
    "ReshapeMover",
    "reshape-mover",
    """
    Unary(Reshape(t)); Unary(Transpose(m)); Binary(Reshape(t), c); Binary(Transpose(m), s)
    Binary(Reshape(t), Unary(Reshape(t))); Select(p, Transpose(m), c)
    """,
)
TRANSPOSE_FOLDING = terms(
    "TransposeFolding",
    "transpose-folding",
    "Dot(Transpose(m)); Dot(Transpose(m), m); Dot(Transpose(m), Transpose(m)); Conv(Transpose(image))",
)
# A producer is fused into its readers, whose loops then compute its indices. Some fusions write in place.
FUSION = terms(
    "CpuInstructionFusion",
    "fusion",
    """
    Any(Any(t)); Any(Any(m)); Any(Any(Any(t))); Move(Move(Move(m))); Any(Unary(Move(t))); Add(Dot(m), y)
    Binary(Any(t), y); Binary(t, Reverse(t)); Binary(Unary(t), DynamicUpdateSlice(Unary(t)))
    Move(DynamicUpdateSlice(Unary(t))); Reduce(Binary(Move(t), y)); Concat(Unary(t), Reverse(Unary(t)))
    """,
    weight=16,
)
# Around the lengths at which reductions are split and loops are vectorized.
_LONG = (33, 31, 64, 65, 100, 129, 257)


def _long(b: Builder, op: str) -> tuple[Value, int]:
    """A value with one long axis, and that axis."""
    shape = [b.choices.between(1, 3) for _ in range(b.choices.below(3))]
    axis = b.choices.between(0, len(shape))
    shape.insert(axis, b.choices.pick(_LONG))
    domain = spans.SIGNED_UNIT if "rod" in op else spans.SMALL
    return parts.subject(b, op, shape=tuple(shape), domain=domain), axis


@xla_pattern("tree_reduction_rewriter", weight=3)
def long_reduction(b: Builder) -> Value:
    op = b.choices.pick(CLASSES["Reduce"])
    x, axis = _long(b, op)
    return b.op(op, x, [each for each in range(x.rank) if each == axis or b.choices.chance(0.3)])


@xla_pattern("reduce-window-rewriter", weight=2)
def long_scan(b: Builder) -> Value:
    op = b.choices.pick(CLASSES["Scan"])
    return b.op(op, *_long(b, op))


@xla_pattern("code_generation", weight=5)
def vector_loop(b: Builder) -> Value:
    x, _ = _long(b, "Identity")
    for _ in range(b.choices.between(1, 2)):
        x = instruction(b, "Any", x)
    return x


@xla_pattern("topk-rewriter", weight=2)
def few_largest(b: Builder) -> list[Value]:
    x = parts.subject(b, "TopKV2", shape=(*b.shape(range(3), filled=True), b.choices.pick((5, 9, 17))))
    return b.choices.subset(b.outputs(b.op("TopKV2", x, b.choices.between(1, 3))), 0.8) or [x]


@xla_pattern("batch-dot-simplification", weight=2)
def product_with_trivial_axes(b: Builder) -> Value:
    """Also what the rewriters to matrix-vector products and to libraries look for."""
    shape = tuple(b.choices.pick((1, 1, 2, 3, 17)) for _ in range(b.choices.between(2, 4)))
    return instruction(b, "Dot", parts.subject(b, "BatchMatMulV2", shape=shape[-4:], domain=spans.SMALL))
