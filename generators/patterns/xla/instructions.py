"""For each of HLO's instructions, the ops of TensorFlow that are lowered to it."""

import math
from collections.abc import Callable
from functools import partial

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.tensors import resized
from grapfuzz.generators.features import dynamic, lists
from grapfuzz.generators.patterns import parts


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Any of the ops will do. A name that stands neither here nor in BUILT is an op's own.
CLASSES = {
    "Add": _names("AddV2 AddV2 Add"),
    "Div": _names("RealDiv Div TruncateDiv FloorDiv"),
    "Rem": _names("TruncateMod Mod FloorMod"),
    "Max": _names("Maximum"),
    "Min": _names("Minimum"),
    "Extreme": _names("Maximum Minimum"),
    "Clamp": _names("ClipByValue"),
    "And": _names("LogicalAnd"),
    "Or": _names("LogicalOr"),
    "Not": _names("LogicalNot"),
    "Bitwise": _names("BitwiseAnd BitwiseOr BitwiseXor"),
    "Compare": parts.COMPARISONS,
    "Select": _names("SelectV2 Select"),
    "Sublinear": _names("Tanh Erf Sigmoid"),
    # After IsNonNegative.
    "NonNegative": _names("Abs Square Exp Relu"),
    "Unary": _names("Neg Abs Sign Square Floor Round Invert Relu Tanh Conj IsFinite"),
    "Binary": _names("AddV2 Sub Mul Maximum Minimum FloorMod BitwiseXor Less Equal Complex"),
    "Transpose": ("Transpose",) * 9 + ("ConjugateTranspose",),
    "Reverse": _names("ReverseV2"),
    "Pad": _names("Pad PadV2 PadV2"),
    "Slice": _names("Slice StridedSlice StridedSlice"),
    "Reduce": _names("Sum Sum Max Min Prod Mean Any All"),
    "ReduceSum": _names("Sum"),
    "ArgReduce": _names("ArgMax ArgMin"),
    "Scan": _names("Cumsum Cumsum Cumprod CumulativeLogsumexp"),
    "Pool": _names("MaxPool AvgPool MaxPoolV2"),
    "PoolGradient": _names("MaxPoolGrad AvgPoolGrad"),
    "Conv": _names("Conv2D Conv2D DepthwiseConv2dNative Conv2DBackpropFilter"),
    "Gather": _names("GatherV2 GatherV2 GatherNd"),
    "Scatter": _names("TensorScatterUpdate TensorScatterAdd TensorScatterMax UnsortedSegmentSum"),
    "ScatterAdd": _names("TensorScatterAdd TensorScatterAdd TensorScatterSub"),
    "Sort": _names("TopKV2"),
}
COMMUTATIVE = _names("Add Mul Max Min Extreme And Or Bitwise Compare Binary")


def broadcast(b: Builder, x: Value) -> Value:
    if not x.rank:
        shape = b.shape(range(1, 4), filled=True)
        return b.op("Fill", shape, x) if b.choices.chance(0.5) else b.op("BroadcastTo", x, shape)
    if b.choices.chance(0.2):
        return b.op("Tile", x)
    axis = b.choices.between(0, x.rank)
    thin = b.op("ExpandDims", x, axis)
    return b.op("BroadcastTo", thin, resized(parts.widened(b, thin.shape), axis, b.choices.between(1, 3)))


def reshape(b: Builder, x: Value) -> Value:
    """The matchers ask which axes it leaves alone, and whether it only adds or drops axes of length 1."""
    way, axis = b.choices.below(5), b.choices.below(max(x.rank, 1))
    if way < 2 or not x.rank:
        return b.op(("ExpandDims", "Squeeze" if 1 in x.shape else "ExpandDims")[way % 2], x)
    if way == 2:
        return b.op(
            "Reshape", x, (*x.shape[:axis], math.prod(x.shape[axis : axis + 2]), *x.shape[axis + 2 :])
        )
    if way == 3 and x.rank < 5:
        outer = b.choices.pick([each for each in range(1, 5) if x.shape[axis] % each == 0][-2:])
        return b.op("Reshape", x, (*x.shape[:axis], outer, x.shape[axis] // outer, *x.shape[axis + 1 :]))
    return b.op("Reshape", x)


def concat(b: Builder, *values: Value) -> Value:
    if len(values) > 1:
        return b.op("ConcatV2", values)
    (x,) = values
    axis = b.choices.pick(range(x.rank))
    others = [
        b.choices.pick((x, b.operand(x.dtype, resized(x.shape, axis, b.choices.below(4)))))
        for _ in range(b.choices.between(1, 2))
    ]
    return b.op("ConcatV2", b.choices.shuffled([x, *others]), axis)


def dynamic_slice(b: Builder, x: Value) -> Value:
    if not (x.rank and x.size):
        raise Unfit("nothing to slice")
    if b.choices.chance(0.4):
        axis = b.choices.below(x.rank)
        return b.op("GatherV2", x, b.fed(b.choices.below(x.shape[axis])), axis)
    sizes = [b.choices.between(1, size) for size in x.shape]
    begin = [b.choices.between(0, size - taken) for size, taken in zip(x.shape, sizes, strict=True)]
    inputs = [x, dynamic.at_run_time(b, b.const(begin)), b.const(sizes)]
    return b.emit("Slice", inputs, Type(x.dtype, tuple(sizes)), span=x.span)


def dynamic_update_slice(b: Builder, x: Value) -> Value:
    if b.choices.chance(0.35):
        return lists.edited_rows(b, parts.step, x)
    starts = [b.choices.below(max(size, 1)) for size in x.shape]
    window = [
        slice(at, b.choices.between(at + 1, max(size, 1))) for at, size in zip(starts, x.shape, strict=True)
    ]
    return b.op("TensorStridedSliceUpdate", x, parts.mostly(b, window[: b.choices.between(1, 4)], None))


def dot(b: Builder, x: Value, y: Value | None = None) -> Value:
    """With one operand, that stands on either side."""
    op = b.choices.pick(("MatMul", "BatchMatMulV2") if x.rank == 2 else ("BatchMatMulV2",))
    if y is None and b.choices.chance(0.25):
        return b.op("Einsum", x)
    if y is None and x.rank > 1 and b.choices.chance(0.5):
        rows = b.choices.between(1, 3)
        x, y = b.operand(x.dtype, (*x.shape[:-2], rows, b.choices.pick(x.shape[-2:])), domain=spans.MODEST), x
    return b.op(op, x, y)


def masked(b: Builder, x: Value) -> Value:
    return dynamic.masked(b, [x], b.choices.pick(range(x.rank)))[0]


def _any_of(names: str, b: Builder, x: Value) -> Value:
    return instruction(b, b.choices.pick(names.split()), x)


BUILT: dict[str, Callable[..., Value]] = {
    "Broadcast": broadcast,
    "Reshape": reshape,
    "Concat": concat,
    "DynamicSlice": dynamic_slice,
    "DynamicUpdateSlice": dynamic_update_slice,
    "Dot": dot,
    "Masked": masked,
    "Move": partial(_any_of, "Reshape Transpose Slice Pad Concat Reverse Broadcast"),
    "Any": partial(
        _any_of,
        """Reshape Reshape Transpose Slice Pad Concat Reverse Broadcast Reduce Reduce ArgReduce Scan Sort Dot
        Gather Scatter DynamicSlice DynamicUpdateSlice Unary Binary Cast""",
    ),
}


def instruction(b: Builder, name: str, *operands: Value) -> Value:
    """The operands that are left out are drawn."""
    if name in BUILT:
        return BUILT[name](b, *operands)
    return b.op(b.choices.pick(CLASSES.get(name, (name,))), *operands)
