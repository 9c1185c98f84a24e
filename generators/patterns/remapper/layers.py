"""Fusions of activations and normalizations that a model spells out op by op."""

import math
from collections.abc import Sequence

from grapfuzz.corpus.case import INTEGERS, Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.spans import SMALL, Span
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import commuted, mostly
from grapfuzz.generators.patterns.remapper import contractions
from grapfuzz.generators.patterns.remapper.contractions import fusable_dtype, fusion, onednn_fusion


def _features(b: Builder, shape: Shape | None = None) -> Value:
    return b.varying(fusable_dtype(b, "Rsqrt"), shape, domain=SMALL)


@onednn_fusion
def mul_and_maximum(b: Builder) -> Value:
    return contractions.leaky(b, _features(b))


@onednn_fusion
def sigmoid_and_mul(b: Builder) -> Value:
    x, again = parts.twice(b, _features(b))
    return commuted(b, "Mul", b.op("Sigmoid", x), again)


@onednn_fusion
def softplus_and_tanh_and_mul(b: Builder) -> Value:
    return contractions.mish(b, _features(b))


@fusion
def fused_batch_norm(b: Builder) -> Value:
    return contractions.batch_normed(
        b, parts.image(b, mostly(b, "Conv2D", "Conv3D"), "float32"), constant=True
    )


@onednn_fusion
def fused_batch_norm_ex(b: Builder) -> Value:
    x = contractions.batch_normed(b, parts.image(b, "Conv2D", mostly(b, "float32", "bfloat16")))
    return b.op("Relu", parts.add(b, x, b.varying(x.dtype, x.shape)) if b.choices.chance(0.2) else x)


def _sizes(b: Builder, rank: int) -> Shape:
    """Often all alike, so that a parameter fits along the wrong axis too."""
    if b.choices.chance(0.4):
        return (b.choices.between(2, 3),) * rank
    return tuple(b.choices.between(1, 4) for _ in range(rank))


def _normalized(b: Builder, x: Value, axes: Sequence[int], parameters: Shape) -> Value:
    """IsCommonNormPattern, in either of its two spellings."""

    def parameter() -> Value:
        shape = mostly(b, parameters, parameters, parts.partner_shape(b, x.shape))
        return b.constant(x.dtype, shape, style="fractions")

    def op(name: str, left: Value, right: Value) -> Value:
        return commuted(b, name, left, right, 0.06)

    mean = b.op("Mean", x, axes, keep_dims=True)
    squares = op("SquaredDifference", x, mean)
    spread = b.op("Mean", squares, mostly(b, axes, axes, [0], [-1]), keep_dims=not b.choices.chance(0.08))
    # The matcher reads one number from it, whatever its shape.
    shape = mostly(b, (), (), (1,), x.shape[-1:])
    numbers = [b.choices.pick((0.001, 0.25, 1)) for _ in range(math.prod(shape))]
    padded = op("AddV2", spread, b.const(numbers, x.dtype, shape))
    inverse = b.emit("Rsqrt", [padded], padded.type, span=Span(0, 32))
    if b.choices.chance(0.4):
        return op("AddV2", op("Mul", op("Mul", b.op("Sub", x, mean), inverse), parameter()), parameter())
    scale = op("Mul", inverse, parameter())
    return op("AddV2", op("Mul", x, scale), b.op("Sub", parameter(), op("Mul", mean, scale)))


@onednn_fusion
def mkl_layer_norm_of_moments(b: Builder) -> Value:
    x = _features(b, _sizes(b, b.choices.between(2, 3)))
    return _normalized(b, x, mostly(b, [x.rank - 1], [-1], [0], range(1, x.rank)), x.shape[-1:])


@onednn_fusion
def mkl_layer_norm_of_batch_norm(b: Builder) -> Value:
    """As Keras spells it: the axes to normalize become one, and the others the channels of a batch norm."""
    x = b.varying("float32", _sizes(b, b.choices.between(2, 3)), domain=SMALL)
    cut = b.choices.between(1, x.rank - 1)
    rows, columns = math.prod(x.shape[:cut]), math.prod(x.shape[cut:])
    folded, layout = b.op("Reshape", x, (1, rows, columns, 1)), "NCHW"
    if b.choices.chance(0.1):
        folded, layout, rows = b.op("Reshape", x, (1, 1, rows, columns)), "NHWC", columns
    count, empty = b.fed([rows]), b.const(0, "float32", (0,))
    fills = [
        b.emit("Fill", [count, b.const(mostly(b, each, each, 2), "float32")], Type("float32", (rows,)))
        for each in (1, 0)
    ]
    _, (normalized, *_) = b.emit_all(
        "FusedBatchNormV3",
        [folded, *fills, empty, empty],
        [folded.type, *[Type("float32", None)] * 5],
        span=spans.MODEST,
        is_training=True,
        data_format=layout,
        epsilon=b.choices.pick((0.001, 0.25)),
    )
    shapes = (x.shape[cut:], x.shape[cut:], x.shape[-1:], parts.part_of(b, x.shape))
    gamma, beta = (b.varying("float32", b.choices.pick(shapes), domain=SMALL) for _ in "ab")
    return commuted(b, "AddV2", commuted(b, "Mul", b.op("Reshape", normalized, x.shape), gamma), beta)


@onednn_fusion
def instance_norm(b: Builder) -> Value:
    x = _features(b, _sizes(b, b.choices.pick((4, 4, 5))))
    first = b.choices.between(1, 2)
    axes = range(first, first + x.rank - 2)
    channels = tuple(1 if axis == 0 or axis in axes else size for axis, size in enumerate(x.shape))
    reduced = mostly(b, axes, range(1, x.rank), range(first - 1, x.rank - 2), axes[1:])
    result = _normalized(b, x, reduced, b.choices.pick((channels, x.shape[-1:], channels[1:])))
    return b.op(b.choices.pick(("Relu", "LeakyRelu")), result) if b.choices.chance(0.5) else result


@fusion
def tensor_to_hash_bucket(b: Builder) -> Value:
    x, buckets = parts.subject(b, "AsString", among=INTEGERS), b.choices.pick((7, 1, 1000))
    width, fill = mostly(b, (-1, ""), (4, ""), (4, "0"))
    text = b.emit("AsString", [x], Type("string", x.shape), width=width, fill=fill)
    result = Type("int64", x.shape)
    return b.emit("StringToHashBucketFast", [text], result, span=Span(0, buckets), num_buckets=buckets)
