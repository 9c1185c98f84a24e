"""The arithmetic stages that move, merge or drop casts and rearrangements."""

import math
from functools import partial

from grapfuzz.corpus.case import COMPLEX, DTYPES, FLOATS, INTEGERS, Type, numpy_dtype
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import MODEST, SMALL, Span
from grapfuzz.generators.building.tensors import resized
from grapfuzz.generators.features import state
from grapfuzz.generators.ops.surveyed import call_behind
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.arithmetic.algebra import stage
from grapfuzz.generators.patterns.parts import NOT_SCALAR, TRANSPOSES, commuted, mostly, subject


def _transposable(b: Builder, rank: int | range = NOT_SCALAR) -> Value:
    """Complex numbers are frequent, as only they tell the two transposes apart."""
    among = COMPLEX if b.choices.chance(0.4) else DTYPES
    return subject(b, *TRANSPOSES, among=among, rank=rank, domain=MODEST)


@stage
def remove_identity_transpose(b: Builder) -> Value:
    x, op = _transposable(b, mostly(b, range(2, 5), range(1, 2))), b.choices.pick(TRANSPOSES)
    if b.choices.chance(0.3):
        return b.op(op, x, range(x.rank))
    perm = b.choices.shuffled(range(x.rank))
    between = parts.chain(b, b.op(op, x, perm), parts.copied)
    return b.op(
        mostly(b, op, *TRANSPOSES), between, mostly(b, sorted(range(x.rank), key=perm.__getitem__), perm)
    )


@stage
def fold_conjugate_into_transpose(b: Builder) -> Value:
    x, op = subject(b, "Conj", among=COMPLEX, rank=NOT_SCALAR), b.choices.pick(TRANSPOSES)
    return b.op("Conj", b.op(op, x)) if b.choices.chance(0.5) else b.op(op, b.op("Conj", x))


@stage
def fold_transpose_into_matmul(b: Builder) -> Value:
    op = b.available(*parts.MATMULS)
    dtype = parts.dtype_of(b, op, among=mostly(b, DTYPES, COMPLEX))
    batch = b.shape(range(3), filled=True)[:2] if op.startswith("Batch") else ()
    rank, (rows, inner, columns) = len(batch) + 2, (b.choices.between(1, 3) for _ in range(3))

    def factor(matrix: tuple[int, int], *, is_transposed: bool) -> Value:
        shape = (*batch, *b.choices.pick((matrix, matrix[::-1])))
        if not is_transposed:
            return b.operand(dtype, shape, domain=MODEST)
        perm = mostly(b, [*range(rank - 2), rank - 1, rank - 2], b.choices.shuffled(range(rank)))
        x = b.varying(dtype, tuple(shape[perm.index(axis)] for axis in range(rank)), domain=MODEST)
        return b.op(b.choices.pick(TRANSPOSES), x, perm)

    left, right = b.choices.pick(((True, False), (False, True), (True, True)))
    return b.op(op, factor((rows, inner), is_transposed=left), factor((inner, columns), is_transposed=right))


@stage
def fold_multiply_into_conv(b: Builder) -> Value:
    op = b.choices.pick(("Conv2D", "Conv2D", "Conv3D"))
    x = parts.image(b, op)
    scale = b.constant(x.dtype, mostly(b, (), (1,), x.shape[-1:]), style="uniform")
    scaled = commuted(b, b.available(*parts.MULS), x, scale)
    scaled = parts.chain(b, scaled, parts.preserved)
    if scaled.rank != x.rank:
        raise Unfit("it is no image any more")
    return b.op(op, scaled, parts.constant_filter(b, scaled))


@stage
def remove_redundant_bitcast(b: Builder) -> Value:
    dtypes = [b.choices.pick(b.dtypes_for("Bitcast", among=INTEGERS)) for _ in range(b.choices.between(2, 4))]
    widths = [numpy_dtype(each).itemsize for each in dtypes]
    # Each widening consumes an axis, unless a narrowing before it has made one.
    axes: list[int] = []
    for wide, narrow in reversed(list(zip(widths[1:], widths, strict=False))):
        axes = [*axes, wide // narrow] if wide > narrow else axes[: -1 if wide < narrow else None]
    x = b.varying(dtypes[0], (*b.shape(range(2)), *axes))
    for dtype in dtypes[1:]:
        x = b.op("Bitcast", x, dtype)
    return x


@stage
def remove_redundant_cast(b: Builder) -> Value:
    x = b.varying()
    return b.op("Cast", parts.chain(b, x, lambda b, x: b.op("Cast", x), most=1), x.dtype)


@stage
def remove_redundant_reshape_or_broadcast_to(b: Builder) -> Value:
    x, way = b.varying(), b.choices.below(4)
    if way == 3:
        return b.op("BroadcastTo", x, mostly(b, x.shape, parts.widened(b, x.shape), (1, *x.shape)))
    between = parts.chain(b, b.op("Reshape", x), lambda b, x: parts.applied(b, parts.UNARY, x))
    return (
        b.op("Reshape", between, like=x) if way == 2 else b.op("Reshape", between, x.shape if way else None)
    )


@stage
def reorder_cast_like_and_value_preserving(b: Builder) -> Value:
    if b.choices.chance(0.08):  # The one op of IsCastLike that does not work element by element.
        return call_behind(b, "HistogramFixedWidth", partial(parts.preserved, b))[0]
    op = mostly(b, "Cast", "Real", "Imag", "Angle", "ComplexAbs", "IsFinite", "IsNan", "IsInf", "Bucketize")
    x = b.varying(b.choices.pick(DTYPES), domain=MODEST) if op == "Cast" else subject(b, op)
    to = [b.choices.pick(DTYPES)] if op == "Cast" else []
    # The values are moved in the narrower dtype.
    widens = bool(to) and numpy_dtype(to[0]).itemsize > numpy_dtype(x.dtype).itemsize
    if mostly(b, widens, not widens):
        return parts.preserved(b, b.op(op, x, *to))
    return b.op(op, parts.preserved(b, x), *to)


def _unary_chains(b: Builder, values: list[Value]) -> list[Value]:
    """The same few ops on each value."""
    for _ in range(b.choices.between(1, 3)):
        first = parts.applied(b, (*parts.UNARY, *parts.COPIES, "ComplexAbs", "LogicalNot"), values[0])
        op = b.nodes[first.node].op
        values = [first, *(parts.tame(b, b.op(op, each)) for each in values[1:])]
    return values


@stage
def hoist_cwise_unary_chains_out_of_concat(b: Builder) -> Value:
    x = subject(b, "Neg", rank=NOT_SCALAR, domain=SMALL)
    axis = b.choices.between(-x.rank, x.rank - 1)
    shapes = [resized(x.shape, axis, b.choices.below(4)) for _ in range(b.choices.between(1, 2))]
    others = [b.varying(x.dtype, b.choices.pick((x.shape, each)), domain=x.span) for each in shapes]
    return b.op(b.choices.pick(parts.CONCATS), _unary_chains(b, [x, *others]), axis)


@stage
def hoist_cwise_unary_chains_into_split(b: Builder) -> list[Value]:
    count, shape = b.choices.between(2, 3), b.shape(range(3))
    x = subject(b, "Neg", shape=(count * b.choices.between(1, 2), *shape), domain=SMALL)
    sizes = mostly(b, [x.shape[0] - 1, 1], None)
    first = b.op("Split", x, 0, num_split=count) if b.choices.chance(0.5) else b.op("SplitV", x, sizes, 0)
    pieces = b.outputs(first)
    return _unary_chains(b, mostly(b, pieces, pieces[-1:], [pieces[0], *pieces[:-1]]))


@stage
def replace_mul_with_broadcast_by_tile(b: Builder) -> Value:
    """Constant folding gets there first, unless each factor broadcasts the other."""
    shape = [b.choices.between(2, 3), *b.shape(range(3))]
    at = b.choices.between(0, len(shape))
    x = b.varying(mostly(b, "float32", *FLOATS), (*shape[:at], 1, *shape[at:]))
    ones = list(mostly(b, (1,) * x.rank, parts.widened(b, x.shape), parts.narrowed(b, x.shape)))
    ones[at] = mostly(b, b.choices.between(2, 3), 1, 0)
    return commuted(b, "Mul", x, parts.uniform(b, 1, x, tuple(ones)), 0.1)


@stage
def replace_pack_with_tile_reshape(b: Builder) -> Value:
    x = b.varying(rank=range(3))
    for _ in range(b.choices.between(1, 2)):
        x, again = parts.twice(b, x)
        x = b.op("Pack", [x] * b.choices.between(1, 2) + [again])
    return x


@stage
def reduce_upsampling_dims(b: Builder) -> Value:
    batch, height, width, depth = shape = tuple(b.choices.between(1, 3) for _ in range(4))
    spread = mostly(b, (batch, height, 1, width, 1, depth), (height, batch, 1, depth, 1, width))
    multiples = [b.choices.between(1, 3) if axis in (2, 4) else mostly(b, 1, 1, 2) for axis in range(6)]
    x = b.varying(b.dtypes_for("Tile"), mostly(b, shape, (math.prod(shape),)))
    unsaid = mostly(b, None, *range(6))
    x = b.op("Reshape", x, [-1 if axis == unsaid else size for axis, size in enumerate(spread)])
    result = Type(x.dtype, tuple(size * times for size, times in zip(spread, multiples, strict=True)))
    tiled = b.emit("Tile", [x, b.const(multiples)], result, span=x.span)
    return b.op("Reshape", tiled, mostly(b, (batch, height * multiples[2], -1, depth), (-1,)))


@stage
def remove_stack_slice_same_axis(b: Builder) -> Value:
    x, count = b.varying(rank=range(3), filled=True), b.choices.between(1, 3)
    axis = b.choices.between(0, x.rank)
    values = [x, *(b.operand(x.dtype, x.shape) for _ in range(count - 1))]
    stack = b.op("Pack", b.choices.shuffled(values), axis=axis - b.choices.pick((0, x.rank + 1)))
    axis = mostly(b, axis, *range(stack.rank))
    at = b.choices.below(stack.shape[axis])
    if b.choices.chance(0.3):
        sizes = [1 if each == axis else b.choices.pick((-1, size)) for each, size in enumerate(stack.shape)]
        return b.op("Slice", stack, [at * (each == axis) for each in range(stack.rank)], sizes)
    item = b.choices.pick((at, at - stack.shape[axis], slice(at, at + 1), slice(at, None), slice(None, 1)))
    subscript = [item if each == axis else slice(None) for each in range(stack.rank)]
    if b.choices.chance(0.3):
        subscript[b.choices.below(stack.rank)] = b.choices.pick((slice(None, None, -1), slice(1, None), 0))
    spellings = (subscript, subscript[: axis + 1], [..., *subscript[axis:]], [None, *subscript])
    return b.op("StridedSlice", stack, b.choices.pick(spellings))


def _segment_reduction(b: Builder) -> str:
    return f"SparseSegment{b.choices.pick(('Sum', 'Mean', 'SqrtN'))}{mostly(b, '', 'WithNumSegments')}"


def _row_numbers(b: Builder, rows: int, dtype: str) -> Value:
    numbers = [b.choices.below(rows) for _ in range(b.choices.between(1, 5))]
    return b.fed(numbers, dtype)


@stage
def simplify_embedding_lookup(b: Builder) -> Value:
    op, rows = _segment_reduction(b), b.choices.between(2, 4)
    dtype, shape = b.dtype_for(op, among=FLOATS), (rows, mostly(b, rows, 1, 5))
    if b.choices.chance(0.12):
        return _lookup_of_columns(b, op, b.operand(dtype, shape))
    ids = _row_numbers(b, min(shape), mostly(b, b.choices.pick(("int32", "int64")), "int16"))
    distinct, positions = _unique(b, ids)
    # The matcher asks which node gives the rows to gather, and not which of its outputs.
    taken = mostly(b, distinct, positions)
    gathered, way = Type(dtype, (-1, shape[1])), b.choices.pick(("GatherV2", "Gather", "ResourceGather"))
    if way == "ResourceGather":
        handle = state.variable(b, dtype, shape).handle
        with b.on(""):
            table = b.effect(way, [handle, taken], [gathered], span=spans.around(256))[1][0]
    else:
        params = b.operand(dtype, shape)
        axis = [b.const(mostly(b, 0, -2), mostly(b, "int32", "int64"))] if way == "GatherV2" else []
        table = b.emit(way, [params, taken, *axis], gathered, span=params.span)
    return _reduce_rows(b, op, table, positions, b.const([0] * ids.size))


def _lookup_of_columns(b: Builder, op: str, params: Value) -> Value:
    """The stage must decline a Gather along any axis but the first."""
    rows, count = params.shape[0], min(params.shape)
    distinct, positions = _unique(b, b.fed(b.choices.shuffled(range(count)), "int32"))
    inputs = [params, distinct, b.const(b.choices.pick((1, -1)))]
    table = b.emit("GatherV2", inputs, Type(params.dtype, (rows, count)), span=params.span)
    return _reduce_rows(b, op, table, positions, b.const([0] * count))


def _unique(b: Builder, ids: Value) -> list[Value]:
    outputs = [Type(ids.dtype, (-1,)), Type(mostly(b, "int32", "int64"), ids.shape)]
    axis = b.choices.subset([b.const([mostly(b, 0, -1)], mostly(b, "int32", "int64"))], 0.3)
    return b.emit_all("UniqueV2" if axis else "Unique", [ids, *axis], outputs)[1]


def _reduce_rows(b: Builder, op: str, table: Value, rows: Value, segments: Value) -> Value:
    """Into one segment."""
    count = [b.const(1)] if op.endswith("WithNumSegments") else []
    result = Type(table.dtype, (1, *table.shape[1:]))
    return b.emit(
        op, [table, rows, segments, *count], result, span=spans.around(rows.size * table.span.reach)
    )


@stage
def remove_cast_into_segment_reduction(b: Builder) -> Value:
    op, sources = _segment_reduction(b), ("int64", "int32", "int64", "int32", "uint8", "int16", "float32")
    table = subject(b, op, among=FLOATS, rank=NOT_SCALAR, filled=True, domain=Span(-8, 8))
    rows = _row_numbers(b, table.shape[0], b.choices.pick(sources))
    segments = b.fed([0] * rows.size, b.choices.pick(sources))
    rows, segments = (b.op("Cast", each, mostly(b, "int32", "int64")) for each in (rows, segments))
    if b.choices.chance(0.15):  # A cast that narrows may change a value.
        rows = b.op("Cast", b.fed([b.choices.below(2) << 32] * rows.size, "int64"), "int32")
    return _reduce_rows(b, op, table, rows, segments)
