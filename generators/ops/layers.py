"""The other layers of a neural network: biases, normalization, losses, resizing and quantization."""

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, MODEST, SMALL, Span
from grapfuzz.generators.ops.use import Form, Operand, Use, require

_VARIANCE = Span(0.25, 4)


def _channels(o: Use, x: Value) -> tuple[int]:
    return (x.shape[1 if o.attrs.get("data_format", "").startswith("NC") else -1],)


def bias_add(o: Use, x: Operand = None, bias: Operand = None) -> Value:
    x = o.first(x, range(2, 6))
    if bias is None and x.rank == 4 and not o.b.is_v1:
        o.attr("data_format", ("NHWC", "NHWC", "NHWC", "NCHW"))
    bias = o.other(bias, _channels(o, x))
    return o.emit([x, bias], x.shape, span=spans.around(x.span.reach + bias.span.reach))


def bias_add_grad(o: Use, x: Operand = None) -> Value:
    x = o.first(x, range(2, 6), filled=True)
    return o.emit([x], _channels(o, x), span=spans.around(x.span.reach * x.size))


def _statistics(o: Use, x: Value, given: tuple[Operand, ...], domains: tuple[Span, ...]) -> list[Value]:
    return [
        o.other(each, _channels(o, x), dtype="float32", domain=domain)
        for each, domain in zip(given, domains, strict=True)
    ]


def batch_norm(
    o: Use,
    x: Operand = None,
    scale: Operand = None,
    offset: Operand = None,
    mean: Operand = None,
    variance: Operand = None,
) -> Value:
    x = o.first(x, range(4, 6) if x and o.op.endswith("V3") else 4, filled=True, domain=MODEST)
    inputs = [x, *_statistics(o, x, (scale, offset, mean, variance), (SMALL, SMALL, SMALL, _VARIANCE))]
    o.attr("epsilon", (0.25, 0.001))
    if x.rank == 5:
        o.attrs.setdefault("data_format", "NDHWC")
    # In training, TensorFlow 1 wants no mean and variance.
    o.attr("is_training", (False,) if o.b.is_v1 else (False, False, True))
    require(not (o.b.is_v1 and o.attrs["is_training"]))
    # The other outputs are scratch space, or unspecified in inference, so they are not offered.
    outputs = [x.type, *[Type("float32", None)] * (len(o.spec.outputs) - 1)]
    is_bounded = all(each.span != ANY for each in inputs) and inputs[-1].span.low >= 0
    return o.emit_all(inputs, outputs, spans.around(8 * x.span.reach + 40) if is_bounded else ANY)


def batch_norm_grad(o: Use, gradient: Operand = None, x: Operand = None) -> Value:
    gradient = o.first(gradient, 4, filled=True, domain=SMALL)
    x = o.other(x, gradient.shape, domain=SMALL)
    extra = len(o.spec.inputs) - 5
    statistics = _statistics(o, x, (None,) * (3 + extra), (SMALL, SMALL, _VARIANCE, *[SMALL] * extra))
    o.attr("epsilon", (0.25, 0.001))
    o.attr("is_training")
    outputs = [x.type, *[Type("float32", _channels(o, x))] * 2, *[Type("float32", None)] * 2]
    return o.emit_all([gradient, x, *statistics], outputs, spans.around(1024) if o.b.draft.tame else ANY)


def local_response(o: Use, x: Operand = None) -> Value:
    x = o.first(x, 4, filled=True, domain=MODEST)
    o.attr("depth_radius", (1, 2))
    return o.emit([x], x.shape)


def cross_entropy(o: Use, logits: Operand = None) -> Value:
    logits = o.first(logits, 2, filled=True, domain=SMALL)
    rows, classes = logits.shape
    require(rows <= 64)
    if o.op.startswith("Sparse"):
        labels = o.index([o.choices.below(classes) for _ in range(rows)], "Tlabels")
    else:
        labels = o.other(None, logits.shape, domain=spans.UNIT)
    span = spans.around(classes * (2 * logits.span.reach + 8) * max(labels.span.reach, 1))
    return o.emit_all([logits, labels], [Type(logits.dtype, (rows,)), logits.type], span)


def resize(o: Use, x: Operand = None) -> Value:
    x = o.first(x, 4, filled=True)
    size = [o.choices.pick((each, 2 * each, 1)) for each in x.shape[1:3]]
    if not o.attr("align_corners"):
        o.attr("half_pixel_centers")
    dtype = x.dtype if o.op == "ResizeNearestNeighbor" else "float32"
    return o.emit([x, o.index(size)], (x.shape[0], *size, x.shape[3]), dtype, spans.around(2 * x.span.reach))


def blocks(o: Use) -> Value:
    """Between a batch or depth of four and a space of two by two."""
    batch, height, width, depth = (o.choices.between(1, 2) for _ in range(4))
    spread = (batch, 2 * height, 2 * width, depth)
    stacked = (batch, height, width, 4 * depth) if "Depth" in o.op else (4 * batch, height, width, depth)
    before, after = (spread, stacked) if o.op.startswith("Space") else (stacked, spread)
    inputs = [o.first(None, shape=before)]
    if o.op.endswith("ND"):
        inputs.append(o.index([2, 2], "Tblock_shape"))
    else:
        o.attrs["block_size"] = 2
    if "Batch" in o.op:
        inputs.append(o.index([[0, 0], [0, 0]]))
    return o.emit(inputs, after)


def fake_quantize(o: Use, x: Operand = None) -> Value:
    x = o.first(x, among=("float32",))
    require(x.span != ANY)
    o.attr("narrow_range")
    o.attr("num_bits", (8, 4))
    o.attr("signed_input", (True,))
    takes_range = len(o.spec.inputs) > 1
    limits = [o.b.const(each, "float32") for each in (-4, 4) if takes_range]
    o.attr("range_given", (True,))
    return o.emit([x, *limits], x.shape, span=spans.around(8))


_BLOCKS = "SpaceToDepth DepthToSpace SpaceToBatch BatchToSpace SpaceToBatchND BatchToSpaceND"

FORMS: dict[str, Form] = {
    **dict.fromkeys(("BiasAdd", "BiasAddV1"), bias_add),
    **{f"FusedBatchNorm{version}": batch_norm for version in ("", "V2", "V3")},
    **{f"FusedBatchNormGrad{version}": batch_norm_grad for version in ("", "V2", "V3")},
    **{f"{kind}SoftmaxCrossEntropyWithLogits": cross_entropy for kind in ("", "Sparse")},
    **{f"Resize{way}": resize for way in ("Bilinear", "NearestNeighbor", "Bicubic", "Area")},
    **dict.fromkeys(_BLOCKS.split(), blocks),
    **dict.fromkeys(
        (
            "FakeQuantWithMinMaxArgs",
            "FakeQuantWithMinMaxVars",
            "QuantizeAndDequantizeV2",
            "QuantizeAndDequantizeV4",
        ),
        fake_quantize,
    ),
    "BiasAddGrad": bias_add_grad,
    "LRN": local_response,
}
