"""Ops that work element by element. An entry says where the op is well behaved and what it gives there."""

import math
import operator
from collections.abc import Callable, Sequence

from grapfuzz.corpus.case import COMPLEX, DTYPES, FLOATS, INEXACT, INTEGERS, numpy_dtype
from grapfuzz.corpus.case.tensor import SIGNED
from grapfuzz.generators.building import spans, tensors
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import (
    ANY,
    LIMITS,
    NONNEGATIVE,
    POSITIVE,
    SIGNED_UNIT,
    SMALL,
    UNIT,
    Span,
)
from grapfuzz.generators.ops.use import Form, Operand, Use, require

# The span of the result: fixed, or that of a function over the reals.
Bound = Span | Callable[..., float]

_OPEN_UNIT = Span(-0.75, 0.75)
_PROBABILITY = Span(0.25, 0.75)
_ABOVE_ONE = Span(1, 8)
_GAMMA = Span(0.5, 4)
_PARTS = {"complex64": "float32", "complex128": "float64"}


def _span(bound: Bound, domain: Span, *operands: Value) -> Span:
    is_real = operands[0].dtype not in COMPLEX
    if not domain.holds(operands[-1].span) or any(each.span == ANY for each in operands):
        return ANY
    if isinstance(bound, Span):
        return bound if is_real else spans.around(64 * bound.reach)
    span = spans.image(bound, *(each.span for each in operands))
    return span if is_real else spans.around(2 * span.reach + 4)


def unary(bound: Bound, domain: Span = ANY, *, to: str = "", **attrs: Sequence[float]) -> Form:
    def form(o: Use, x: Operand = None) -> Value:
        x = o.first(x, domain=domain, among=DTYPES if "T" in o.spec.attrs else ("bool",))
        for name, options in attrs.items():
            o.attr(name, options)
        return o.emit([x], x.shape, to, _span(bound, domain, x))

    return form


def binary(
    bound: Bound, left: Span = ANY, right: Span = ANY, *, to: str = "", broadcasts: bool = True
) -> Form:
    def form(o: Use, x: Operand = None, y: Operand = None) -> Value:
        x, y = _pair(o, x, y, left, right, broadcasts=broadcasts)
        span = _span(bound, right, x, y) if left.holds(x.span) else ANY
        return o.emit([x, y], tensors.broadcast(x.shape, y.shape), to, span)

    return form


def _pair(
    o: Use, x: Operand, y: Operand, left: Span = ANY, right: Span = ANY, *, broadcasts: bool = True
) -> tuple[Value, Value]:
    def partner(first: Value, domain: Span) -> Value:
        shape = tensors.draw_partner(o.choices, first.shape) if broadcasts else first.shape
        return o.other(None, shape, domain=domain)

    among = DTYPES if "T" in o.spec.attrs else ("bool",)
    if x is None and (y is not None or o.choices.chance(0.35)):
        y = o.first(y, domain=right, among=among)
        return partner(y, left), y
    x = o.first(x, domain=left, among=among)
    y = y or partner(x, right)
    require(x.dtype == y.dtype and (broadcasts or x.shape == y.shape))
    return x, y


def division(*, remainder: bool = False) -> Form:
    def form(o: Use, x: Operand = None, y: Operand = None) -> Value:
        x, y = _pair(o, x, y, right=Span(-64, -2) if y is None and _negative(o, x) else POSITIVE)
        if x.dtype in INTEGERS and y.span.high > -2:  # Neither 0 nor -1 may divide an integer.
            y = o.b.within(y, Span(1, math.inf))
        least = max(y.span.low, -y.span.high)
        if y.dtype in COMPLEX and y.span.low > 0:
            least /= 2
        reach = (
            math.inf
            if least <= 0 or x.span == ANY
            else y.span.reach
            if remainder
            else x.span.reach / least + 1
        )
        return o.emit([x, y], tensors.broadcast(x.shape, y.shape), span=spans.around(reach))

    return form


def _negative(o: Use, x: Operand) -> bool:
    return x is not None and x.dtype in FLOATS + SIGNED and o.choices.chance(0.3)


def power(o: Use, x: Operand = None, y: Operand = None) -> Value:
    x, y = _pair(o, x, y, Span(0.25, 4), Span(-2, 3))
    if x.dtype in INTEGERS:
        y = o.b.within(y, Span(0, 3))
    span = spans.image(math.pow, x.span, y.span) if x.span.low > 0 else ANY
    if y.span.low == y.span.high and y.span.low in (0, 1, 2, 3, 4):
        span = spans.image(math.pow, x.span, y.span)
    return o.emit([x, y], tensors.broadcast(x.shape, y.shape), span=span)


def shift(o: Use, x: Operand = None, y: Operand = None) -> Value:
    x, y = _pair(o, x, y, right=Span(0, 7))
    y = o.b.within(y, Span(0, 7))
    return o.emit([x, y], tensors.broadcast(x.shape, y.shape), span=spans.around(128 * x.span.reach))


def bitwise(o: Use, x: Operand = None, y: Operand = None) -> Value:
    x, y = _pair(o, x, y)
    reach = 2 * max(x.span.reach, y.span.reach)
    return o.emit([x, y], tensors.broadcast(x.shape, y.shape), span=spans.around(reach))


def add_n(o: Use, terms: Sequence[Value] | None = None) -> Value:
    first = o.first(terms[0] if terms else None)
    rest = terms[1:] if terms else [None] * o.choices.between(1, 4)
    terms = [first, *(o.other(each, first.shape) for each in rest)]
    ends = [sum(each.span.low for each in terms), sum(each.span.high for each in terms)]
    return o.emit(terms, first.shape, span=spans.of(ends))


def select(o: Use, condition: Operand = None, x: Operand = None, y: Operand = None) -> Value:
    if o.op == "SelectV2":
        x, y = _pair(o, x, y)
        shape = tensors.broadcast(x.shape, y.shape)
        condition = condition or o.other(None, tensors.draw_partner(o.choices, shape), dtype="bool")
        shape = tensors.broadcast(shape, condition.shape)
    else:
        x, y = _pair(o, x, y, broadcasts=False)
        shape, options = x.shape, (x.shape, (), x.shape[:1])
        condition = condition or o.other(None, o.choices.pick(options), dtype="bool")
        require(condition.shape in options)
    return o.emit([condition, x, y], shape, span=spans.hull(x.span, y.span))


def clip(o: Use, x: Operand = None, low: Operand = None, high: Operand = None) -> Value:
    x = o.first(x, among=INTEGERS + FLOATS)
    shape = o.choices.pick(((), x.shape))
    low = low or o.b.constant(x.dtype, shape, domain=Span(-4, 1))
    high = high or o.b.constant(x.dtype, shape, domain=Span(1, 4))
    require({low.shape, high.shape} <= {(), x.shape})
    return o.emit([x, low, high], x.shape)


def betainc(o: Use, a: Operand = None, b: Operand = None, x: Operand = None) -> Value:
    a = o.first(a, domain=_GAMMA)
    inputs = [a, o.other(b, a.shape, domain=_GAMMA), o.other(x, a.shape, domain=_PROBABILITY)]
    return o.emit(inputs, a.shape, span=UNIT if o.b.draft.tame else ANY)


def cast(o: Use, x: Operand = None, to: str | None = None) -> Value:
    x = o.first(x, attr="SrcT")
    to = to or o.b.dtype_for(among=o.dtypes("DstT"))
    if x.dtype in INEXACT and to in INTEGERS:  # Out of range, the result is undefined.
        require(x.dtype in FLOATS)
        safe = LIMITS[to].meet(spans.around(2**15))
        x = x if safe.holds(x.span) else o.b.within(x, safe.meet(spans.around(100)))
    if x.dtype in FLOATS and to in FLOATS and not (o.b.is_compiled or o.b.draft.settings.xla):
        o.attr("Truncate", (False, False, False, True))
    return o.emit([x], x.shape, to, UNIT if to == "bool" else x.span)


def bitcast(o: Use, x: Operand = None, to: str | None = None) -> Value:
    # The bits of a computed float are not specified, and most bit patterns are no tame float.
    x = x or o.b.operand(o.dtype(among=INTEGERS))
    o.first(x)
    width = numpy_dtype(x.dtype).itemsize

    def fits(dtype: str) -> bool:
        return numpy_dtype(dtype).itemsize <= width or x.shape[-1:] == (numpy_dtype(dtype).itemsize // width,)

    to = to or o.choices.pick([each for each in o.dtypes("type", INTEGERS) if fits(each)])
    require(fits(to))
    ratio = width / numpy_dtype(to).itemsize
    return o.emit(
        [x], x.shape if ratio == 1 else (*x.shape, int(ratio)) if ratio > 1 else x.shape[:-1], to, ANY
    )


def complex_part(o: Use, x: Operand = None) -> Value:
    x = o.first(x, among=COMPLEX)
    return o.emit([x], x.shape, _PARTS[x.dtype], spans.around(2 * x.span.reach + 4))


def truth(o: Use, x: Operand = None) -> Value:
    return o.emit([o.first(x)], (), "bool", UNIT)


def make_complex(o: Use, real: Operand = None, imaginary: Operand = None) -> Value:
    real = o.first(real, among=tuple(_PARTS.values()))
    imaginary = o.other(imaginary, real.shape)
    dtype = "complex64" if real.dtype == "float32" else "complex128"
    return o.emit([real, imaginary], real.shape, dtype, spans.hull(real.span, imaginary.span))


def _exact_copy(o: Use, x: Operand = None) -> Value:
    x = o.first(x)
    if o.op == "EnsureShape":
        o.attr("shape", (x.shape, (-1,) * x.rank))
    if o.op == "CheckNumerics":
        require(o.b.draft.tame and x.span != ANY)
        o.attr("message", ("checked",))
    return o.emit([x], x.shape, span=x.span)


def _rounding(o: Use, x: Operand = None) -> Value:
    x = o.first(x)
    return o.emit([x], x.shape, span=spans.of((x.span.low - 1, x.span.high + 1)))


_COPIES = (
    "Identity Snapshot StopGradient PreventGradient EnsureShape CheckNumerics DeepCopy DebugGradientIdentity"
)
_COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr"
_BESSELS = "BesselI0 BesselI1 BesselI0e BesselI1e BesselJ0 BesselJ1"
_SINGULAR_BESSELS = "BesselK0 BesselK1 BesselK0e BesselK1e BesselY0 BesselY1"

UNARY: dict[str, Form] = {
    **dict.fromkeys(_COPIES.split(), _exact_copy),
    **dict.fromkeys(("Floor", "Ceil", "Round", "Rint"), _rounding),
    **dict.fromkeys(("Sin", "Cos", "Tanh", "Erf", "Softsign", "Sign"), unary(SIGNED_UNIT)),
    **dict.fromkeys(("Inv", "Reciprocal"), unary(lambda x: 1 / x, POSITIVE)),
    **dict.fromkeys(("Dawsn", "FresnelCos", "FresnelSin"), unary(SIGNED_UNIT)),
    **dict.fromkeys(_BESSELS.split(), unary(spans.MODEST, SMALL)),
    **dict.fromkeys(_SINGULAR_BESSELS.split(), unary(SMALL, _GAMMA)),
    "Abs": unary(abs),
    "Acos": unary(math.acos, _OPEN_UNIT),
    "Acosh": unary(math.acosh, _ABOVE_ONE),
    "Asin": unary(math.asin, _OPEN_UNIT),
    "Asinh": unary(math.asinh),
    "Atan": unary(math.atan),
    "Atanh": unary(math.atanh, _OPEN_UNIT),
    "Conj": unary(operator.pos),
    "Cosh": unary(math.cosh, SMALL),
    "Digamma": unary(SMALL, _GAMMA),
    "Elu": unary(lambda x: max(x, -1)),
    "Erfc": unary(Span(0, 2)),
    "Erfinv": unary(SIGNED_UNIT, _OPEN_UNIT),
    "Exp": unary(math.exp, SMALL),
    "Expint": unary(Span(0, 20), _GAMMA),
    "Expm1": unary(math.expm1, SMALL),
    "Invert": unary(lambda x: -x - 1),
    "LeakyRelu": unary(lambda x: x if x > 0 else 3 * x, alpha=(0.25, 0.5, 0.0, 1.0, 2.0)),
    "Lgamma": unary(SMALL, _GAMMA),
    "Log": unary(math.log, POSITIVE),
    "Log1p": unary(math.log1p, Span(-0.75, 1024)),
    "LogicalNot": unary(UNIT),
    "Ndtri": unary(SIGNED_UNIT, _PROBABILITY),
    "Neg": unary(operator.neg),
    "OnesLike": unary(Span(1, 1)),
    "Relu": unary(lambda x: max(x, 0)),
    "Relu6": unary(Span(0, 6)),
    "Rsqrt": unary(lambda x: 1 / math.sqrt(x), POSITIVE),
    "Selu": unary(lambda x: 1.1 * x if x >= 0 else -2),
    "Sigmoid": unary(UNIT),
    "Sinh": unary(math.sinh, SMALL),
    "Softplus": unary(lambda x: math.log1p(math.exp(x)), spans.MODEST),
    "Spence": unary(SMALL, _GAMMA),
    "Sqrt": unary(math.sqrt, NONNEGATIVE),
    "Square": unary(lambda x: x * x),
    "Tan": unary(math.tan, SIGNED_UNIT),
    "ZerosLike": unary(spans.ZERO),
}

BINARY: dict[str, Form] = {
    **dict.fromkeys(("Add", "AddV2"), binary(operator.add)),
    **dict.fromkeys(("Mul", "MulNoNan"), binary(operator.mul)),
    **dict.fromkeys(("Div", "RealDiv", "DivNoNan", "FloorDiv", "TruncateDiv", "Xdivy"), division()),
    **dict.fromkeys(("Mod", "FloorMod", "TruncateMod"), division(remainder=True)),
    **dict.fromkeys(("BitwiseAnd", "BitwiseOr", "BitwiseXor"), bitwise),
    **dict.fromkeys(("LeftShift", "RightShift"), shift),
    **dict.fromkeys(("Igamma", "Igammac"), binary(UNIT, _GAMMA, _GAMMA)),
    **dict.fromkeys(("Xlogy", "Xlog1py"), binary(spans.around(80), spans.MODEST, POSITIVE)),
    "Atan2": binary(SMALL, right=POSITIVE),
    "IgammaGradA": binary(SMALL, _GAMMA, _GAMMA),
    "Maximum": binary(max),
    "Minimum": binary(min),
    "Polygamma": binary(spans.around(20), Span(1, 1), _GAMMA),
    "Pow": power,
    "SquaredDifference": binary(Span(0, 1024), spans.MODEST, spans.MODEST),
    "Sub": binary(operator.sub),
    "Zeta": binary(spans.MODEST, Span(2, 3), _GAMMA),
}

# Each takes two tensors of one shape: a gradient, and the input or output of the op that it is named for.
_GRADIENTS: dict[str, Form] = {
    **dict.fromkeys(
        (f"{name}Grad" for name in ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"]),
        binary(spans.around(32), SMALL, SMALL, broadcasts=False),
    ),
    **dict.fromkeys(
        (f"{name}Grad" for name in ["Sigmoid", "Tanh", "Inv", "Reciprocal", "Sqrt", "Rsqrt"]),
        binary(spans.around(128), _GAMMA, SMALL, broadcasts=False),
    ),
}

FORMS: dict[str, Form] = {
    **UNARY,
    **BINARY,
    **_GRADIENTS,
    **dict.fromkeys(_COMPARISONS.split(), binary(UNIT, to="bool")),
    **dict.fromkeys(("IsFinite", "IsInf", "IsNan"), unary(UNIT, to="bool")),
    **dict.fromkeys(("Real", "Imag", "Angle", "ComplexAbs"), complex_part),
    **dict.fromkeys(("Select", "SelectV2"), select),
    "AddN": add_n,
    "ApproximateEqual": binary(UNIT, to="bool", broadcasts=False),
    "Betainc": betainc,
    "Bitcast": bitcast,
    "Cast": cast,
    "ClipByValue": clip,
    "Complex": make_complex,
    "ToBool": truth,
    "PopulationCount": unary(Span(0, 64), to="uint8"),
}
