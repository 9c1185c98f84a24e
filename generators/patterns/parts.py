"""The classes of ops that Grappler's matchers accept, and the pieces that many patterns share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from grapfuzz.corpus.case import DTYPES, Shape, Type
from grapfuzz.generators.building import spans, tensors
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import ANY, Span

T = TypeVar("T")

# After the predicates in op_types.cc.
ADDS = ("AddV2", "Add")
MULS = ("Mul", "Mul", "MulNoNan")
DIVS = ("RealDiv", "Div", "Xdivy", "DivNoNan", "FloorDiv", "TruncateDiv")
MATMULS = ("MatMul", "MatMul", "BatchMatMulV2", "BatchMatMul", "BatchMatMulV3", "SparseMatMul")
TRANSPOSES = ("Transpose", "ConjugateTranspose")
CONCATS = ("ConcatV2", "ConcatV2", "Concat")
REDUCTIONS = ("Sum", "Prod", "Max", "Min", "Mean", "Any", "All")
COMPARISONS = ("Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual")
COPIES = (
    "Identity",
    "Snapshot",
    "StopGradient",
    "PreventGradient",
    "CheckNumerics",
    "DeepCopy",
    "DebugGradientIdentity",
)
MOVES = ("Reshape", "ExpandDims", "Squeeze", "Transpose", "ReverseV2", "Reverse", "Roll")
MONOTONIC = (
    *("Relu", "Relu6", "Elu", "Selu", "Sigmoid", "Tanh", "Softsign", "Softplus", "Floor", "Ceil", "Rint"),
    *("Sign", "Exp", "Expm1", "Log", "Log1p", "Sqrt", "Erf", "Sinh", "Asin", "Asinh", "Atan", "Atanh"),
    *("Acosh", "Neg", "Neg", "Rsqrt", "Acos", "Erfc"),
)
UNARY = (
    *MONOTONIC,
    *("Abs", "Conj", "Cos", "Cosh", "Digamma", "Inv", "Invert", "Lgamma", "Reciprocal", "Round", "Sin"),
    *("Square", "Tan"),
)

NOT_SCALAR = range(1, 5)
_TRIES = 4


def dtype_of(b: Builder, *ops: str, among: Sequence[str] = DTYPES) -> str:
    """A dtype that the ops take. Rare ones come up often, as a replacement op may take fewer."""
    if any(op not in b.target.ops for op in ops):
        raise Unfit("the target lacks an op")
    # The third version takes what the second does, under other names.
    ops = tuple("BatchMatMulV2" if op == "BatchMatMulV3" else op for op in ops)
    if any("T" not in b.target.ops[op].attrs for op in ops):
        return "float32" if "SparseMatMul" in ops else "bool"
    if b.choices.chance(0.3):
        return b.choices.pick(b.dtypes_for(*ops, among=among))
    return b.dtype_for(*ops, among=among)


def subject(b: Builder, *ops: str, among: Sequence[str] = DTYPES, **wanted: Any) -> Value:
    """A value that is no constant, of a dtype that the ops take."""
    return b.varying(dtype_of(b, *ops, among=among), **wanted)


def mostly(b: Builder, usual: T, *others: T) -> T:
    """What the matcher looks for, or now and then a near miss."""
    return b.choices.pick(others) if b.choices.chance(0.2) else usual


def partner_shape(b: Builder, shape: Shape) -> Shape:
    """A shape that broadcasts with this one, in any of the ways that a matcher may confuse."""
    way = b.choices.below(8)
    if way < 2:
        return () if way else shape
    if way == 2:
        return (1,) * b.choices.between(1, min(len(shape) + 1, 5))
    if way == 3:
        return (1,) * b.choices.below(min(len(shape) + 1, 5)) + shape[-1:]
    if way == 4:
        return widened(b, shape)
    return tensors.draw_partner(b.choices, shape)


def widened(b: Builder, shape: Shape) -> Shape:
    return tuple(b.choices.between(1, 3) if size == 1 else size for size in shape)


def narrowed(b: Builder, shape: Shape) -> Shape:
    return tuple(b.choices.pick((size, 1)) for size in shape)


def part_of(b: Builder, shape: Shape) -> Shape:
    """A shape that broadcasts to this one."""
    return b.choices.pick((shape, shape, (), shape[-1:], narrowed(b, shape)))


def uniform(b: Builder, number: float, like: Value, shape: Shape | None = None) -> Value:
    """A constant that broadcasts with `like` and holds one number, or rarely other numbers too."""
    shape = partner_shape(b, like.shape) if shape is None else shape
    if like.size and len(shape) == 1 and shape[0] > 1 and b.choices.chance(0.15):
        return b.const(b.choices.shuffled([number] * (shape[0] - 1) + [1 if number != 1 else 0]), like.dtype)
    return b.const(number, like.dtype, shape)


def twice(b: Builder, x: Value) -> tuple[Value, Value]:
    """The value twice, or now and then two outputs of one node, which a matcher may take for the same."""
    if not b.choices.chance(0.12):
        return x, x
    first, second = b.choices.shuffled(b.outputs(b.op("Unpack", b.op("Pack", [x, None], axis=0), axis=0)))
    return first, second


def commuted(b: Builder, op: str, x: Value, y: Value, probability: float = 0.5) -> Value:
    return b.op(op, y, x) if b.choices.chance(probability) else b.op(op, x, y)


def add(b: Builder, x: Value, y: Value) -> Value:
    """With either op, in either order."""
    op = b.choices.pick([op for op in ("AddV2", *ADDS) if op in b.target.ops and x.dtype in b.dtypes_for(op)])
    return commuted(b, op, x, y)


def tame(b: Builder, value: Value) -> Value:
    if b.draft.tame and value.span == ANY:
        raise Unfit("the value may be NaN")
    return value


def first_fit(b: Builder, ops: Sequence[str], build: Callable[[str], Value]) -> Value:
    """What `build` makes of a drawn op that keeps the case tame."""
    for _ in range(_TRIES):
        if made := b.attempt(lambda: tame(b, build(b.choices.pick(ops)))):
            return made
    raise Unfit("none of the ops fits")


def applied(b: Builder, ops: Sequence[str], x: Value) -> Value:
    return first_fit(b, ops, lambda op: b.op(op, x))


def preserved(b: Builder, x: Value) -> Value:
    """An op of IsValuePreserving, through which several rewrites look."""
    way = b.choices.below(8)
    if way == 6:
        return b.op("AddN", [x])
    if way == 7 and 1 < x.rank < 5 and x.size:
        return (_space_to_batch if x.shape[0] % 2 or b.choices.chance(0.5) else _batch_to_space)(b, x)
    return applied(b, mostly(b, MOVES, COPIES), x)


def _space_to_batch(b: Builder, x: Value) -> Value:
    batch, length, *rest = x.shape
    padding = length % 2 + b.choices.pick((0, 2))
    result = Type(x.dtype, (2 * batch, (length + padding) // 2, *rest))
    inputs = [x, b.const([2]), b.const([[0, padding]])]
    return b.emit("SpaceToBatchND", inputs, result, span=spans.hull(x.span, spans.ZERO))


def _batch_to_space(b: Builder, x: Value) -> Value:
    (batch, length, *rest), crop = x.shape, b.choices.below(2)
    result = Type(x.dtype, (batch // 2, 2 * length - crop, *rest))
    return b.emit("BatchToSpaceND", [x, b.const([2]), b.const([[crop, 0]])], result, span=x.span)


def partly_known(b: Builder, x: Value) -> Value:
    """The same value, whose first dimension is not known ahead of time."""
    rows = b.emit("Range", [b.const(0), b.fed(x.shape[0]), b.const(1)], Type("int32", x.shape[:1]))
    return b.emit("GatherV2", [x, rows, b.const(0)], x.type, span=x.span)


def chain(b: Builder, x: Value, link: Callable[[Builder, Value], Value], most: int = 2) -> Value:
    """The value behind up to `most` links, and often behind none."""
    for _ in range(b.choices.pick((0, b.choices.between(1, most)))):
        x = b.attempt(partial(link, b, x)) or x
    return x


def copied(b: Builder, x: Value) -> Value:
    return applied(b, COPIES, x)


def step(b: Builder, x: Value) -> Value:
    """Some computation on the value, with a result of its type."""
    if x.dtype == "bool":
        return b.op("LogicalOr", x, b.operand("bool", x.shape))
    if b.choices.chance(0.3):
        return applied(b, ("Neg", "Abs", "Relu", "Sign", "Square"), x)
    other = b.choices.pick((x, b.operand(x.dtype, part_of(b, x.shape))))
    return first_fit(b, (*ADDS, "Sub", "Mul", "Maximum"), lambda op: commuted(b, op, x, other))


def reader(b: Builder, x: Value, peers: Sequence[Value] = ()) -> Value:
    """One of the ops that rewrites start from, with the value among its operands, and perhaps its peers."""

    def build(op: str) -> Value:
        if op not in ("ConcatV2", "AddN", "Pack", "IdentityN"):
            return b.op(op, x)
        options = (x, *peers, b.operand(x.dtype, x.shape))
        others = [b.choices.pick(options) for _ in range(b.choices.between(1, 2))]
        return b.op(op, b.choices.shuffled([x, *others]))

    lists = ("ConcatV2", "ConcatV2", "AddN", "Pack", "IdentityN")
    others = ("Sub", "Mul", "Neg", "Reshape", "Transpose", "Sum", "Shape", "ZerosLike", "Split", "Tile")
    return first_fit(b, (*lists, *ADDS, *others), build)


def some_constant(b: Builder, like: Value, domain: Span = ANY) -> Value:
    return b.constant(like.dtype, partner_shape(b, like.shape), domain=domain)


def image(b: Builder, op: str, dtype: str | None = None) -> Value:
    """The input of a convolution or pool."""
    sizes = [b.choices.between(1, 4) for _ in range(3 if "3D" in op else 2)]
    shape = (b.choices.between(1, 2), *sizes, b.choices.pick((2, 1, 3, 4)))
    dtype = dtype or b.dtype_for(op, among=("float32", "float64", "float16", "bfloat16"))
    return b.varying(dtype, shape, domain=spans.SMALL)


def constant_filter(b: Builder, x: Value) -> Value:
    window = [b.choices.between(1, min(size, 2)) for size in x.shape[1:-1]]
    return b.constant(x.dtype, (*window, x.shape[-1], b.choices.between(1, 3)), style="integers")


def convolved_channels_first(b: Builder, x: Value) -> Value:
    """Only oneDNN has a kernel for it."""
    is_volume = x.rank == 5
    window = (1,) * (x.rank - 3) + (2,)
    kernel = b.operand(x.dtype, (*window, x.shape[1], b.choices.between(1, 3)), domain=spans.SMALL)
    return b.emit(
        "Conv3D" if is_volume else "Conv2D",
        [x, kernel],
        Type(x.dtype, (x.shape[0], kernel.shape[-1], *x.shape[2:])),
        span=spans.around(8 * x.span.reach * kernel.span.reach),
        data_format="NCDHW" if is_volume else "NCHW",
        padding="SAME",
        strides=(1,) * x.rank,
    )
