"""Ops that tell, make or change a shape, and leave the elements as they are."""

import math
from collections.abc import Sequence

from grapfuzz.corpus.case import DTYPES, Shape, Type
from grapfuzz.generators.building import spans, tensors
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import Span
from grapfuzz.generators.ops.use import NOT_SCALAR, Form, Ints, Operand, Use, require


def _regrouped(o: Use, x: Value) -> Shape:
    """Another shape of the same size, or the same one."""
    if o.choices.chance(0.15) or not x.size:
        return tuple(o.choices.shuffled(x.shape)) if not x.size else x.shape
    left, sizes = x.size, []
    for _ in range(o.choices.below(4)):
        sizes.append(o.choices.pick([size for size in range(1, 9) if left % size == 0]))
        left //= sizes[-1]
    return (*sizes, left) if left > 1 or o.choices.chance(0.5) else tuple(sizes)


def reshape(o: Use, x: Operand = None, shape: Ints = None, *, like: Operand = None) -> Value:
    """To `shape`, in which -1 may stand for one size; or to the run-time shape of `like`."""
    x = o.first(x)
    if like:
        require(like.size == x.size)
        return o.emit([x, o.b.op("Shape", like)], like.shape, span=x.span)
    if shape is None:
        shape = list(_regrouped(o, x))
        if shape and x.size and o.choices.chance(0.3):
            shape[o.choices.below(len(shape))] = -1
    known = abs(math.prod(shape))
    require(known or -1 not in shape)
    result = [x.size // known if size == -1 else size for size in shape]
    require(math.prod(result) == x.size)
    return o.emit([x, o.index(shape, "Tshape")], result, span=x.span)


def expand_dims(o: Use, x: Operand = None, axis: int | None = None) -> Value:
    x = o.first(x, range(5))
    axis = o.axis(axis, x.rank + 1)
    at = axis % (x.rank + 1)
    return o.emit([x, o.index(axis, "Tdim")], (*x.shape[:at], 1, *x.shape[at:]), span=x.span)


def squeeze(o: Use, x: Operand = None) -> Value:
    x = o.first(x)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    named = o.attr("squeeze_dims", [[axis - o.choices.pick((0, x.rank)) for axis in o.choices.subset(ones)]])
    gone = [axis % x.rank for axis in named] or ones
    require(set(gone) <= set(ones))
    return o.emit([x], [size for axis, size in enumerate(x.shape) if axis not in gone], span=x.span)


def transpose(o: Use, x: Operand = None, perm: Ints = None) -> Value:
    x = o.first(x, None if perm is None else len(perm))
    require(x.rank > 1 or not (o.b.is_v1 and o.op == "ConjugateTranspose"))
    perm = o.choices.shuffled(range(x.rank)) if perm is None else perm
    if o.b.kernels.release >= (2, 18) and o.choices.chance(0.1):  # Older kernels count only from the front.
        perm = [axis - o.choices.pick((0, x.rank)) for axis in perm]
    return o.emit([x, o.index(perm, "Tperm")], [x.shape[axis] for axis in perm], span=x.span)


def broadcast_to(o: Use, x: Operand = None, shape: Ints = None) -> Value:
    x = o.first(x, range(6))
    if shape is None:
        shape = tensors.broadcast(x.shape, tensors.draw_partner(o.choices, x.shape))
    require(tensors.broadcast(x.shape, tuple(shape)) == tuple(shape) and len(shape) <= 5)
    return o.emit([x, o.index(shape, "Tidx")], shape, span=x.span)


def tile(o: Use, x: Operand = None, multiples: Ints = None) -> Value:
    x = o.first(x, NOT_SCALAR if multiples is None else len(multiples))
    require(x.rank <= 5)
    if multiples is None:
        multiples = [o.choices.weighted({1: 20, 2: 9, 3: 3, 0: 1}) for _ in x.shape]
    shape = [size * times for size, times in zip(x.shape, multiples, strict=True)]
    return o.emit([x, o.index(multiples, "Tmultiples")], shape, span=x.span)


def fill(o: Use, shape: Ints = None, value: Operand = None) -> Value:
    value = o.first(value, 0)
    shape = o.b.shape() if shape is None else shape
    return o.emit([o.index(shape, "index_type"), value], shape, span=value.span)


def host_constant(o: Use) -> Value:
    value = o.b.constant(o.dtype("dtype"), o.b.shape())
    o.attrs["value"] = o.b.nodes[value.node].attrs["value"]
    return o.emit([], value.shape, value.dtype, value.span)


def measure(o: Use, x: Operand = None) -> Value:
    x = o.first(x)
    shape = (x.rank,) if o.op == "Shape" else ()
    span = spans.of({"Shape": x.shape, "Size": [x.size], "Rank": [x.rank]}[o.op])
    return o.emit([x], shape, o.index_dtype("out_type"), span)


def shape_n(o: Use, values: Sequence[Value] | None = None) -> Value:
    first = o.first(values[0] if values else None)
    values = values or [first, *(o.b.operand(first.dtype) for _ in range(o.choices.between(1, 2)))]
    dtype = o.index_dtype("out_type")
    span = spans.of(size for each in values for size in each.shape)
    return o.emit_all(values, [Type(dtype, (each.rank,)) for each in values], span)


def identity_n(o: Use, values: Sequence[Value] | None = None) -> Value:
    values = values or [o.b.operand() for _ in range(o.choices.between(1, 3))]
    return o.emit_all(values, [each.type for each in values], spans.hull(*(each.span for each in values)))


def broadcast_args(o: Use, x: Operand = None, y: Operand = None) -> Value:
    """On the shapes of two values."""
    x = x or o.b.operand()
    y = y or o.b.operand(x.dtype, tensors.draw_partner(o.choices, x.shape))
    shape, dtype = tensors.broadcast(x.shape, y.shape), o.index_dtype("T")
    inputs = [o.b.op("Shape", each, out_type=dtype) for each in (x, y)]
    if o.choices.chance(0.3):
        inputs[1] = o.b.const(y.shape, dtype, (y.rank,))
    if o.op == "BroadcastArgs":
        return o.emit(inputs, (len(shape),), dtype, spans.of(shape))
    # Which axes of length 1 are listed is not specified, so the lists are only good for reducing over.
    side = o.choices.below(2)
    axes = o.b.outputs(o.emit_all(inputs, [Type(dtype, (-1,))] * 2, Span(0, len(shape))))[side]
    whole = o.b.operand(o.b.dtype_for("Sum"), shape)
    span = spans.around(whole.span.reach * whole.size)
    summed = o.b.emit("Sum", [whole, axes], Type(whole.dtype, None), span=span)
    return o.b.emit("Reshape", [summed, inputs[side]], Type(whole.dtype, (x, y)[side].shape), span=span)


def number_range(o: Use) -> Value:
    dtype = o.dtype("Tidx", DTYPES if o.b.is_compiled else ("int32", "int64", "float32", "float64"))
    start, step, count = o.choices.between(-2, 2), o.choices.pick((1, 2, -1, -3)), o.choices.between(0, 6)
    short = o.choices.below(abs(step)) if count else 0  # The limit need not be a whole number of steps away.
    limit = start + step * count - (short if step > 0 else -short)
    inputs = [o.index(each, dtype=dtype) for each in (start, limit, step)]
    return o.emit(inputs, (count,), dtype, spans.around(20))


def lin_space(o: Use) -> Value:
    start, count = o.first(None, 0), o.choices.pick((2, 3, 5, 1))
    return o.emit([start, o.other(None, ()), o.index(count, "Tidx")], (count,))


def invert_permutation(o: Use, perm: Ints = None) -> Value:
    perm = perm or o.choices.shuffled(range(o.choices.between(1, 5)))
    value = o.index(perm, "T")
    return o.emit([value], value.shape, value.dtype)


def concat_offset(o: Use) -> Value:
    shape = o.b.shape(NOT_SCALAR)
    axis = o.axis(None, len(shape))
    shapes = [
        o.index(tensors.resized(shape, axis, o.choices.below(4))) for _ in range(o.choices.between(2, 3))
    ]
    return o.emit_all([o.index(axis), *shapes], [each.type for each in shapes], spans.MODEST)


def data_format(o: Use) -> Value:
    o.attr("src_format", ("NHWC", "NCHW"))
    o.attr("dst_format", ("NCHW", "NHWC"))
    axes = [axis - o.choices.pick((0, 0, 4)) for axis in o.choices.shuffled(range(4))]
    value = o.data_index(axes, "T")
    return o.emit([value], value.shape, value.dtype, spans.SMALL)


def stateless_random(o: Use, shape: Ints = None) -> Value:
    shape = o.b.shape() if shape is None else shape
    seed = o.index([o.choices.below(4), 1], "Tseed")
    require("XLA" not in o.b.runs_on)  # Its streams differ from the CPU's.
    return o.emit([o.index(shape, "T"), seed], shape, o.dtype("dtype"), spans.around(8))


def random_shuffle(o: Use, x: Operand = None) -> Value:
    x = x or o.b.operand(o.dtypes(), o.choices.pick(((), (1,), (1, 3))))
    require(o.first(x).shape[:1] in ((), (0,), (1,)))  # With more rows the result would be random.
    return o.emit([x], x.shape, span=x.span)


FORMS: dict[str, Form] = {
    **dict.fromkeys(("Transpose", "ConjugateTranspose"), transpose),
    **dict.fromkeys(("Shape", "Size", "Rank"), measure),
    **dict.fromkeys(("BroadcastArgs", "BroadcastGradientArgs"), broadcast_args),
    **dict.fromkeys(("DataFormatDimMap", "DataFormatVecPermute"), data_format),
    **dict.fromkeys(
        ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"), stateless_random
    ),
    "BroadcastTo": broadcast_to,
    "ConcatOffset": concat_offset,
    "ExpandDims": expand_dims,
    "Fill": fill,
    "HostConst": host_constant,
    "IdentityN": identity_n,
    "InvertPermutation": invert_permutation,
    "LinSpace": lin_space,
    "RandomShuffle": random_shuffle,
    "Range": number_range,
    "Reshape": reshape,
    "ShapeN": shape_n,
    "Squeeze": squeeze,
    "Tile": tile,
}
