"""The ops that stand for one of XLA's instructions. Outside a compiled function each is compiled alone."""

from collections.abc import Mapping, Sequence

from grapfuzz.corpus.case import FLOATS, INTEGERS, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, MODEST
from grapfuzz.generators.ops.matrices import products
from grapfuzz.generators.ops.use import NOT_SCALAR, Form, Use, require

_THREE_FRY = 1


def _message(fields: Mapping[int, Sequence[int]]) -> str:
    """A protocol buffer of small integers, by the numbers that xla_data.proto gives its fields."""
    return "".join(chr(field << 3) + chr(each) for field, numbers in fields.items() for each in numbers)


def copy(o: Use) -> Value:
    x = o.first(None) if o.spec.attrs["T"].type == "type" else o.b.operand()
    return o.emit([x], x.shape, x.dtype, x.span)


def sort(o: Use) -> Value:
    x = o.first(None, NOT_SCALAR, among=INTEGERS + FLOATS)
    require(x.span != ANY)  # NaNs have no order.
    return o.emit([x], x.shape)


def sort_by_key(o: Use) -> Value:
    """The keys differ, as the sort is not stable."""
    count = o.choices.between(1, 9)
    keys = o.data_index(o.choices.shuffled(range(count)), dtype=o.dtype("K"))
    values = o.b.operand(o.dtypes("V"), (count,))
    return o.emit_all([keys, values], [keys.type, values.type], spans.hull(keys.span, values.span))


def window(o: Use) -> Value:
    """A start beyond the bounds is clamped."""
    x = o.first(None, NOT_SCALAR, filled=True)
    sizes = tuple(o.choices.between(1, size) for size in x.shape)
    starts = o.data_index([o.position(size, may_stray=True) for size in x.shape], "Tindices")
    if "Update" in o.op:
        return o.emit([x, o.other(None, sizes), starts], x.shape)
    return o.emit([x, starts, o.b.const(sizes, starts.dtype)], sizes)


def gather(o: Use) -> Value:
    x, count = o.first(None, range(1, 4), filled=True), o.choices.between(1, 3)
    sizes, axis = tuple(o.choices.between(1, size) for size in x.shape), o.choices.below(x.rank)
    starts = o.data_index([[o.position(x.shape[axis], may_stray=True)] for _ in range(count)], "Tindices")
    numbers = _message({1: range(1, x.rank + 1), 3: [axis], 4: [1]})
    o.attrs.update(dimension_numbers=numbers, indices_are_sorted=False)
    return o.emit([x, starts, o.b.const(sizes, starts.dtype)], (count, *sizes))


def pad(o: Use) -> Value:
    """At both ends, where it may also cut, and between the elements."""
    x = o.first(None, range(1, 4), filled=True)
    low, high, inner = ([o.choices.between(least, 2) for _ in x.shape] for least in (-1, -1, 0))
    shape = [a + b + size + c * (size - 1) for a, b, c, size in zip(low, high, inner, x.shape, strict=True)]
    require(min(shape) >= 0)
    return o.emit([x, o.other(None, ()), *map(o.b.const, (low, high, inner))], shape)


def dot(o: Use) -> Value:
    x = o.first(None, range(1, 4), attr="LhsT" if "V2" in o.op else "T", filled=True, domain=MODEST)
    axis, width = o.choices.below(x.rank), o.choices.between(1, 3)
    y = o.other(None, (x.shape[axis], width), domain=MODEST)
    if "Einsum" in o.op:
        letters = "abc"[: x.rank]
        o.attrs["equation"] = f"{letters},{letters[axis]}z->{letters.replace(letters[axis], '')}z"
    else:
        o.attrs.update(dimension_numbers=_message({1: [axis], 2: [0]}), precision_config="")
    return o.emit([x, y], (*x.shape[:axis], *x.shape[axis + 1 :], width), span=products(x, y, x.size))


def convolution(o: Use) -> Value:
    """Along one axis. The input may be dilated too, and the padding negative."""
    x = o.first(
        None, 3, attr="LhsT" if "V2" in o.op else "T", among=INTEGERS + FLOATS, filled=True, domain=MODEST
    )
    width, features, stride, spread, rate = (o.choices.between(1, 3) for _ in range(5))
    kernel = o.other(None, (width, x.shape[2], features), domain=MODEST)
    padding = [o.choices.between(-1, 2) for _ in "ab"]
    room = (x.shape[1] - 1) * spread + sum(padding) - (width - 1) * rate
    require(room >= 0)
    axes = {3: [1], 4: [2], 6: [0], 7: [0], 8: [2], 9: [0], 10: [2], 11: [1], 12: [1]}
    o.attrs.update(dimension_numbers=_message(axes), precision_config="")
    sliding = [
        o.b.const([stride]),
        o.b.const([padding]),
        o.b.const([spread]),
        o.b.const([rate]),
        o.b.const(1),
    ]
    inputs = [x, kernel, *sliding]
    return o.emit(inputs, (x.shape[0], room // stride + 1, features), span=products(x, kernel, kernel.size))


def broadcast_helper(o: Use) -> Value:
    x = o.first(None, range(2, 4))
    axis = o.choices.below(x.rank)
    y = o.other(None, (x.shape[axis],))
    widened = tuple(size if each == axis else 1 for each, size in enumerate(x.shape))
    return o.emit_all([x, y, o.b.const([axis])], [x.type, Type(x.dtype, widened)])


def reduce_precision(o: Use) -> Value:
    x = o.first(None, among=FLOATS, domain=MODEST)
    o.attrs.update(exponent_bits=o.choices.pick((8, 5, 4)), mantissa_bits=o.choices.pick((7, 10, 2, 0)))
    return o.emit([x], x.shape, span=spans.around(2 * x.span.reach))


def eigenvalues(o: Use) -> Value:
    """Of a diagonal matrix. They come before the vectors."""
    diagonal = o.first(None, 1, among=("float32", "float64"), filled=True, domain=MODEST)
    require(diagonal.size <= 6 and diagonal.span != ANY)
    matrix = o.b.op("MatrixDiag", diagonal)
    o.attrs.update(max_iter=100, epsilon=1e-7)
    o.attrs.update({"precision_config": ""} if "Svd" in o.op else {"lower": o.choices.chance(0.5)})
    vectors = [Type(matrix.dtype, None)] * (len(o.spec.outputs) - 1)
    return o.emit_all([matrix], [diagonal.type, *vectors], spans.around(diagonal.span.reach))


def random_bits(o: Use) -> Value:
    state, shape = o.b.operand("uint64", (2,)), o.b.shape(range(1, 3), filled=True)
    outputs = [state.type, Type(o.dtype("dtype", ("uint32", "uint64")), shape)]
    return o.emit_all([o.b.const(_THREE_FRY), state, o.b.const(shape)], outputs, ANY)


FORMS: dict[str, Form] = {
    **dict.fromkeys(("XlaOptimizationBarrier", "XlaSharding"), copy),
    **dict.fromkeys(("XlaDynamicSlice", "XlaDynamicUpdateSlice"), window),
    **dict.fromkeys(("XlaDot", "XlaDotV2", "XlaEinsum"), dot),
    **dict.fromkeys(("XlaConv", "XlaConvV2"), convolution),
    **dict.fromkeys(("XlaSelfAdjointEig", "XlaSvd"), eigenvalues),
    "XlaBroadcastHelper": broadcast_helper,
    "XlaGather": gather,
    "XlaKeyValueSort": sort_by_key,
    "XlaPad": pad,
    "XlaReducePrecision": reduce_precision,
    "XlaRngBitGenerator": random_bits,
    "XlaSort": sort,
}
