"""The other layers of a neural network: biases, normalization, losses and quantization."""

from grapfuzz.corpus.case import FLOATS, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, MODEST, SMALL, Span
from grapfuzz.generators.ops.surveyed import quantized, readable
from grapfuzz.generators.ops.use import Form, Operand, Use, require

_VARIANCE = Span(0.25, 4)


def _channels(o: Use, x: Value) -> tuple[int]:
    return (x.shape[1 if o.attrs.get("data_format", "").startswith("NC") else -1],)


def bias_add(o: Use, x: Operand = None, bias: Operand = None) -> Value:
    x = o.first(x, range(2, 6))
    if bias is None and x.rank > 2 and not o.b.is_v1:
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
    if scale is None and not o.b.is_v1:
        o.attr("data_format", ("NHWC", "NHWC", "NCHW") if x.rank == 4 else ("NDHWC", "NCDHW"))
    inputs = [x, *_statistics(o, x, (scale, offset, mean, variance), (SMALL, SMALL, SMALL, _VARIANCE))]
    o.attr("epsilon", (0.25, 0.001))
    if x.rank == 5:
        o.attrs.setdefault("data_format", "NDHWC")
    # In training, TensorFlow 1 wants no mean and variance.
    o.attr("is_training", (False,) if o.b.is_v1 else (False, False, True))
    require(not (o.b.is_v1 and o.attrs["is_training"]))
    o.attr("exponential_avg_factor", (1.0, 1.0, 0.25))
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
    o.attr("depth_radius", (1, 2, 0, 5))
    o.attr("bias", (1.0, 2.0))
    o.attr("alpha", (1.0, 0.25))
    o.attr("beta", (0.5, 1.0, 0.75))
    if o.op == "LRN":
        return o.emit([x], x.shape)
    inputs = [o.other(None, x.shape, domain=SMALL), x, o.b.emit("LRN", [x], x.type, **o.attrs)]
    return o.emit(inputs, x.shape, span=spans.around(256) if o.b.draft.tame else ANY)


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


def fake_quantize(o: Use, x: Operand = None) -> Value:
    x = o.first(x, among=FLOATS if "T" in o.spec.attrs and o.b.is_compiled else ("float32",))
    require(x.span != ANY)
    o.attr("narrow_range")
    o.attr("num_bits", (8, 4, 2))
    o.attr("signed_input", (True, True, False))
    o.attr("range_given", (True, True, not x.size))
    o.attr("round_mode")
    low, high = o.choices.pick(((-4, 4), (-1, 3), (0, 2), (-3, 0.5)))
    o.attr("min", (float(low),))
    o.attr("max", (float(high),))
    shape = x.shape[-1:] if "PerChannel" in o.op else ()
    require(shape or "PerChannel" not in o.op)
    inputs = [x, *(o.b.const(each, x.dtype, shape) for each in (low, high) if "Args" not in o.op)]
    if o.op.endswith("V3"):
        require(x.rank)
        inputs.append(o.index(o.attrs.pop("num_bits", 8)))
    if not o.op.endswith("Gradient"):
        return o.emit(inputs, x.shape, span=spans.around(8))
    gradient = o.other(None, x.shape, domain=SMALL)
    span = spans.around(gradient.span.reach * max(x.size, 1))
    return o.emit_all([gradient, *inputs], [each.type for each in inputs], span)


def quantized_instance_norm(o: Use) -> Value:
    """Its kernel aborts on any other rank, which leaves a survey no complaint to go by."""
    x = quantized(o.b, o.b.operand("uint8", rank=4, filled=True), "quint8")
    bounds = [o.b.const(each, "float32") for each in (o.choices.pick((0, -1)), 6)]
    outputs = [x.type, *(each.type for each in bounds)]
    return readable(o.b, o.emit_all([x, *bounds], outputs, ANY))


FORMS: dict[str, Form] = {
    **dict.fromkeys(("BiasAdd", "BiasAddV1"), bias_add),
    **{f"FusedBatchNorm{version}": batch_norm for version in ("", "V2", "V3")},
    **{f"FusedBatchNormGrad{version}": batch_norm_grad for version in ("", "V2", "V3")},
    **{f"{kind}SoftmaxCrossEntropyWithLogits": cross_entropy for kind in ("", "Sparse")},
    **{
        f"FakeQuantWithMinMax{limits}{suffix}": fake_quantize
        for limits in ("Args", "Vars", "VarsPerChannel")
        for suffix in ("", "Gradient")
    },
    **{f"QuantizeAndDequantizeV{version}": fake_quantize for version in (2, 3, 4)},
    "QuantizedInstanceNorm": quantized_instance_norm,
    "BiasAddGrad": bias_add_grad,
    **dict.fromkeys(("LRN", "LRNGrad"), local_response),
}
