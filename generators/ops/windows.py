"""Convolutions and pools, with their gradients. Channels come last, as the CPU's kernels demand."""

import math
from collections.abc import Sequence

from grapfuzz.corpus.case import FLOATS, INTEGERS, Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import MODEST, Span
from grapfuzz.generators.ops.matrices import products
from grapfuzz.generators.ops.use import Form, Operand, Use, require


def _image(o: Use, x: Operand) -> Value:
    among = FLOATS + INTEGERS if o.b.draft.settings.xla else FLOATS
    x = o.first(x, 5 if "3D" in o.op else 4, among=among, filled=True, domain=MODEST)
    require(x.dtype == "float32" or "XLA" not in o.b.runs_on)
    require(o.attrs.get("data_format", "C").endswith("C"))
    return x


def _draw_window(o: Use, x: Value) -> Shape:
    return tuple(o.choices.between(1, min(size, 3)) for size in x.shape[1:-1])


def _slide(o: Use, x: Value, window: Sequence[int], *, dilates: bool = False) -> Shape:
    """Settle strides, dilations and padding, and give the result's shape without its channels."""
    sizes, ones = x.shape[1:-1], (1,) * x.rank
    uneven = [o.choices.between(1, 3) for _ in sizes] if "Depthwise" not in o.op else [3, 3]
    drawn = o.choices.pick((ones, ones, (1, *(2 for _ in sizes), 1), (1, *uneven, 1)))
    strides = o.attrs.setdefault("strides", drawn)[1:-1]
    if dilates and max(strides) == 1 and o.choices.chance(0.15):
        rates = [2 if 2 * each - 1 <= size else 1 for each, size in zip(window, sizes, strict=True)]
        o.attrs.setdefault("dilations", (1, *rates, 1))
    rates = o.attrs.get("dilations", ones)[1:-1]
    padding = o.attr("padding", ("VALID", "SAME", "VALID", "SAME", *(["EXPLICIT"] if dilates else [])))
    if padding == "SAME":
        return (x.shape[0], *(-(-size // stride) for size, stride in zip(sizes, strides, strict=True)))
    pads = (0,) * 2 * x.rank
    if padding == "EXPLICIT":
        pads = o.attr("explicit_paddings", [(0, 0, *(o.choices.below(3) for _ in sizes * 2), 0, 0)])
    room = [
        size + sum(pads[2 * axis + 2 : 2 * axis + 4]) - (window[axis] - 1) * rates[axis] - 1
        for axis, size in enumerate(sizes)
    ]
    require(min(room) >= 0)
    return (x.shape[0], *(each // stride + 1 for each, stride in zip(room, strides, strict=True)))


def _convolved(o: Use, x: Value, kernel: Shape) -> Shape:
    is_depthwise = o.op.startswith("Depthwise")
    groups, rest = divmod(x.shape[-1], kernel[-2])
    require(len(kernel) == x.rank and not rest and kernel[-1] % groups == 0)
    require(groups == 1 or (o.op == "Conv2D" and _has_groups(o)))
    channels = kernel[-1] * (x.shape[-1] if is_depthwise else 1)
    return (*_slide(o, x, kernel[:-2], dilates=o.op == "Conv2D" and _has_groups(o)), channels)


def _has_groups(o: Use) -> bool:
    """Grouped and dilated convolutions came to the CPU in TensorFlow 2."""
    return "explicit_paddings" in o.spec.attrs


def convolution(o: Use, x: Operand = None, kernel: Operand = None) -> Value:
    x = _image(o, x)
    if kernel is None:
        may_group = o.op == "Conv2D" and _has_groups(o) and x.shape[-1] % 2 == 0
        groups = 2 if may_group and o.choices.chance(0.25) else 1
        shape = (*_draw_window(o, x), x.shape[-1] // groups, groups * o.choices.between(1, 3))
        kernel = o.other(None, shape, domain=MODEST)
    require(kernel.dtype == x.dtype and kernel.rank == x.rank and kernel.size)
    span = products(x, kernel, math.prod(kernel.shape[:-1]))
    return o.emit([x, kernel], _convolved(o, x, kernel.shape), span=span)


def convolution_gradient(o: Use, x: Operand = None) -> Value:
    """By the input or by the filter, of a convolution of `x`."""
    x = _image(o, x)
    shape = (*_draw_window(o, x), x.shape[-1], o.choices.between(1, 3))
    gradient = o.other(None, _convolved(o, x, shape), domain=MODEST)
    if "Filter" in o.op:
        return o.emit([x, o.index(shape), gradient], shape, span=products(x, gradient, gradient.size))
    kernel = o.other(None, shape, domain=MODEST)
    return o.emit([o.index(x.shape), kernel, gradient], x.shape, span=products(kernel, gradient, kernel.size))


def _pooled(o: Use, x: Value) -> tuple[list[Value], Shape]:
    """The window as operands, for the ops that take it so, and the shape of the result."""
    drawn = _draw_window(o, x)
    if o.op in ("MaxPool", "AvgPool") and o.choices.chance(0.2):  # Padding lets it be wider than the image.
        drawn = tuple(o.choices.between(1, 5) for _ in drawn)
    window = o.attrs.setdefault("ksize", (1, *drawn, 1))
    shape = (*_slide(o, x, window[1:-1]), x.shape[-1])
    return [o.index(o.attrs.pop(name)) for name in ("ksize", "strides") if "V2" in o.op], shape


def pool(o: Use, x: Operand = None) -> Value:
    x = _image(o, x)
    window, shape = _pooled(o, x)
    if o.op == "MaxPoolWithArgmax":
        return o.emit_all(
            [x], [Type(x.dtype, shape), Type("int64", shape)], spans.hull(x.span, Span(0, x.size))
        )
    return o.emit([x, *window], shape)


def pool_gradient(o: Use, x: Operand = None) -> Value:
    x = _image(o, x)
    window, shape = _pooled(o, x)
    is_second = "GradGrad" in o.op
    gradient = o.other(None, x.shape if is_second else shape, domain=MODEST)
    span = spans.around(27 * gradient.span.reach)
    if o.op.startswith("Avg"):
        return o.emit([o.index(x.shape), gradient], x.shape, span=span)
    forward = o.b.emit(o.op.replace("Grad", ""), [x, *window], Type(x.dtype, shape), **o.attrs)
    return o.emit([x, forward, gradient, *window], shape if is_second else x.shape, span=span)


def dilation(o: Use, x: Operand = None) -> Value:
    x = _image(o, x)
    kernel = o.other(None, (*_draw_window(o, x), x.shape[-1]))
    o.attrs["rates"] = (1, 1, 1, 1)
    shape = (*_slide(o, x, kernel.shape[:2]), x.shape[-1])
    return o.emit([x, kernel], shape, span=spans.around(x.span.reach + kernel.span.reach))


_CONVOLUTION_GRADIENTS = (
    "Conv2DBackpropInput Conv2DBackpropFilter Conv3DBackpropInputV2 Conv3DBackpropFilterV2 "
    "DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter"
)
_POOL_GRADIENTS = (
    "AvgPoolGrad AvgPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad MaxPoolGradGrad MaxPoolGradGradV2 "
    "MaxPool3DGradGrad"
)

FORMS: dict[str, Form] = {
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative"), convolution),
    **dict.fromkeys(_CONVOLUTION_GRADIENTS.split(), convolution_gradient),
    **dict.fromkeys(("AvgPool", "AvgPool3D", "MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolWithArgmax"), pool),
    **dict.fromkeys(_POOL_GRADIENTS.split(), pool_gradient),
    "Dilation2D": dilation,
}
