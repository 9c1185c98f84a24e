"""The ops on uniformly quantized tensors, each with one scale and one zero point for a whole tensor."""

from typing import Any

from grapfuzz.corpus.calls import QUANTIZED
from grapfuzz.corpus.case import Shape, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.ops.surveyed import quantized, readable


def _operand(b: Builder, dtype: str, shape: Shape) -> Value:
    """It is modest under any trial, as no kernel is meant for sums that overflow."""
    return quantized(b, b.input(QUANTIZED[dtype], shape, domain=spans.MODEST, style="integers"), dtype)


def _call(b: Builder, op: str, operands: list[Value], result: Type, **attrs: Any) -> Value:
    """It adds the scale, the zero point and the range of each tensor that the op's signature names."""
    spec = b.target.ops[op]
    dtypes = {
        "lhs": operands[0].dtype,
        "rhs": operands[-1].dtype,
        "input": operands[0].dtype,
        "output": result.dtype,
    }
    dtypes["quantization"] = result.dtype if result.dtype in QUANTIZED else operands[0].dtype
    for name in (each for each in spec.attrs if each.endswith("_val")):
        attrs[name] = int(spans.LIMITS[QUANTIZED[dtypes[name.partition("_")[0]]]]["max" in name])
    parameters = [
        b.const(b.choices.pick((1, 0.5, 2) if "scales" in each.name else (0, 0, 3)), each.dtype)
        for each in spec.inputs[len(operands) :]
    ]
    return readable(b, b.emit(op, [*operands, *parameters], result, **attrs))


def use(b: Builder, op: str) -> Value:
    attrs, shape = b.target.ops[op].attrs, b.shape(range(1, 3))
    source, result = (
        b.choices.pick(attrs[name if name in attrs else "T"].allowed) for name in ("Tin", "Tout")
    )
    if op.endswith("Dot"):
        rows, inner, columns = b.shape(3, filled=True)
        operands, shape = (
            [_operand(b, source, each) for each in ((rows, inner), (inner, columns))],
            (rows, columns),
        )
    elif op.endswith("Convolution"):  # The channels come first.
        batch, channels, features, side = (b.choices.between(1, 3) for _ in range(4))
        shapes = (batch, channels, side, side), (features, channels, 1, 1)
        operands = [_operand(b, source, each) for each in shapes]
        return _call(b, op, operands, Type(result, (batch, features, side, side)), padding="VALID")
    elif op.endswith("ClipByValue"):
        operands = [_operand(b, source, shape), *(quantized(b, b.const(each), source) for each in (-1, 2))]
    elif source in QUANTIZED:
        operands = [_operand(b, source, shape) for _ in range(2 if op.endswith("Add") else 1)]
    else:
        operands = [b.operand(source, shape, domain=spans.MODEST)]
    return _call(b, op, operands, Type(result, shape))
