"""Fusions that start from a product of matrices or a convolution."""

import math

from grapfuzz.corpus.case import FLOATS
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.spans import SMALL, Span
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import commuted, mostly

fusion = pattern("remapper")
onednn_fusion = pattern("remapper", onednn=True)

CONTRACTIONS = ("MatMul", "Conv2D", "MatMul", "Conv2D", "DepthwiseConv2dNative", "Conv3D")
ACTIVATIONS = ("Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid")


def fusable_dtype(b: Builder, *ops: str) -> str:
    return mostly(b, "float32", *b.dtypes_for(*ops, among=FLOATS))


def contraction(b: Builder, *ops: str) -> Value:
    op = b.available(*(ops or CONTRACTIONS))
    dtype = fusable_dtype(b, op)
    if op.startswith("Conv") and dtype == "float32" and _has_onednn(b) and b.choices.chance(0.15):
        return parts.convolved_channels_first(b, parts.image(b, op, dtype))
    return b.op(op, b.varying(dtype, rank=2, domain=SMALL) if op == "MatMul" else parts.image(b, op, dtype))


def _has_onednn(b: Builder) -> bool:
    """Its kernels do not reach a dataset's function."""
    return b.draft.settings.onednn and not (b.is_compiled or b.pure)


def biased(b: Builder, x: Value) -> Value:
    """With oneDNN an addition that looks like a BiasAdd counts as one."""
    if b.choices.chance(0.3 if b.draft.settings.onednn else 0.05):
        return _plus_bias(b, x)
    is_first = str(b.nodes[x.node].attrs.get("data_format")).startswith("NC")
    return b.op("BiasAdd", x, data_format=mostly(b, "NCHW", "NHWC") if is_first else None)


def _plus_bias(b: Builder, x: Value) -> Value:
    shape = (1,) * b.choices.below(min(x.rank + 2, 5)) + x.shape[-1:]
    return parts.add(b, x, b.operand(x.dtype, mostly(b, shape, parts.partner_shape(b, x.shape))))


def activated(b: Builder, x: Value) -> Value:
    op = b.available(*ACTIVATIONS)
    return b.op(op, x, alpha=mostly(b, None, -0.5)) if op == "LeakyRelu" else b.op(op, x)


def _plus_tensor(b: Builder, x: Value) -> Value:
    shape = mostly(b, x.shape, parts.partner_shape(b, x.shape))
    other = mostly(b, b.input, b.varying)(x.dtype, shape)
    if other.shape == x.shape and b.choices.chance(0.3):
        return b.op("AddN", b.choices.shuffled([x, other]))
    return parts.add(b, x, other)


def _biased_for_adding(b: Builder) -> Value:
    x = contraction(b, *mostly(b, ("MatMul", "Conv2D", "Conv3D"), CONTRACTIONS))
    return mostly(b, lambda b, x: b.op("BiasAdd", x), biased)(b, x)


def batch_normed(b: Builder, x: Value, *, constant: bool = False) -> Value:
    op = b.available("FusedBatchNormV3", "FusedBatchNorm", "FusedBatchNormV2")
    layout = mostly(b, "NHWC", "NCHW") if "function" in b.target.runtimes else "NHWC"
    layout = layout if x.rank == 4 else {"NHWC": "NDHWC", "NCHW": "NCDHW"}[layout]
    channels, draw = (x.shape[layout.index("C")],), b.constant if constant else b.operand
    statistics = [draw("float32", channels, domain=each) for each in (SMALL, SMALL, SMALL, Span(0.25, 4))]
    is_training = mostly(b, False, True)
    normed = b.op(op, x, *statistics, is_training=is_training, data_format=layout)
    # Only in training are the mean and the variance results.
    b.keep(*map(b.identity, b.choices.subset(b.outputs(normed)[1:3] if is_training else ())))
    return normed


@fusion
def contraction_with_bias_add(b: Builder) -> Value:
    return biased(b, contraction(b))


@onednn_fusion
def contraction_with_bias_semantic_add(b: Builder) -> Value:
    return _plus_bias(b, contraction(b))


@pattern("remapper", "FindContractionWithBiasAndActivation")
def contraction_with_bias_add_and_activation(b: Builder) -> Value:
    return activated(b, biased(b, contraction(b)))


@onednn_fusion
def contraction_with_bias_add_and_add(b: Builder) -> Value:
    return _plus_tensor(b, _biased_for_adding(b))


@onednn_fusion
def contraction_with_bias_and_add_activation(b: Builder) -> Value:
    return b.op(
        mostly(b, b.choices.pick(ACTIVATIONS[:3]), *ACTIVATIONS), _plus_tensor(b, _biased_for_adding(b))
    )


@fusion
def contraction_with_squeeze_and_bias_add(b: Builder) -> Value:
    op = mostly(b, "Conv2D", "Conv3D")
    shape = parts.narrowed(b, (2, *(3 for _ in range(2 if op == "Conv2D" else 3)), 2))
    x = b.op(op, b.varying(fusable_dtype(b, op), shape, domain=SMALL))
    ones = [axis - b.choices.pick((0, x.rank)) for axis, size in enumerate(x.shape) if size == 1]
    return b.op("BiasAdd", b.op("Squeeze", x, squeeze_dims=mostly(b, [b.choices.pick(ones)], [], ones)))


@fusion
def conv2d_with_batch_norm(b: Builder) -> Value:
    x = batch_normed(b, contraction(b, "Conv2D"))
    return activated(b, x) if b.choices.chance(0.5) else x


@onednn_fusion
def conv2d_swish(b: Builder) -> Value:
    x = b.choices.pick((biased, batch_normed))(b, contraction(b, "Conv2D"))
    return commuted(b, "Mul", x, b.op("Sigmoid", x))


def mish(b: Builder, x: Value) -> Value:
    x, again = parts.twice(b, x)
    return commuted(b, "Mul", again, b.op("Tanh", b.op("Softplus", x)))


def leaky(b: Builder, x: Value) -> Value:
    shape = mostly(b, (), (1,), (1,) * min(x.rank + 1, 5), x.shape[-1:])
    if x.dtype != "float32" and b.choices.chance(0.5):
        slope = b.op("Cast", mostly(b, b.constant, b.varying)("float32", shape, domain=SMALL), x.dtype)
    else:
        slope = b.constant(x.dtype, shape, style=b.choices.pick(("uniform", "fractions")))
    x, again = parts.twice(b, x)
    return commuted(b, "Maximum", commuted(b, "Mul", x, slope), again)


@onednn_fusion
def fused_conv_with_fused_activation(b: Builder) -> Value:
    x = b.op("BiasAdd", contraction(b, "Conv2D", "Conv3D"))
    x = b.choices.pick((activated, _plus_tensor, biased))(b, x) if b.choices.chance(0.2) else x
    return b.choices.pick((mish, leaky))(b, x)


@onednn_fusion
def pad_with_conv3d(b: Builder) -> Value:
    x = parts.image(b, "Conv3D", fusable_dtype(b, "Conv3D"))
    paddings = [[int(b.choices.chance(0.5 if 0 < axis < 4 else 0.1)) for _ in "ab"] for axis in range(5)]
    convolved = b.op("Conv3D", b.op("Pad", x, paddings))
    return biased(b, convolved) if b.choices.chance(0.4) else convolved


def _number(b: Builder, value: float, like: Value) -> Value:
    """A constant that the matcher compares with a value of its own, to within a hundredth."""
    value += b.choices.weighted({0.0: 48, 2**-7: 1, 0.25: 1})
    return b.const(value, like.dtype, b.choices.weighted({(): 48, (1,): 1, (1, 1, 1): 1}))


def _times(b: Builder, x: Value, factor: float) -> Value:
    return commuted(b, "Mul", x, _number(b, factor, x), 0.08)


def _plus_one(b: Builder, x: Value) -> Value:
    return commuted(b, mostly(b, "AddV2", "AddV2", "Add"), x, _number(b, 1, x), 0.08)


def _gated(b: Builder, x: Value, gate: Value) -> Value:
    """Half the product of the two, grouped either way."""
    if b.choices.chance(0.5):
        return commuted(b, "Mul", _times(b, gate, 0.5), x, 0.08)
    return commuted(b, "Mul", _times(b, x, 0.5), gate)


@onednn_fusion
def matmul_bias_add_and_gelu_exact(b: Builder) -> Value:
    x = b.op("BiasAdd", contraction(b, "MatMul"))
    if b.choices.chance(0.3):
        return _gated(b, x, b.op("Erfc", _times(b, b.op("Neg", x), math.sqrt(0.5))))
    return _gated(b, x, _plus_one(b, b.op("Erf", _times(b, x, math.sqrt(0.5)))))


@onednn_fusion
def matmul_bias_add_and_gelu_approximate(b: Builder) -> Value:
    x = b.op("BiasAdd", contraction(b, "MatMul"))
    if b.choices.chance(0.1):
        cubic = _times(b, b.op("Pow", x, b.const(3, x.dtype)), 0.044715)
    else:
        cubic = b.op("Mul", b.op("Mul", _number(b, 0.044715, x), x), b.op("Square", x))
    scaled = _times(b, b.op("AddV2", x, cubic), math.sqrt(2 / math.pi))
    return _gated(b, x, _plus_one(b, b.op("Tanh", scaled)))


@onednn_fusion
def contraction_with_hard_swish(b: Builder) -> Value:
    x = b.op("BiasAdd", contraction(b, *mostly(b, ("Conv2D", "DepthwiseConv2dNative"), CONTRACTIONS)))
    gate = b.op("Relu6", parts.add(b, x, _number(b, 3, x)))
    # Earlier passes regroup the product. It ends up as the matcher wants it only if the gate is inside.
    inner, outer = b.choices.shuffled([x, _number(b, 1 / 6, x)])
    return commuted(b, "Mul", commuted(b, "Mul", gate, inner), outer)


@onednn_fusion
def matmul_bias_mul_add_elu(b: Builder) -> Value:
    x = b.varying(fusable_dtype(b, "MatMul"), rank=2, domain=SMALL)
    x = b.op("BiasAdd", b.op("MatMul", b.op("AddV2", x, b.varying(x.dtype, x.shape, domain=SMALL))))
    shapes = (x.shape[-1:], x.shape[-1:], parts.partner_shape(b, x.shape))
    scale, offset = (b.operand(x.dtype, b.choices.pick(shapes), domain=SMALL) for _ in "ab")
    return b.op("Elu", parts.add(b, commuted(b, "Mul", x, scale), offset))


@onednn_fusion
def fused_batch_matmul(b: Builder) -> Value:
    shape = tuple(b.choices.between(1, 3) for _ in range(mostly(b, 4, 3)))
    x = b.varying(fusable_dtype(b, "BatchMatMulV2"), shape, domain=SMALL)
    scale = b.operand(x.dtype, mostly(b, (), (1,), (1,) * 4, (1,) * 5), domain=SMALL)
    if b.choices.chance(0.4):
        product = b.op("BatchMatMulV2", commuted(b, "Mul", x, b.constant(x.dtype, scale.shape[:4])))
    else:
        product = commuted(b, "Mul", b.op("BatchMatMulV2", x), scale)
    first, _, *rest = b.choices.pick((product.shape, parts.narrowed(b, product.shape)))
    mask = mostly(b, (first, 1, *rest), (2 if product.shape[0] == 1 else first, 1, *rest), product.shape)
    return parts.add(b, product, b.operand(x.dtype, mask))
