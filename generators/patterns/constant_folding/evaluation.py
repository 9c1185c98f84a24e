"""What constant folding computes ahead of time: ops on constants, shapes, and the outcome of control flow."""

from grapfuzz.corpus.case import UNKNOWN, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import control, memory
from grapfuzz.generators.ops import OPS
from grapfuzz.generators.ops.surveyed import any_call
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.constant_folding.algebra import fold
from grapfuzz.generators.patterns.parts import NOT_SCALAR, mostly, subject


@pattern("constant_folding", weight=2)
def fold_graph(b: Builder) -> list[Value]:
    """Any op on constants alone."""
    pool, was_closed, b.pool, b.closed = b.pool, b.closed, [], True
    try:
        made = b.choices.pick(any_call(b)) if b.choices.chance(0.25) else parts.first_fit(b, tuple(OPS), b.op)
    finally:
        b.pool, b.closed = pool, was_closed
    return [parts.step(b, made) if made.is_plain else made]


@pattern("constant_folding", "FoldGraph")
def fold_node_with_several_outputs(b: Builder) -> list[Value]:
    op = b.choices.pick(("Split", "SplitV", "Unpack", "TopKV2"))
    x = b.constant(parts.dtype_of(b, op), b.shape(NOT_SCALAR, filled=True))
    outputs = b.outputs(b.op(op, x))
    return [parts.step(b, each) for each in b.choices.subset(outputs, 0.7) or outputs]


@pattern("constant_folding", "FoldGraph")
def create_node_def(b: Builder) -> Value:
    """A folded constant is stored without its repeating tail, and only up to a size."""
    dtype = b.choices.pick(b.dtypes_for("ConcatV2", "Fill"))
    tail = b.const(mostly(b, 0, 1), dtype, (b.choices.pick((4, 70, 300)),))
    tail = memory.large_on_paper(b, dtype) if b.choices.chance(0.15) else tail
    return memory.summarized(b, b.op("ConcatV2", [b.constant(dtype, b.shape(1)), tail], 0))


@pattern("constant_folding", "FoldGraph")
def fold_node_that_fails(b: Builder) -> Value:
    """On a side that is never taken, so that only constant folding runs it. Or its result is too large."""
    x = b.varying("int32", (2,))
    if b.choices.chance(0.25):
        limit = b.op("Maximum", b.const(30_000), b.const(1))
        numbers = b.emit("Range", [b.const(0), limit, b.const(1)], Type("int32", (30_000,)))
        return memory.summarized(b, numbers)
    live, dead = b.emit_all("Switch", [x, b.fed(False, "bool")], [x.type] * 2, span=x.span)[1]
    op, refused = b.choices.pick((("FloorDiv", [1, 0]), ("Pow", [-1, 2]), ("Gather", [0, 2])))
    failed = b.emit(op, [b.op("Abs", b.const([3, -4])), b.const(refused)], x.type, after=[b.identity(dead)])
    return b.emit_all("Merge", b.choices.shuffled([live, failed]), [x.type, Type("int32")], span=x.span)[1][0]


@fold
def materialize_shapes(b: Builder) -> list[Value]:
    x = parts.chain(b, b.varying(), parts.reader)
    op = b.choices.pick(("Shape", "Size", "Rank", "ShapeN"))
    if op != "ShapeN":
        return [b.op(op, x)]
    x = parts.partly_known(b, x) if x.rank and x.is_plain and b.choices.chance(0.4) else x
    outputs = b.outputs(b.op(op, b.choices.shuffled([x, b.varying(x.dtype), b.operand(x.dtype)])))
    return [
        parts.reader(b, each, peers=outputs) if b.choices.chance(0.3) else parts.step(b, each)
        for each in outputs
    ]


@pattern("constant_folding", weight=3)
def materialize_shapes_of_any_op(b: Builder) -> list[Value]:
    """It believes the op's shape function, which is written apart from the kernel."""
    if b.choices.chance(0.35):
        specified = any_call(b)
    else:
        made = b.op(b.choices.pick(tuple(OPS)))
        specified = [each for each in b.outputs(made) if each is made or UNKNOWN not in each.shape]
    return [
        b.emit("Shape", [each], Type("int32", (each.rank,)), span=spans.NONNEGATIVE) for each in specified
    ]


@pattern("constant_folding", "MaterializeShapes")
def materialize_tensor_array_size(b: Builder) -> Value:
    size, grows = b.const(b.choices.between(0, 3)), b.choices.chance(0.3)
    outputs = [Type("resource", (2,)), Type("float32")]
    handle, flow = b.effect("TensorArrayV3", [size], outputs, dtype="float32", dynamic_size=grows)[1]
    if grows:
        inputs = [handle, b.const(b.choices.below(5)), b.operand("float32"), flow]
        flow = b.effect("TensorArrayWriteV3", inputs, [flow.type])[1][0]
    return b.effect("TensorArraySizeV3", [handle, flow], [size.type], span=spans.MODEST)[1][0]


@fold
def materialize_broadcast_gradient_args(b: Builder) -> Value:
    x = b.varying()
    x = parts.partly_known(b, x) if x.rank and b.choices.chance(0.5) else x
    # What is made of the same value has the same unknown sizes, though not always at the same axes.
    y = (
        b.attempt(lambda: parts.applied(b, ("Identity", "ExpandDims", "Max"), x))
        if b.choices.chance(0.4)
        else None
    )
    return b.op("BroadcastGradientArgs", x, y or b.varying(x.dtype, parts.partner_shape(b, x.shape)))


@fold
def materialize_reduction_indices(b: Builder) -> Value:
    op = b.choices.pick(parts.REDUCTIONS)
    shape = b.shape(range(1, 4), filled=True)
    x = subject(b, op, shape=b.choices.pick((shape, (1, *shape[1:]))), domain=spans.SIGNED_UNIT)
    # Only the number of axes is known ahead of time, and one may be named twice.
    axes = b.choices.shuffled(range(x.rank))
    axes = mostly(
        b,
        axes,
        axes[1:],
        sorted(axes)[1:],
        *([[axes[0]] * x.rank] if b.target.runtimes == ("session",) else []),
    )
    keep = b.choices.chance(0.5)
    shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape) if keep or axis not in axes)
    indices = b.fed(axes, b.choices.pick(("int32", "int64")))
    span = spans.around(x.span.reach * x.size) if x.span.reach <= 1 else spans.ANY
    reduced = b.emit(op, [x, indices], Type(x.dtype, shape), span=span, keep_dims=keep)
    return b.op("Reshape", reduced) if b.choices.chance(0.5) else reduced


@fold
def materialize_constant_valued_node(b: Builder) -> Value:
    op = b.choices.pick(("ZerosLike", "OnesLike", "Fill"))
    if op == "Fill":
        return b.op(op, None, b.constant(b.choices.pick(b.dtypes_for(op)), ()))
    return b.op(op, b.varying(b.choices.pick(b.dtypes_for(op))))


@fold
def materialize_output_values(b: Builder) -> Value:
    """Shape inference works out small integer tensors by rules of its own."""
    x = b.varying(rank=NOT_SCALAR)
    sizes = b.op("Shape", x)
    for _ in range(b.choices.between(1, 3)):
        ops = ("StridedSlice", "Slice", "Prod", "Unpack", "GatherV2", "ExpandDims", "Squeeze", "Maximum")
        way = b.choices.below(4)
        if way == 3:
            sizes = b.op("Cast", sizes, b.choices.pick(("int64", "int32")))
        else:
            sizes = parts.applied(b, ops, sizes) if way else parts.reader(b, sizes)
        if UNKNOWN in sizes.shape:
            break
    return sizes


@pattern("constant_folding", "FoldGraph")
def fold_switch(b: Builder) -> Value:
    """A Switch of constants goes, and leaves readers of its dead output behind."""
    x = b.constant(parts.dtype_of(b, "Switch"), b.shape())
    return control.switch_merge(b, x, parts.reader, on=b.const(b.choices.chance(0.5), "bool"))


@pattern("constant_folding", "FoldGraph")
def fold_switch_with_dead_reader(b: Builder) -> list[Value]:
    """A node that the dead output kills, whatever else it reads, and a Merge that gets by without it."""
    x, truth = b.constant(parts.dtype_of(b, "Switch"), b.shape()), b.choices.chance(0.5)
    sides = b.emit_all("Switch", [x, b.const(truth, "bool")], [x.type] * 2, span=x.span)[1]
    dead = parts.reader(b, sides[not truth], peers=sides)
    # A v1 loop's invariant is still live after the last trip, and a Merge that read it would go round again.
    inputs = b.choices.shuffled([dead, b.identity(b.varying(dead.dtype, dead.shape))])
    span = spans.hull(*(each.span for each in inputs))
    live = [parts.step(b, sides[truth]), parts.step(b, sides[not truth])]
    return [
        b.emit_all("Merge", inputs, [dead.type, Type("int32")], span=span)[1][0],
        b.emit_all("Merge", live, [x.type, Type("int32")], span=spans.hull(*(v.span for v in live)))[1][0],
    ]


@fold
def fold_merge_node(b: Builder) -> list[Value]:
    x = b.varying()
    dead = b.emit_all("Switch", [x, b.fed(False, "bool")], [x.type] * 2, span=x.span)[1][1]
    inputs = b.choices.shuffled([dead, b.constant(x.dtype, x.shape)])
    span = spans.hull(spans.UNIT, *(each.span for each in inputs))
    return b.emit_all("Merge", inputs, [x.type, Type("int32")], span=span)[1]


@fold
def simplify_switch(b: Builder) -> Value:
    truth = b.input("bool", ())
    return control.switch_merge(b, truth, parts.step, parts.step, on=truth)


@fold
def simplify_case(b: Builder) -> list[Value]:
    count = b.choices.between(1, 3)
    index = b.const(mostly(b, b.choices.below(count), -1, count))
    results = control.branch(b, index, [parts.step] * count, [b.varying()], lowered=False)
    b.edit(results[0].node, op=mostly(b, "Case", b.nodes[results[0].node].op))
    return results
