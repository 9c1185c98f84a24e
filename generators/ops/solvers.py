"""Linear algebra with one right answer, on matrices so well conditioned that any method comes close to it."""

import numpy as np

from grapfuzz.corpus.case import COMPLEX, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, SMALL
from grapfuzz.generators.ops.use import Form, Use

_DTYPES = ("float32", "float64", *COMPLEX)


def _matrices(o: Use, *, hermitian: bool = False, square: bool = True) -> Value:
    """With a dominant, positive diagonal."""
    dtype, rows = o.dtype(among=_DTYPES), o.choices.between(1, 4)
    columns = rows if square else o.choices.between(1, 4)
    shape = (*o.choices.pick(((), (2,), (1,), (2, 1))), rows, columns)
    rng = np.random.default_rng(o.choices.seed())
    entries = rng.integers(-2, 3, shape) / 4 + (
        1j * rng.integers(-1, 2, shape) / 4 if dtype in COMPLEX else 0
    )
    if hermitian:
        entries = (entries + entries.conj().swapaxes(-1, -2)) / 2
    return o.first(o.data_index(entries + 4 * np.eye(rows, columns), dtype=dtype))


def _bounded(*operands: Value) -> spans.Span:
    return spans.around(256) if all(SMALL.holds(each.span) for each in operands) else ANY


def factor(o: Use) -> Value:
    matrix = _matrices(o, hermitian=o.op == "Cholesky")
    o.attr("adjoint")
    return o.emit([matrix], matrix.shape, span=spans.MODEST)


def determinant(o: Use) -> Value:
    matrix = _matrices(o)
    return o.emit_all(
        [matrix], [Type(matrix.dtype, matrix.shape[:-2])] * len(o.spec.outputs), spans.around(512)
    )


def solve(o: Use) -> Value:
    matrix = _matrices(o)
    sides = o.other(None, (*matrix.shape[:-1], o.choices.between(1, 3)), domain=SMALL)
    o.attr("adjoint")
    o.attr("lower")
    return o.emit([matrix, sides], sides.shape, span=_bounded(sides))


def spectrum(o: Use) -> Value:
    """The values. The vectors have no one sign, so they serve only to give the matrix back."""
    is_svd = "Svd" in o.op
    matrix = _matrices(o, hermitian=not is_svd, square=not is_svd)
    *batch, rows, columns = matrix.shape
    values = Type(matrix.dtype, (*batch, min(rows, columns)))
    if not o.attr("compute_uv" if is_svd else "compute_v"):
        unused = [Type(matrix.dtype, None)] * (len(o.spec.outputs) - 1)
        return o.emit_all([matrix], [values, *unused], spans.MODEST)
    sides = (rows, columns) if is_svd else (rows,)
    vectors = [Type(matrix.dtype, (*batch, side, min(rows, columns))) for side in sides]
    scales, *bases = o.b.emit_all(o.op, [matrix], [values, *vectors], span=spans.MODEST, **o.attrs)[1]
    row = o.b.emit("ExpandDims", [scales, o.b.const(-2)], Type(matrix.dtype, (*batch, 1, min(rows, columns))))
    return _product(o, o.b.emit("Mul", [bases[0], row], bases[0].type), bases[-1], matrix, adj_y=True)


def qr(o: Use) -> Value:
    matrix = _matrices(o, square=False)
    *batch, rows, columns = matrix.shape
    inner = rows if o.attr("full_matrices") else min(rows, columns)
    factors = [Type(matrix.dtype, (*batch, *each)) for each in ((rows, inner), (inner, columns))]
    q, r = o.b.emit_all(o.op, [matrix], factors, span=spans.MODEST, **o.attrs)[1]
    return _product(o, q, r, matrix, adj_y=False)


def _product(o: Use, left: Value, right: Value, matrix: Value, *, adj_y: bool) -> Value:
    return o.b.emit("BatchMatMulV2", [left, right], matrix.type, span=spans.MODEST, adj_y=adj_y)


def tridiagonal_solve(o: Use) -> Value:
    sides = o.first(None, range(2, 4), among=_DTYPES, filled=True, domain=SMALL)
    rows = [[entry] * sides.shape[-2] for entry in (o.choices.between(-1, 1), 4, o.choices.between(-1, 1))]
    diagonals = o.b.fed(np.broadcast_to(rows, (*sides.shape[:-2], 3, sides.shape[-2])), sides.dtype)
    o.attr("partial_pivoting", (False,) if o.b.is_compiled else ())
    return o.emit([diagonals, sides], sides.shape, span=_bounded(sides))


def tridiagonal_product(o: Use) -> Value:
    sides = o.first(None, range(2, 4), among=_DTYPES, filled=True, domain=SMALL)
    diagonals = [o.other(None, (*sides.shape[:-2], 1, sides.shape[-2]), domain=SMALL) for _ in range(3)]
    return o.emit([*diagonals, sides], sides.shape, span=_bounded(sides, *diagonals))


FORMS: dict[str, Form] = {
    **dict.fromkeys(("Cholesky", "MatrixInverse"), factor),
    **dict.fromkeys(("MatrixDeterminant", "LogMatrixDeterminant"), determinant),
    **dict.fromkeys(("MatrixSolve", "MatrixTriangularSolve"), solve),
    **dict.fromkeys(("SelfAdjointEigV2", "Svd"), spectrum),
    "Qr": qr,
    "TridiagonalSolve": tridiagonal_solve,
    "TridiagonalMatMul": tridiagonal_product,
}
