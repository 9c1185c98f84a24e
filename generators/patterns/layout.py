"""The layout optimizer, which on a CPU moves channels from first to last if it is asked to."""

from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts

# Without oneDNN the baseline has no convolution for channels that come first.
transposer = pattern("layout", rewriter={"cpu_layout_conversion": "NCHW_TO_NHWC"}, onednn=True)

_AGNOSTIC = (
    *("AddV2", "Mul", "Sub", "Maximum", "Relu", "Tanh", "Identity", "Pad", "PadV2", "MirrorPad", "Tile"),
    *("Sum", "Max", "Mean", "ReverseV2", "Slice", "StridedSlice", "Split", "SplitV", "Squeeze", "Shape"),
)


def _channels_first(b: Builder) -> Value:
    op = b.choices.pick(("Conv2D", "Conv2D", "AvgPool", "BiasAdd", "FusedBatchNormV3"))
    x = parts.image(b, "Conv2D", "float32")
    if op in ("BiasAdd", "FusedBatchNormV3"):
        return b.op(op, x, data_format="NCHW")
    if op == "Conv2D":
        return parts.convolved_channels_first(b, x)
    window, ones = (1, 1, b.choices.between(1, 2), 1), (1, 1, 1, 1)
    return b.emit(
        op, [x], x.type, span=x.span, ksize=window, data_format="NCHW", padding="SAME", strides=ones
    )


def _with_vector(b: Builder, x: Value) -> Value:
    """A vector has to become a tensor of four axes before it can be transposed."""
    return parts.commuted(b, b.available("AddV2", "Mul", "Sub"), x, b.operand(x.dtype, x.shape[-1:]))


def _squeezed(b: Builder, x: Value) -> Value:
    axes = b.choices.pick(([2, 3], [0, 2, 3], [1, 2]))
    return b.op("Squeeze", b.op("Max", x, axes, keep_dims=True), squeeze_dims=parts.mostly(b, axes, []))


def _sliced(b: Builder, x: Value) -> Value:
    slices = (slice(None), slice(None, 1), slice(-1, None), slice(None, None, -1))
    subscript: list[slice | int | None] = [b.choices.pick(slices) for _ in x.shape]
    if b.choices.chance(0.25):  # The rank stays, but the masks name axes that a transpose would move.
        subscript[b.choices.below(x.rank)] = 0
        subscript.insert(b.choices.below(x.rank), None)
    return b.op("StridedSlice", x, subscript)


def _measured(b: Builder, x: Value) -> Value:
    return b.choices.pick(b.outputs(b.op("ShapeN", b.choices.shuffled([x, b.operand(x.dtype)]))))


@transposer
def transpose_ops_that_name_axes(b: Builder) -> Value:
    return b.choices.pick((_with_vector, _squeezed, _sliced, _measured))(b, _channels_first(b))


@transposer
def transpose_layout_sensitive_op(b: Builder) -> Value:
    return _channels_first(b)


@transposer
def transpose_layout_agnostic_ops(b: Builder) -> Value:
    def link(b: Builder, x: Value) -> Value:
        return parts.reader(b, x) if b.choices.chance(0.3) else parts.applied(b, _AGNOSTIC, x)

    return parts.chain(b, link(b, _channels_first(b)), link)
