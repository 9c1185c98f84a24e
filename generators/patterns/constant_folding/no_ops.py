"""Ops that constant folding finds to do nothing, given their constant operands and their shapes."""

from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import references, state
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.constant_folding.algebra import fold
from grapfuzz.generators.patterns.parts import NOT_SCALAR, mostly, subject


def _thin(b: Builder, op: str) -> Value:
    """A value with many axes of length 1."""
    return subject(b, op, shape=parts.narrowed(b, b.shape(NOT_SCALAR)))


@fold
def remove_split_or_split_v(b: Builder) -> Value:
    x = b.varying(rank=NOT_SCALAR)
    axis = b.choices.between(-x.rank, x.rank - 1)
    if b.choices.chance(0.5):
        return b.op("Split", x, axis, num_split=1)
    return b.op("SplitV", x, [x.shape[axis]], axis)


@fold
def remove_shuffle_or_transpose(b: Builder) -> Value:
    op = mostly(b, "Transpose", "ConjugateTranspose")
    x = _thin(b, op)
    ones = iter(b.choices.shuffled(axis for axis, size in enumerate(x.shape) if size == 1))
    return b.op(op, x, mostly(b, [next(ones) if n == 1 else axis for axis, n in enumerate(x.shape)], None))


@fold
def remove_random_shuffle(b: Builder) -> Value:
    return b.op("RandomShuffle")


@fold
def remove_reverse(b: Builder) -> Value:
    x = _thin(b, "ReverseV2")
    axes = [axis for axis, size in enumerate(x.shape) if b.choices.chance(0.7 if size == 1 else 0.15)]
    return b.op("ReverseV2", x, [axis - b.choices.pick((0, x.rank)) for axis in axes])


@fold
def simplify_slice(b: Builder) -> Value:
    x = b.varying(rank=NOT_SCALAR)
    begin = [int(size > 0 and b.choices.chance(0.1)) for size in x.shape]
    sizes = [b.choices.pick((-1, size - start)) for size, start in zip(x.shape, begin, strict=True)]
    return b.op("Slice", x, begin, sizes)


@fold
def simplify_strided_slice(b: Builder) -> Value:
    x = b.varying(rank=NOT_SCALAR)

    def whole(size: int) -> object:
        usual = b.choices.pick((slice(None), slice(0, size), slice(None, size), slice(0, None)))
        other = b.choices.pick((*x.shape, -1))
        return mostly(b, usual, slice(None, None, -1), slice(0, other), slice(1, None), slice(None, None, 2))

    items = [whole(size) for size in x.shape]
    start = b.choices.between(0, x.rank)
    end = b.choices.between(start, x.rank)
    spellings = (items, items[: start or 1], [*items[:start], ..., *items[end:]])
    return b.op("StridedSlice", x, b.choices.pick(spellings))


@fold
def simplify_tile(b: Builder) -> Value:
    x = subject(b, "Tile", rank=NOT_SCALAR)
    return b.op("Tile", x, [mostly(b, 1, 1, 2, 0) for _ in x.shape])


@fold
def simplify_pad(b: Builder) -> Value:
    op = b.choices.pick(("Pad", "PadV2"))
    x = subject(b, op, rank=NOT_SCALAR)
    return b.op(op, x, [[int(b.choices.chance(0.06)) for _ in "ab"] for _ in x.shape])


@fold
def simplify_squeeze(b: Builder) -> Value:
    return b.op("Squeeze", b.varying())


@fold
def simplify_pack(b: Builder) -> Value:
    return b.op("Pack", [subject(b, "Pack", rank=range(4))])


@fold
def simplify_reduction(b: Builder) -> Value:
    op = b.available(*parts.REDUCTIONS, "EuclideanNorm")
    x = _thin(b, op) if b.choices.chance(0.7) else subject(b, op, shape=(1,) * b.choices.below(4))
    axes = [axis for axis, size in enumerate(x.shape) if b.choices.chance(0.7 if size == 1 else 0.1)]
    return b.op(op, x, [axis - b.choices.pick((0, x.rank)) for axis in axes])


@fold
def simplify_reshape(b: Builder) -> Value:
    x = b.varying()
    shape = list(mostly(b, x.shape, x.shape[::-1]))
    if x.size and shape and b.choices.chance(0.5):
        shape[b.choices.below(x.rank)] = -1
    return b.op("Reshape", x, shape)


@fold
def simplify_select(b: Builder) -> Value:
    op = b.available("Select", "SelectV2")
    x = subject(b, op)
    if op == "Select":
        shapes = x.shape, b.choices.pick((x.shape, (), x.shape[:1]))
    else:
        shapes = parts.partner_shape(b, x.shape), parts.partner_shape(b, x.shape)
    condition = parts.uniform(b, b.choices.below(2), Value("", "bool", x.shape), shapes[1])
    return b.op(op, condition, *b.choices.shuffled([x, b.operand(x.dtype, shapes[0])]))


@fold
def remove_redundant_variable_updates(b: Builder) -> Value:
    variable = state.some_variable(b)
    if b.choices.chance(0.4):
        state.sparse_access(b, variable)
    op = b.choices.pick(("AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp"))
    state.update(b, variable, b.const(mostly(b, 0, 1), variable.dtype, variable.shape), op=op)
    return state.read(b, variable)


@pattern("constant_folding", "SimplifyArithmeticOperations", runtime="session")
def simplify_arithmetic_on_a_reference(b: Builder) -> list[Value]:
    """What does nothing to a variable has to become a Snapshot, and not the variable itself."""
    return references.use(b)
