"""Linear algebra with one right answer, on matrices so well conditioned that any method comes close to it."""

import numpy as np

from grapfuzz.corpus.case import COMPLEX, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, SMALL
from grapfuzz.generators.ops.use import Form, Use, require

_DTYPES = ("float32", "float64", *COMPLEX)


def _square(o: Use, *, hermitian: bool = False) -> Value:
    """Fed matrices with a dominant, positive diagonal."""
    dtype, size = o.dtype(among=_DTYPES), o.choices.between(1, 4)
    shape = (*o.choices.pick(((), (2,), (1,), (2, 1))), size, size)
    rng = np.random.default_rng(o.choices.seed())
    entries = rng.integers(-2, 3, shape) / 4 + (
        1j * rng.integers(-1, 2, shape) / 4 if dtype in COMPLEX else 0
    )
    if hermitian:
        entries = (entries + entries.conj().swapaxes(-1, -2)) / 2
    return o.first(o.b.fed(entries + 4 * np.eye(size), dtype))


def _bounded(*operands: Value) -> spans.Span:
    return spans.around(256) if all(SMALL.holds(each.span) for each in operands) else ANY


def factor(o: Use) -> Value:
    matrix = _square(o, hermitian=o.op == "Cholesky")
    o.attr("adjoint")
    return o.emit([matrix], matrix.shape, span=spans.MODEST)


def determinant(o: Use) -> Value:
    matrix = _square(o)
    return o.emit_all(
        [matrix], [Type(matrix.dtype, matrix.shape[:-2])] * len(o.spec.outputs), spans.around(512)
    )


def solve(o: Use) -> Value:
    matrix = _square(o)
    sides = o.other(None, (*matrix.shape[:-1], o.choices.between(1, 3)), domain=SMALL)
    o.attr("adjoint")
    o.attr("lower")
    return o.emit([matrix, sides], sides.shape, span=_bounded(sides))


def spectrum(o: Use) -> Value:
    """Only the values: the vectors have no one sign."""
    matrix = _square(o, hermitian=o.op != "Svd")
    require(matrix.dtype not in COMPLEX)
    o.attrs["compute_uv" if o.op == "Svd" else "compute_v"] = False
    outputs = [Type(matrix.dtype, matrix.shape[:-1]), *[Type(matrix.dtype, None)] * (len(o.spec.outputs) - 1)]
    return o.emit_all([matrix], outputs, spans.MODEST)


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
    "TridiagonalSolve": tridiagonal_solve,
    "TridiagonalMatMul": tridiagonal_product,
}
