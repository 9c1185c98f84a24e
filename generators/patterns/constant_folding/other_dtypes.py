"""Rewrites that take any dtype, on strings and quantized numbers, which no other pattern draws."""

from collections.abc import Callable

from grapfuzz.corpus.calls import QUANTIZED
from grapfuzz.corpus.case import Shape, Tensor, Type
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.ops.surveyed import quantized, readable
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns.parts import mostly

_WORDS = ("", "a", "bc")


def _constant(b: Builder, dtype: str, shape: Shape) -> Value:
    if dtype == "string":
        return b.tensor(Tensor(dtype, shape, (b.choices.pick(_WORDS),)))
    return quantized(b, b.constant(QUANTIZED[dtype], shape), dtype)


def _varying(b: Builder, dtype: str, shape: Shape) -> Value:
    if dtype == "string":
        return b.emit("AsString", [b.varying("int32", shape)], Type(dtype, shape))
    return quantized(b, b.varying(QUANTIZED[dtype], shape), dtype)


@pattern("constant_folding", "SimplifyTile")
def simplify_op_on_another_dtype(b: Builder) -> Value:
    if b.draft.settings.xla or b.is_compiled:
        raise Unfit("XLA has no such dtypes")
    dtype, shape = b.choices.pick(("string", "string", *QUANTIZED)), b.shape(range(1, 3), filled=True)
    x, one, other = _varying(b, dtype, shape), _constant(b, dtype, shape), _constant(b, dtype, shape)
    ways: dict[str, Callable[[], list[object]]] = {
        "Tile": lambda: [x, [1] * x.rank],
        "Reshape": lambda: [x, shape],
        "Slice": lambda: [x, [0] * x.rank, [-1] * x.rank],
        "Pad": lambda: [x, [[0, 0]] * x.rank],
        "Pack": lambda: [[x] * b.choices.between(1, 3)],
        "ConcatV2": lambda: [b.choices.shuffled([x, one, other])],
        "Fill": lambda: [shape, _constant(b, dtype, ())],
        "Select": lambda: [b.const(b.choices.chance(0.5), "bool"), x, one],
        "ZerosLike": lambda: [x],
    }
    if dtype == "string" and b.choices.chance(0.3):  # This addition does not commute.
        for term in (one, b.choices.pick((other, x))):
            x = b.emit("Add", b.choices.shuffled([x, term]), x.type)
        return readable(b, x)
    op = b.choices.pick([op for op in ways if b.target.has_kernel(op, "CPU", {"T": dtype})])
    return readable(b, b.op(op, *ways[op]()))


@pattern("constant_folding", "SimplifyArithmeticOperations")
def simplify_quantized_matmul_by_zeros(b: Builder) -> list[Value]:
    """The matcher looks at the stored zeros, and not at the number that their range makes of them."""
    rows, inner, columns = (b.choices.between(1, 3) for _ in range(3))
    is_left, shapes = b.choices.chance(0.5), ((rows, inner), (inner, columns))
    zeros = quantized(b, b.const(mostly(b, 0, 1), "uint8", shapes[not is_left]), "quint8")
    other = _varying(b, "quint8", shapes[is_left])
    bounds = [each for _ in "ab" for each in (mostly(b, 0, -1), b.choices.pick((255, 1, 6)))]
    inputs = [*((zeros, other) if is_left else (other, zeros)), *(b.const(n, "float32") for n in bounds)]
    outputs = [Type("qint32", (rows, columns)), Type("float32"), Type("float32")]
    product, *ends = b.emit_all("QuantizedMatMul", inputs, outputs)[1]
    return [readable(b, product), *map(b.identity, b.choices.subset(ends))]
