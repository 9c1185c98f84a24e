"""Ops on images: resizing, blocks, patches, boxes and colours."""

from grapfuzz.corpus.case import FLOATS, UNKNOWN, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, SMALL, Span
from grapfuzz.generators.ops.use import Form, Operand, Use, require

_COLOUR = Span(0.25, 0.75)


def resize(o: Use, x: Operand = None) -> Value:
    x = o.first(x, 4, filled=True)
    size = [o.choices.pick((each, 2 * each, 1, o.choices.between(1, 7))) for each in x.shape[1:3]]
    if not o.attr("align_corners"):
        o.attr("half_pixel_centers")
    shape = (x.shape[0], *size, x.shape[3])
    if o.op == "ResizeBilinearGrad":
        gradient = o.other(None, shape, dtype="float32", domain=SMALL)
        return o.emit([gradient, x], x.shape, span=spans.around(gradient.span.reach * gradient.size))
    dtype = x.dtype if o.op == "ResizeNearestNeighbor" else "float32"
    return o.emit([x, o.index(size)], shape, dtype, spans.around(2 * x.span.reach))


def blocks(o: Use) -> Value:
    """Between a space cut into blocks, and a batch or depth that holds each block's elements."""
    batch, depth, *counts = (o.choices.between(1, 2) for _ in range(4))
    block = [o.choices.between(1, 3) for _ in "ab"] if o.op.endswith("ND") else [o.choices.between(2, 3)] * 2
    margins = [
        [o.choices.below(size) if "Batch" in o.op else 0, 0][:: o.choices.pick((1, -1))] for size in block
    ]
    space = [count * size - sum(pair) for count, size, pair in zip(counts, block, margins, strict=True)]
    area = block[0] * block[1]
    stacked = (batch, *counts, area * depth) if "Depth" in o.op else (area * batch, *counts, depth)
    spread = (batch, *space, depth)
    before, after = (spread, stacked) if o.op.startswith("Space") else (stacked, spread)
    inputs = [o.first(None, shape=before)]
    if o.op.endswith("ND"):
        inputs.append(o.index(block, "Tblock_shape"))
    else:
        o.attrs["block_size"] = block[0]
    if "Batch" in o.op:
        inputs.append(o.index(margins))
    return o.emit(inputs, after)


def patches(o: Use, x: Operand = None) -> Value:
    x = o.first(x, 4, filled=True)
    window, strides, rates = ([o.choices.between(1, most) for _ in "ab"] for most in (3, 2, 2))
    o.attrs.update(ksizes=(1, *window, 1), strides=(1, *strides, 1), rates=(1, *rates, 1))
    counts = []
    for size, width, stride, rate in zip(x.shape[1:3], window, strides, rates, strict=True):
        room = size if o.attr("padding") == "SAME" else size - (width - 1) * rate
        counts.append(-(-room // stride))
    require(min(counts) > 0)
    return o.emit([x], (x.shape[0], *counts, window[0] * window[1] * x.shape[3]))


def suppress_boxes(o: Use) -> Value:
    """The scores differ, so that there is one order."""
    count = o.choices.between(1, 4)
    corners = [[o.choices.between(0, 3) for _ in range(4)] for _ in range(count)]
    scores = o.b.fed(o.choices.shuffled(range(count)), "float32")
    most, thresholds = o.choices.between(1, 4), (o.choices.pick((0.3, 0.0, 1.0)), o.choices.pick((-1, 0.5)))
    inputs = [
        o.b.fed(corners, "float32"),
        scores,
        o.index(most),
        *(o.b.const(n, "float32") for n in thresholds),
    ]
    length = most if o.attr("pad_to_max_output_size", (True,)) else UNKNOWN
    return o.emit_all(inputs, [Type("int32", (length,)), Type("int32")][: len(o.spec.outputs)], SMALL)


def recolour(o: Use, x: Operand = None) -> Value:
    among = FLOATS if o.b.is_compiled else ("float32",)
    x = o.first(x, shape=(*o.b.shape(range(2, 4), filled=True), 3), domain=_COLOUR, among=among)
    require(x.rank > 2 and x.shape[-1] == 3)
    x = o.b.within(x, spans.UNIT)  # Beyond that there is no colour.
    amount = [o.b.constant("float32", (), domain=_COLOUR)] if o.op.startswith("Adjust") else []
    return o.emit([x, *amount], x.shape, span=SMALL if o.b.draft.tame else ANY)


_BLOCKS = "SpaceToDepth DepthToSpace SpaceToBatch BatchToSpace SpaceToBatchND BatchToSpaceND"

_COLOURS = "AdjustContrastv2 AdjustHue AdjustSaturation RGBToHSV HSVToRGB"
_RESIZES = "Bilinear BilinearGrad NearestNeighbor Bicubic Area"

FORMS: dict[str, Form] = dict.fromkeys(_BLOCKS.split(), blocks)
FORMS |= {f"Resize{way}": resize for way in _RESIZES.split()}
FORMS |= dict.fromkeys(_COLOURS.split(), recolour) | {"ExtractImagePatches": patches}
FORMS |= dict.fromkeys(("NonMaxSuppressionV3", "NonMaxSuppressionV4"), suppress_boxes)
