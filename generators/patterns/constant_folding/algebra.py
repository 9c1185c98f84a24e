"""Constant folding's identities of algebra, and its regrouping of constants."""

from grapfuzz.corpus.case import DTYPES, INEXACT, INTEGERS, Shape, Type
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.spans import ANY, MODEST, POSITIVE, SMALL
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import ADDS, DIVS, MULS, NOT_SCALAR, commuted, mostly, subject

fold = pattern("constant_folding")


def _trivial(b: Builder, number: int, like: Value, shape: Shape | None = None) -> Value:
    """Zeros or ones, in any of the forms that IsZeros and IsOnes know."""
    shape, way = parts.partner_shape(b, like.shape) if shape is None else shape, b.choices.below(6)
    if way == 4:
        model = like if shape == like.shape else b.varying(like.dtype, shape)
        return b.op("OnesLike" if number else "ZerosLike", model)
    if way == 5:
        is_measured = b.choices.chance(0.5)
        sizes = b.op("Shape", b.varying(shape=shape)) if is_measured else b.fed(shape, "int32", (len(shape),))
        value = b.const(number, like.dtype)
        return b.emit("Fill", [sizes, value], Type(like.dtype, shape), span=value.span)
    is_signed_zero = not number and like.dtype in INEXACT and not b.draft.tame and b.choices.chance(0.3)
    return parts.uniform(b, -0.0 if is_signed_zero else number, like, shape)


@pattern("constant_folding", "SimplifyArithmeticOperations")
def simplify_neutral_operand(b: Builder) -> Value:
    op = b.available(*ADDS, "Sub", "LogicalOr", "LogicalAnd", *MULS, *DIVS)
    if op in DIVS and b.choices.chance(0.3):  # Up to TensorFlow 2.21, 1 / x becomes a Reciprocal.
        x = subject(b, op, domain=POSITIVE)
        return b.op(op, _trivial(b, 1, x), x)
    x = subject(b, op)
    neutral = _trivial(b, int(op not in (*ADDS, "Sub", "LogicalOr")), x)
    return commuted(b, op, x, neutral, 0 if op in ("Sub", *DIVS) else 0.5)


@pattern("constant_folding", "SimplifyArithmeticOperations")
def simplify_zero_bias(b: Builder) -> Value:
    x = subject(b, "BiasAdd", shape=(b.choices.between(1, 3),) * b.choices.between(2, 4))
    layout = mostly(b, "NHWC", "NCHW") if x.rank > 2 and not b.is_v1 else "NHWC"
    if b.choices.chance(0.5):
        return b.op(
            "BiasAdd", _trivial(b, 0, x, x.shape), b.varying(x.dtype, x.shape[:1]), data_format=layout
        )
    return b.op("BiasAdd", x, _trivial(b, 0, x, x.shape[:1]), data_format=layout)


@pattern("constant_folding", "SimplifyArithmeticOperations")
def replace_subtraction_from_zero_by_negation(b: Builder) -> Value:
    x = subject(b, "Sub")
    return b.op("Sub", _trivial(b, 0, x), x)


@pattern("constant_folding", "SimplifyArithmeticOperations")
def simplify_absorbing_operand(b: Builder) -> Value:
    op = b.available(*MULS, "LogicalAnd", "LogicalOr")
    x = subject(b, op)
    x = parts.partly_known(b, x) if x.rank and b.choices.chance(0.25) else x
    return commuted(b, op, x, _trivial(b, int(op == "LogicalOr"), x))


@pattern("constant_folding", "SimplifyArithmeticOperations")
def simplify_matmul_by_zeros(b: Builder) -> Value:
    op = mostly(b, "MatMul", b.available(*parts.MATMULS))
    among = b.choices.pick((INTEGERS, DTYPES))  # TensorFlow 2.22 folds only integers, and older ones all.
    dtype = parts.dtype_of(b, op, among=among)
    x = b.varying(dtype, rank=range(2, 5) if op.startswith("Batch") else 2, domain=MODEST)
    shape = (*x.shape[:-2], x.shape[-1], x.shape[-2])
    return commuted(b, op, x, _trivial(b, mostly(b, 0, 1), x, shape))


@pattern("constant_folding", "SimplifyArithmeticOperations", rewriter={"constant_folding": "AGGRESSIVE"})
def simplify_zeros_divided_by_tensor(b: Builder) -> Value:
    op = b.available(*DIVS)
    x = subject(b, op, domain=POSITIVE)
    return b.op(op, _trivial(b, 0, x), x)


@fold
def reduce_div_to_reciprocal_mul(b: Builder) -> Value:
    op = b.available("RealDiv", "Div", "Xdivy")
    x = subject(b, op, among=mostly(b, INEXACT, ("int32", "int64", "uint8")))
    return b.op(op, x, parts.some_constant(b, x, POSITIVE if b.draft.tame else ANY))


@fold
def constant_push_down(b: Builder) -> Value:
    is_product = b.choices.chance(0.4)
    family = ("Mul", "Mul", "Div", "RealDiv") if is_product else (*ADDS, "Sub")
    inner, outer = b.available(*family), b.available(*family)
    domain = POSITIVE if b.draft.tame and {inner, outer} & set(DIVS) else ANY
    x = subject(b, inner, outer, domain=domain)
    leaf = b.varying(x.dtype, x.shape, domain=domain) if b.choices.chance(0.25) else None
    child = commuted(b, inner, x, leaf or parts.some_constant(b, x, domain))
    return commuted(b, outer, child, parts.some_constant(b, child, domain))


@fold
def constant_push_down_bias_add(b: Builder) -> Value:
    way = b.choices.below(3)
    x = b.op("MatMul", subject(b, "MatMul", "BiasAdd", rank=2)) if way == 2 else None
    x = x or (b.op("Conv2D", parts.image(b, "Conv2D")) if way else subject(b, "BiasAdd", rank=range(2, 5)))

    def biased(x: Value, op: str, *, is_constant: bool) -> Value:
        """The matcher takes any vector for a bias."""
        shape = (
            x.shape[-1:]
            if op == "BiasAdd"
            else mostly(b, b.choices.pick((x.shape[-1:], (1,))), parts.partner_shape(b, x.shape))
        )
        term = b.constant(x.dtype, shape) if is_constant else b.varying(x.dtype, shape)
        return b.op(op, x, term) if op == "BiasAdd" else parts.add(b, x, term)

    inner, outer = b.choices.pick((("BiasAdd", "Add"), ("Add", "BiasAdd"), ("BiasAdd", "BiasAdd")))
    if b.choices.chance(0.15):
        child = b.op("BiasAdd", b.constant(x.dtype, x.shape), b.varying(x.dtype, x.shape[-1:]))
    else:
        child = biased(x, inner, is_constant=b.choices.chance(0.6))
    return biased(child, outer, is_constant=True)


@fold
def mul_conv_push_down(b: Builder) -> Value:
    op = b.choices.pick(("Conv2D", "Conv2D", "Conv3D"))
    x = parts.image(b, op)
    kernel = parts.constant_filter(b, x)
    if b.choices.chance(0.3):
        x, kernel = b.constant(x.dtype, x.shape, style="integers"), b.varying(x.dtype, kernel.shape)
    convolved = b.op(op, x, kernel)
    return commuted(b, b.available(*MULS), convolved, parts.some_constant(b, convolved, SMALL))


def _mixed(b: Builder, x: Value, count: int) -> list[Value]:
    """The value among others of its type, most of them constants."""
    others = [
        b.constant(x.dtype, x.shape) if b.choices.chance(0.7) else b.varying(x.dtype, x.shape)
        for _ in range(count - 1)
    ]
    return b.choices.shuffled([x, *others, *b.choices.subset(others[:1], 0.2)])


@fold
def partial_assoc_op_const_folding(b: Builder) -> Value:
    return b.op("AddN", _mixed(b, subject(b, "AddN"), b.choices.between(3, 5)))


@fold
def partial_concat_const_folding(b: Builder) -> Value:
    x = b.varying(rank=NOT_SCALAR)
    return b.op(b.choices.pick(parts.CONCATS), _mixed(b, x, b.choices.between(3, 6)))


@fold
def partial_const_prop_through_identity_n(b: Builder) -> list[Value]:
    outputs = b.outputs(b.op("IdentityN", _mixed(b, b.varying(), b.choices.between(2, 3))))
    return [parts.step(b, each) for each in outputs]


@fold
def merge_concat(b: Builder) -> Value:
    x = b.varying(rank=NOT_SCALAR)
    axis = b.choices.between(-x.rank, x.rank - 1)
    for _ in range(b.choices.between(2, 3)):
        shape = list(x.shape)
        shape[axis] = b.choices.pick((1, 2, 1, 2, 0))
        others = [b.operand(x.dtype, tuple(shape)) for _ in range(b.choices.between(1, 2))]
        values = b.choices.shuffled([x, *others, *b.choices.subset([x], 0.15)])
        x, axis = b.op("ConcatV2", values, axis), mostly(b, axis, axis % x.rank, 0)
    return x
