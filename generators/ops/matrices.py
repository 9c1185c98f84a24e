"""Products of matrices, their diagonals, and Fourier transforms."""

from grapfuzz.corpus.case import COMPLEX, Shape, Type
from grapfuzz.generators.building import spans, tensors
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import MODEST, Span
from grapfuzz.generators.ops.use import MATRICES, Form, Operand, Use, require


def products(x: Value, y: Value, count: int) -> Span:
    """The span of a sum of `count` products."""
    return spans.around(x.span.reach * y.span.reach * max(count, 1))


def _flipped(matrix: Shape, flip: bool) -> Shape:
    return matrix[::-1] if flip else matrix


def matmul(o: Use, x: Operand = None, y: Operand = None) -> Value:
    is_batched = o.op.startswith("Batch")
    flags = ("adj_x", "adj_y") if is_batched else ("transpose_a", "transpose_b")
    among = ("float32",) if o.op == "SparseMatMul" else o.dtypes("Tout" if o.op.endswith("V3") else "T")
    x = o.first(x, MATRICES if is_batched else 2, among=among, domain=MODEST)
    if y is not None:
        require(y.dtype == x.dtype and y.rank in (MATRICES if is_batched else (2,)))
        fitting = [
            (left, right)
            for left in (False, True)
            for right in (False, True)
            if _flipped(x.shape[-2:], left)[1] == _flipped(y.shape[-2:], right)[0]
            and (o.attrs.get(flags[0], left), o.attrs.get(flags[1], right)) == (left, right)
        ]
        o.attrs.update(zip(flags, o.choices.pick(fitting), strict=True))
    rows, inner = _flipped(x.shape[-2:], o.attr(flags[0], (False, False, True)))
    flip = o.attr(flags[1], (False, False, True))
    if y is None:
        batch = (
            x.shape[:-2] if o.op == "BatchMatMul" or x.rank == 2 else o.choices.pick((x.shape[:-2], (), (1,)))
        )
        y = o.other(
            None, (*batch, *_flipped((inner, tensors.draw_dimension(o.choices)), flip)), domain=MODEST
        )
    require(o.op != "BatchMatMul" or x.shape[:-2] == y.shape[:-2])
    shape = (*tensors.broadcast(x.shape[:-2], y.shape[:-2]), rows, _flipped(y.shape[-2:], flip)[1])
    return o.emit([x, y], shape, span=products(x, y, inner))


def einsum(o: Use, x: Operand = None) -> Value:
    """Each of x's axes is kept, summed alone, contracted or a batch; two of one size may be its diagonal."""
    x = o.first(x, range(1, 5), filled=True, domain=MODEST)
    first = list("abcd"[: x.rank])
    if x.rank > 1 and x.shape[0] == x.shape[-1] and o.choices.chance(0.15):
        first[-1] = first[0]
    sizes = dict(zip(first, x.shape, strict=True))
    inputs, terms, letters = [x], [first], list(sizes)
    if o.choices.chance(0.85):
        sizes["z"] = o.choices.between(1, 3)
        terms.append(o.choices.shuffled(o.choices.subset(sizes, 0.6)))
        inputs.append(o.other(None, tuple(sizes[letter] for letter in terms[1]), domain=MODEST))
        letters = list(dict.fromkeys(first + terms[1]))
    result = o.choices.shuffled(o.choices.subset(letters, 0.6))
    equation = f"{','.join(map(''.join, terms))}->{''.join(result)}"
    o.attrs["equation"] = (
        equation.replace("a", "...") if "a" in result and first.count("a") == 1 else equation
    )
    span = products(x, inputs[-1], 3 * x.size) if len(inputs) > 1 else spans.around(x.size * x.span.reach)
    return o.emit(inputs, [sizes[letter] for letter in result], span=span)


def cross(o: Use) -> Value:
    x = o.first(None, shape=(*o.b.shape(range(2)), 3), domain=MODEST)
    y = o.other(None, x.shape, domain=MODEST)
    return o.emit([x, y], x.shape, span=products(x, y, 2))


def diag(o: Use, x: Operand = None) -> Value:
    x = o.first(x, 1 if o.op == "Diag" else range(1, 4), filled=True)
    require(x.shape[-1] <= 33)
    return o.emit([x], (*x.shape, x.shape[-1]))


def diag_part(o: Use, x: Operand = None) -> Value:
    x = o.first(x, MATRICES, shape=(3, 3) if o.op == "DiagPart" else None, filled=True)
    require(o.op != "DiagPart" or x.shape == (x.shape[0],) * 2)
    shape = (*x.shape[:-2], min(x.shape[-2:]))
    if o.op == "MatrixSetDiag":
        return o.emit([x, o.other(None, shape)], x.shape)
    return o.emit([x], shape)


def _diagonals(o: Use, matrices: Shape) -> tuple[Value, Shape]:
    """A band of the matrices: the operand that names it, and the shape of its packed diagonals."""
    *batch, rows, columns = matrices
    low, high = sorted(o.choices.between(1 - rows, columns - 1) for _ in "ab")
    longest = min(rows + min(high, 0), columns - max(low, 0))
    o.attr("align")
    if low == high:
        return o.index(low, shape=o.choices.pick(((), (1,), (2,)))), (*batch, longest)
    return o.index([low, high]), (*batch, high - low + 1, longest)


def band_of(o: Use, x: Operand = None) -> Value:
    x = o.first(x, MATRICES, filled=True)
    band, shape = _diagonals(o, x.shape)
    if "Set" in o.op:
        return o.emit([x, o.other(None, shape), band], x.shape)
    return o.emit([x, band, o.other(None, ())], shape)


def from_band(o: Use) -> Value:
    whole = o.b.shape(range(2, 4), filled=True)
    band, shape = _diagonals(o, whole)
    return o.emit([o.first(None, shape=shape), band, *map(o.index, whole[-2:]), o.other(None, ())], whole)


def band_part(o: Use, x: Operand = None) -> Value:
    x = o.first(x, MATRICES, filled=True)
    dtype = o.index_dtype("Tindex")
    return o.emit([x, *(o.index(o.choices.between(-1, size), dtype=dtype) for size in x.shape[-2:])], x.shape)


def _axes(o: Use) -> int:
    return int(o.op[-2]) if o.op.endswith("D") else 1


def real_fourier(o: Use, x: Operand = None) -> Value:
    """The length may crop the input, but not exceed it."""
    x = o.first(x, range(_axes(o), 5), attr="Treal", among=("float32", "float64"), filled=True, domain=MODEST)
    lengths = [o.choices.pick((size, o.choices.between(1, size))) for size in x.shape[-_axes(o) :]]
    shape = (*x.shape[: -_axes(o)], *lengths[:-1], lengths[-1] // 2 + 1)
    dtype, span = COMPLEX[x.dtype == "float64"], spans.around(x.span.reach * x.size)
    return o.emit([x, o.index(lengths)], shape, dtype, span)


def inverse_real_fourier(o: Use) -> Value:
    """Of a real signal's spectrum: for any other, the result is not specified."""
    axes, dtype = _axes(o), o.dtype("Treal", ("float32", "float64"))
    signal = o.b.operand(dtype, rank=range(axes, 5), filled=True, domain=MODEST)
    lengths = o.index(signal.shape[-axes:])
    half = Type(COMPLEX[dtype == "float64"], (*signal.shape[:-1], signal.shape[-1] // 2 + 1))
    spectrum = o.b.emit(o.op.removeprefix("I"), [signal, lengths], half)
    return o.emit([spectrum, lengths], signal.shape, dtype, spans.around(2 * signal.span.reach))


def fourier(o: Use, x: Operand = None) -> Value:
    x = o.first(x, range(_axes(o), 5), attr="Tcomplex", among=COMPLEX, filled=True, domain=MODEST)
    return o.emit([x], x.shape, span=spans.around(2 * x.span.reach * x.size))


_TRANSFORMS = ("", "2D", "3D")

FORMS: dict[str, Form] = {
    **dict.fromkeys(("MatMul", "SparseMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), matmul),
    **dict.fromkeys(("Diag", "MatrixDiag"), diag),
    **dict.fromkeys(("DiagPart", "MatrixDiagPart", "MatrixSetDiag"), diag_part),
    **dict.fromkeys((f"{way}FFT{axes}" for way in ("", "I") for axes in _TRANSFORMS), fourier),
    **{f"RFFT{axes}": real_fourier for axes in _TRANSFORMS},
    **{f"IRFFT{axes}": inverse_real_fourier for axes in _TRANSFORMS},
    **{f"Matrix{name}V{version}": band_of for name in ("DiagPart", "SetDiag") for version in (2, 3)},
    **dict.fromkeys(("MatrixDiagV2", "MatrixDiagV3"), from_band),
    "Cross": cross,
    "Einsum": einsum,
    "MatrixBandPart": band_part,
}
