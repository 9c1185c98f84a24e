"""The handlers of algebraic_simplifier.cc. `terms` explains the notation.

To aim at a rule such as `max(x, x) => x`, add the term `Max(x, x)` to its handler's text, and run
`pytest tests/generators/test_xla.py -k term`. Dtypes, shapes, the order of commutative operands and near
misses are drawn for each term.
"""

from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.tensors import resized
from grapfuzz.generators.pattern import Pattern, xla_pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.xla.terms import terms


def _handler(opcode: str, text: str) -> Pattern:
    return terms(f"Handle{opcode}", "algsimp", text, rewrite=f"Handle{opcode}")


ABS = _handler("Abs", "Abs(NonNegative(x)); Abs(Mul(x, x)); Abs(Max(x, c)); Abs(Pow(u, y)); Abs(iota)")
ADD = _handler(
    "Add",
    """
    Add(x, 0); Add(Add(x, c), d); Add(Sub(c, x), d); Add(x, Sub(y, x))
    Add(Mul(x, z), Mul(y, z)); Add(Mul(x, k), Mul(y, k))
    Add(x, DynamicUpdateSlice(ZerosLike(t))); Add(ScatterAdd(t), y); Add(ScatterAdd(t), ScatterAdd(x))
    Add(ScatterAdd(ZerosLike(t)), ScatterAdd(Neg(t)))
    """,
)
SUBTRACT = _handler(
    "Subtract", "Sub(x, x); Sub(x, 0); Sub(x, c); Sub(x, Sub(x, y)); Sub(x, Add(x, y)); Sub(Add(x, y), x)"
)
MULTIPLY = _handler(
    "Multiply",
    """
    Mul(x, 1); Mul(x, 0); Mul(Neg(x), Neg(y)); Mul(Abs(x), Abs(x)); Mul(x, ConvertBack(p))
    Mul(Mul(x, c), Mul(y, d)); Mul(Mul(x, c), d); Mul(Mul(x, c), s); Mul(Exp(x), Exp(y))
    Mul(Sqrt(NonNegative(x)), Sqrt(NonNegative(x))); Mul(Rsqrt(Abs(u)), Rsqrt(Abs(u)))
    """,
)
DIVIDE = _handler(
    "Divide",
    """
    Div(x, 1); Div(x, k); Div(x, k); Div(x, n); Div(x, Exp(y)); Div(x, Pow(u, y)); Div(x, Sqrt(u))
    Div(x, Rsqrt(u))
    Div(Div(x, u), Div(v, n)); Div(Div(x, u), v); Div(x, Div(u, v)); Div(ConvertBack(p), v)
    Div(x, Broadcast(Abs(v)))
    """,
)
REMAINDER = _handler(
    "Remainder",
    "Rem(Rem(x, u), u); Rem(x, k); Rem(x, k); Rem(iota, n); Rem(Add(iota, n), n); Rem(Rem(x, n), n)",
)
POWER = _handler(
    "Power",
    """
    Pow(x, 0); Pow(x, 1); Pow(x, 2); Pow(x, 3); Pow(u, -1); Pow(NonNegative(x), 0.5); Pow(Exp(x), y)
    Pow(Pow(u, y), z); Pow(k, y)
    """,
)
LOG = _handler("Log", "Log(Exp(x)); Log(Pow(u, y)); Log(Pow(x, 2)); Log(Sqrt(u)); Log(Rsqrt(u))")
SQRT = _handler("Sqrt", "Sqrt(Mul(x, x)); Sqrt(Square(x))")
RSQRT = _handler("Rsqrt", "Rsqrt(Pow(Abs(u), -2)); Rsqrt(Div(1, Abs(u))); Rsqrt(Reciprocal(Exp(x)))")
NEGATE = _handler("Negate", "Neg(Neg(x))")
NOT = _handler("Not", "Not(Not(p)); Invert(Invert(x))")
AND = _handler(
    "And",
    """
    And(p, true); And(p, false); Bitwise(x, 0); Bitwise(x, x); Bitwise(x, 1); And(Less(s, c), Greater(d, s))
    """,
)
OR = _handler("Or", "Or(p, true); Or(p, false)")
MAXIMUM = _handler(
    "Maximum",
    """
    Max(x, x); Max(x, lowest); Max(Max(x, y), y); Max(Min(x, c), d); Max(Clamp(x, c, d), c)
    Max(Sublinear(x), Sublinear(y))
    """,
)
MINIMUM = _handler(
    "Minimum", "Min(x, x); Min(x, highest); Min(Min(x, y), y); Min(Max(x, c), d); Relu6(Extreme(x, c))"
)
CLAMP = _handler("Clamp", "Clamp(Clamp(x, 0, k), 0, k); Clamp(x, lowest, highest)")
COMPARE = _handler(
    "Compare",
    """
    Compare(x, 0); Compare(NonNegative(x), 0); Compare(Mul(x, x), 0); Compare(iota, 0); Compare(x, x)
    Compare(Extreme(x, c), 0); Compare(Extreme(x, y), x); Equal(p, true); NotEqual(p, false)
    Compare(Select(Compare(x, y), 1, 0), 0); Compare(Select(p, NonNegative(x), c), 0); Compare(Add(x, c), d)
    """,
)
SELECT = _handler(
    "Select",
    """
    Select(p, x, x); Select(true, x, y); Select(false, x, y); Select(Not(p), x, y); Select(p, true, false)
    Select(p, false, true); Select(Compare(x, y), x, y); Select(p, DynamicUpdateSlice(t), t)
    Select(Compare(x, c), Select(Compare(x, c), x, y), z)
    """,
)
CONVERT = _handler(
    "Convert",
    """
    ConvertBack(Convert(x)); Cast(Convert(x)); Add(x, ConvertBack(c)); Convert(Broadcast(x))
    ConvertBack(Binary(Convert(x), Convert(y))); ConvertBack(Div(Convert(x), Convert(u)))
    """,
)
BITCAST = _handler(
    "BitcastConvert", "Bitcast(Bitcast(t)); Bitcast(Concat(Bitcast(t), Bitcast(x))); Bitcast(Move(t))"
)
COMPLEX = _handler(
    "Complex", "Complex(Real(x), Imag(x)); Real(Complex(x, x)); Imag(Complex(x, Neg(x))); Conj(Conj(x))"
)
BROADCAST = _handler(
    "Broadcast",
    """
    Broadcast(Broadcast(x)); Broadcast(Reshape(x)); Broadcast(iota); Move(Broadcast(s)); Unary(Broadcast(x))
    Binary(Broadcast(x), s); Binary(Broadcast(x), Broadcast(x)); Any(Broadcast(c))
    """,
)
CONCATENATE = _handler(
    "Concatenate",
    "Concat(t); Concat(Concat(t)); Concat(Slice(t)); Concat(t, t, t); Concat(Broadcast(s)); Concat(Pad(t))",
)
PAD = _handler("Pad", "Pad(t); Pad(Pad(t)); Pad(Broadcast(x)); Pad(Slice(t))")
RESHAPE = _handler(
    "Reshape",
    """
    Reshape(Reshape(t)); Reshape(Broadcast(x)); Reshape(iota); Reshape(DynamicUpdateSlice(t))
    Reshape(DynamicUpdateSlice(Unary(t))); Reshape(Transpose(Reshape(t)))
    Reshape(Transpose(Reshape(Transpose(m))))
    """,
)
REVERSE = _handler(
    "Reverse", "Reverse(Reverse(t)); Reverse(Binary(t, s)); Reverse(Binary(t, c)); Reverse(Reshape(t))"
)
TRANSPOSE = _handler(
    "Transpose",
    """
    Transpose(Transpose(m)); Transpose(Broadcast(t)); Transpose(Dot(m)); Transpose(Reshape(m))
    Transpose(Reshape(Transpose(m))); Transpose(Broadcast(iota))
    """,
)
SLICE = _handler(
    "Slice",
    """
    Slice(Pad(t)); Slice(Pad(t)); Slice(Slice(t)); Slice(Broadcast(x)); Slice(Concat(t)); Slice(Reshape(t))
    Slice(Reverse(t)); Slice(Dot(m)); Slice(Scan(t)); Slice(Transpose(m)); Slice(iota); Slice(Sort(t))
    """,
)
DYNAMIC_SLICE = _handler(
    "DynamicSlice",
    """
    DynamicSlice(t); DynamicSlice(Broadcast(x)); DynamicSlice(Reshape(t)); DynamicSlice(Transpose(m))
    DynamicSlice(iota); DynamicSlice(Mul(iota, n)); DynamicSlice(DynamicSlice(m))
    DynamicSlice(DynamicUpdateSlice(t))
    """,
)
DYNAMIC_UPDATE_SLICE = _handler(
    "DynamicUpdateSlice",
    """
    DynamicUpdateSlice(t); DynamicUpdateSlice(Broadcast(s)); DynamicUpdateSlice(DynamicUpdateSlice(t))
    DynamicUpdateSlice(Any(t))
    """,
)
GATHER = _handler(
    "Gather",
    """
    Gather(t); Gather(Broadcast(s)); Gather(Pad(m)); Gather(Reshape(Pad(m))); Gather(iota); Gather(Gather(t))
    """,
)
SCATTER = _handler("Scatter", "Scatter(t); Scatter(Broadcast(s)); Scatter(Scatter(t)); Gather(Scatter(t))")
REDUCE = _handler(
    "Reduce",
    """
    Reduce(t); ReduceSum(Neg(t)); Reduce(Transpose(m)); Reduce(Reduce(m)); Reduce(Reshape(t))
    Reduce(Concat(t))
    ReduceSum(Dot(m)); Reduce(Broadcast(x)); Reduce(Broadcast(c)); Reduce(Pad(t)); Reduce(Reverse(t))
    ArgReduce(Broadcast(c)); ArgReduce(Move(t)); ReduceSum(Mul(t, Broadcast(s))); Reduce(Convert(t))
    """,
)
REDUCE_WINDOW = _handler(
    "ReduceWindow",
    """
    Pool(image); Pool(Pad(image)); Pool(Convert(Pad(image))); PoolGradient(Pad(image)); Scan(Broadcast(c))
    Scan(Convert(Broadcast(c))); Scan(Slice(Broadcast(c))); Scan(Pad(t))
    """,
)
SORT = _handler("Sort", "Sort(t); Sort(Broadcast(x)); Sort(iota)")
DOT = _handler(
    "Dot",
    """
    Dot(m); Dot(Transpose(m)); Dot(Concat(m)); Dot(Reshape(Transpose(m))); Dot(Broadcast(t)); Dot(Dot(m))
    Dot(Pad(m)); Dot(Reverse(m)); Dot(Gather(Broadcast(iota))); Mul(Dot(Mul(m, c)), d); Dot(Convert(m))
    Dot(Slice(m))
    """,
)
CONVOLUTION = _handler(
    "Convolution",
    """
    Conv(image); Conv(Pad(image)); Conv(Reverse(image)); Mul(Add(Conv(image), y), c)
    Conv(Broadcast(Broadcast(m)))
    """,
)


@xla_pattern("algsimp", "HandleConcatenate", weight=2)
def concatenation_of_slices(b: Builder) -> Value:
    """Slices of one value along the axis that joins them: adjacent, or nearly."""
    x = b.varying(rank=range(1, 4), filled=True)
    axis, pieces, at = b.choices.below(x.rank), [], 0
    for _ in range(b.choices.between(2, 3)):
        at = parts.mostly(b, at, 0, max(at - 1, 0))
        size = b.choices.between(0, x.shape[axis] - at)
        pieces.append(b.op("Slice", x, resized((0,) * x.rank, axis, at), resized(x.shape, axis, size)))
        at += size
    return b.op("ConcatV2", pieces, axis)


@xla_pattern("algsimp", "HandleReduce")
def extreme_beside_its_position(b: Builder) -> list[Value]:
    kind = b.choices.pick(("Max", "Min"))
    x = parts.subject(b, kind, f"Arg{kind}", rank=parts.NOT_SCALAR, filled=True)
    axis = b.choices.below(x.rank)
    return [b.op(kind, x, [axis]), b.op(f"Arg{parts.mostly(b, kind, 'Max', 'Min')}", x, axis)]
