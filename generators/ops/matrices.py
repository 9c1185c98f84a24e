"""Products of matrices, their diagonals, and Fourier transforms."""

from grapfuzz.corpus.case import COMPLEX, Shape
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
    among = ("float32",) if o.op in ("SparseMatMul", "BatchMatMulV3") else o.dtypes()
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
    x = o.first(x, 2, filled=True, domain=MODEST)
    sizes = dict(zip("ijk", (*x.shape, tensors.draw_dimension(o.choices)), strict=True))
    equation = o.attr("equation", ("ij,jk->ik", "ij,kj->ki", "ij,ij->i", "ij,j->ij"))
    second, result = equation[3:].split("->")
    y = o.other(None, tuple(sizes[letter] for letter in second), domain=MODEST)
    return o.emit([x, y], [sizes[letter] for letter in result], span=products(x, y, sizes["j"]))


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


def band_part(o: Use, x: Operand = None) -> Value:
    x = o.first(x, MATRICES, filled=True)
    dtype = o.index_dtype("Tindex")
    return o.emit([x, *(o.index(o.choices.between(-1, 1), dtype=dtype) for _ in "ab")], x.shape)


def fourier(o: Use, x: Operand = None) -> Value:
    x = o.first(x, MATRICES, attr="Tcomplex", among=COMPLEX[:1], filled=True, domain=MODEST)
    return o.emit([x], x.shape, span=spans.around(2 * x.span.reach * x.size))


FORMS: dict[str, Form] = {
    **dict.fromkeys(("MatMul", "SparseMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), matmul),
    **dict.fromkeys(("Diag", "MatrixDiag"), diag),
    **dict.fromkeys(("DiagPart", "MatrixDiagPart", "MatrixSetDiag"), diag_part),
    **dict.fromkeys(("FFT", "IFFT", "FFT2D", "IFFT2D"), fourier),
    "Cross": cross,
    "Einsum": einsum,
    "MatrixBandPart": band_part,
}
