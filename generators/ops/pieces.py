"""Ops that join, cut and pad tensors."""

from collections.abc import Sequence

from grapfuzz.corpus.case import Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.tensors import resized
from grapfuzz.generators.ops.use import NOT_SCALAR, Form, Ints, Operand, Use, require

Paddings = Sequence[Sequence[int]] | None


def concat(o: Use, values: Sequence[Value] | None = None, axis: int | None = None) -> Value:
    first = o.first(values[0] if values else None, NOT_SCALAR)
    axis = o.axis(axis, first.rank)
    if not values:
        sizes = [o.choices.pick((first.shape[axis], 1, 2, 3)) for _ in range(o.choices.between(1, 3))]
        values = o.choices.shuffled([first, *(o.other(None, resized(first.shape, axis, n)) for n in sizes)])
    for each in values:
        require(each.rank == first.rank)
        o.other(each, resized(first.shape, axis, each.shape[axis]))
    inputs = [*values, o.index(axis, "Tidx")] if o.op == "ConcatV2" else [o.index(axis % first.rank), *values]
    return o.emit(inputs, resized(first.shape, axis, sum(each.shape[axis] for each in values)))


def pack(o: Use, values: Sequence[Value] | None = None) -> Value:
    first = o.first(values[0] if values else None, range(5))
    rest = values[1:] if values else [None] * o.choices.below(4)
    values = [first, *(o.other(each, first.shape) for each in rest)]
    at = o.attr("axis", [o.axis(None, first.rank + 1)]) % (first.rank + 1)
    return o.emit(values, (*first.shape[:at], len(values), *first.shape[at:]))


def unpack(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    shape = list(x.shape)
    count = shape.pop(o.axis(o.attr("axis", [o.axis(None, x.rank)]), x.rank))
    require(0 < count <= 9)
    return o.emit_all([x], [Type(x.dtype, tuple(shape))] * count, x.span)


def split(o: Use, x: Operand = None, axis: int | None = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    axis = o.axis(axis, x.rank)
    count = o.attr("num_split", [each for each in (2, 1, 3, 4) if x.shape[axis] % each == 0])
    require(x.shape[axis] % count == 0)
    piece = Type(x.dtype, resized(x.shape, axis, x.shape[axis] // o.attrs.pop("num_split")))
    return o.emit_all([o.index(axis), x], [piece] * count, x.span)


def split_v(o: Use, x: Operand = None, sizes: Ints = None, axis: int | None = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    axis = o.axis(axis, x.rank)
    if sizes is None:
        cuts = sorted(o.choices.between(0, x.shape[axis]) for _ in range(o.choices.below(3)))
        sizes = [end - start for start, end in zip([0, *cuts], [*cuts, x.shape[axis]], strict=True)]
    require(sum(sizes) == x.shape[axis])
    pieces = [Type(x.dtype, resized(x.shape, axis, size)) for size in sizes]
    told = [*sizes[:-1], -1] if len(sizes) > 1 and o.choices.chance(0.2) else sizes
    axis = axis % x.rank if o.b.is_v1 else axis
    return o.emit_all([x, o.index(told, "Tlen"), o.index(axis)], pieces, x.span)


def plain_slice(o: Use, x: Operand = None, begin: Ints = None, size: Ints = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    if begin is None:
        begin = [o.choices.pick((0, o.choices.below(max(length, 1)))) for length in x.shape]
    left = [length - start for length, start in zip(x.shape, begin, strict=True)]
    if size is None:
        size = [o.choices.pick((most, -1, o.choices.between(min(most, 1), most))) for most in left]
    shape = [most if each == -1 else each for each, most in zip(size, left, strict=True)]
    require(all(0 <= each <= most for each, most in zip(shape, left, strict=True)))
    dtype = o.index_dtype("Index")
    return o.emit([x, o.index(begin, dtype=dtype), o.index(size, dtype=dtype)], shape, span=x.span)


# As between Python's brackets: an integer, a slice, None for a new axis, or an ellipsis.
Subscript = Sequence[object]


def _draw_subscript(o: Use, shape: Shape) -> Subscript:
    def item(length: int) -> object:
        way = o.choices.below(5)
        if way == 4 and length:
            return o.choices.between(-length, length - 1)
        if way < 2:
            return slice(None) if way == 0 else slice(0, length)
        ends = [o.choices.pick((None, o.choices.between(-length - 1, length + 1))) for _ in "ab"]
        return slice(ends[0], ends[1], o.choices.pick((1, 1, 2, -1, 3, -2)))

    count = o.choices.between(1, len(shape))
    if o.choices.chance(0.2):
        return [..., *map(item, shape[len(shape) - count + 1 :])]
    items = list(map(item, shape[:count]))
    if len(shape) < 4 and o.choices.chance(0.15):
        items.insert(o.choices.below(count + 1), None)
    return items


def strided(o: Use, shape: Shape, subscript: Subscript | None) -> tuple[list[Value], Shape]:
    """Sets the masks, and gives the operands begin, end and strides with the shape of the slice."""
    subscript = _draw_subscript(o, shape) if subscript is None else subscript
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
    rows, result, left = [], [], list(shape)
    for position, item in enumerate(subscript):
        row, bit = (0, 0, 1), 1 << position
        if item is None:
            masks["new_axis"] |= bit
            result.append(1)
        elif isinstance(item, slice):
            require(left)
            masks["begin"] |= bit * (item.start is None)
            masks["end"] |= bit * (item.stop is None)
            row = (item.start or 0, item.stop or 0, item.step or 1)
            result.append(len(range(left.pop(0))[item]))
        elif isinstance(item, int):
            require(left and -left[0] <= item < left.pop(0))
            masks["shrink_axis"] |= bit
            row = (item, item + 1, 1)
        else:
            masks["ellipsis"] |= bit
            skipped = len(left) - sum(each is not None for each in subscript[position + 1 :])
            result, left = result + left[:skipped], left[skipped:]
        rows.append(row)
    o.attrs.update({f"{name}_mask": mask for name, mask in masks.items() if mask})
    dtype = o.index_dtype("Index")
    return [o.index(column, dtype=dtype) for column in zip(*rows, strict=True)], (*result, *left)


def strided_slice(o: Use, x: Operand = None, subscript: Subscript | None = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    bounds, shape = strided(o, x.shape, subscript)
    return o.emit([x, *bounds], shape, span=x.span)


def strided_slice_grad(o: Use) -> Value:
    whole = o.b.shape(range(1, 4), filled=True)
    bounds, shape = strided(o, whole, None)
    gradient = o.first(None, shape=shape, filled=True)
    return o.emit([o.index(whole, dtype=bounds[0].dtype), *bounds, gradient], whole)


def pad(o: Use, x: Operand = None, paddings: Paddings = None, value: Operand = None) -> Value:
    is_mirror = o.op == "MirrorPad"
    x = o.first(x, NOT_SCALAR, filled=is_mirror)
    if paddings is None:
        # A reflection leaves the edge out.
        most = [min(3, size - (o.attr("mode") == "REFLECT")) if is_mirror else 2 for size in x.shape]
        paddings = [[o.choices.pick((0, o.choices.between(0, each))) for _ in "ab"] for each in most]
    o.attr("mode")
    inputs = [x, o.index(paddings, "Tpaddings"), *([o.other(value, ())] if o.op == "PadV2" else [])]
    return o.emit(inputs, [size + sum(pair) for size, pair in zip(x.shape, paddings, strict=True)])


def mirror_pad_grad(o: Use, x: Operand = None) -> Value:
    x = o.first(x, range(1, 4), filled=True)
    most = [(size - (o.attr("mode") == "REFLECT")) // 3 for size in x.shape]
    paddings = [[o.choices.between(0, each) for _ in "ab"] for each in most]
    shape = [size - sum(pair) for size, pair in zip(x.shape, paddings, strict=True)]
    return o.emit([x, o.index(paddings, "Tpaddings")], shape, span=spans.around(27 * x.span.reach))


def reverse(o: Use, x: Operand = None, axes: Ints = None) -> Value:
    x = o.first(x, NOT_SCALAR)
    axes = o.choices.subset(range(x.rank)) if axes is None else axes
    if o.op == "Reverse":
        return o.emit([x, o.index([axis in axes for axis in range(x.rank)], dtype="bool")], x.shape)
    return o.emit([x, o.index(axes, "Tidx")], x.shape, span=x.span)


def reverse_sequence(o: Use, x: Operand = None) -> Value:
    x = o.first(x, range(2, 6), filled=True)
    batch, along = o.choices.shuffled(range(x.rank))[:2]
    require(x.shape[batch] <= 64)
    o.attrs.update(batch_dim=batch, seq_dim=along)
    lengths = [o.choices.between(0, x.shape[along]) for _ in range(x.shape[batch])]
    return o.emit([x, o.index(lengths, "Tlen")], x.shape, span=x.span)


def roll(o: Use, x: Operand = None) -> Value:
    x = o.first(x, NOT_SCALAR, filled=True)
    count = o.choices.pick((None, None, 1, 2, 3))  # Several shifts may name one axis.
    pairs = [(o.choices.between(-7, 7), o.axis(None, x.rank)) for _ in range(count or 1)]
    shifts, axes = zip(*pairs, strict=True) if count else pairs[0]
    shift, axis = o.index(shifts, "Tshift"), o.index(axes, "Taxis")
    return o.emit([x, shift, axis], x.shape, span=x.span)


def one_hot(o: Use, indices: Operand = None) -> Value:
    on, depth = o.first(None, 0), o.choices.pick((2, 1, 3, 4, 0))
    indices = indices or o.b.operand(o.dtypes("TI", ("int32", "int64", "uint8")), rank=range(4), filled=True)
    at = o.attr("axis", range(-1, indices.rank + 1)) % (indices.rank + 1)
    shape = (*indices.shape[:at], depth, *indices.shape[at:])
    return o.emit([indices, o.index(depth), on, o.other(None, ())], shape)


FORMS: dict[str, Form] = {
    **dict.fromkeys(("Concat", "ConcatV2"), concat),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad"), pad),
    **dict.fromkeys(("Reverse", "ReverseV2"), reverse),
    "MirrorPadGrad": mirror_pad_grad,
    "OneHot": one_hot,
    "Pack": pack,
    "ReverseSequence": reverse_sequence,
    "Roll": roll,
    "Slice": plain_slice,
    "Split": split,
    "SplitV": split_v,
    "StridedSlice": strided_slice,
    "StridedSliceGrad": strided_slice_grad,
    "Unpack": unpack,
}
