"""The arithmetic stages that apply an identity of algebra."""

from functools import partial

from grapfuzz.corpus.case import COMPLEX, INEXACT, INTEGERS, Shape, Type
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.spans import ANY, POSITIVE, SMALL, Span
from grapfuzz.generators.ops.surveyed import call_behind
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import ADDS, DIVS, MULS, commuted, mostly, subject, uniform

stage = pattern("arithmetic_optimizer")


def _tree(b: Builder, op: str, terms: list[Value]) -> Value:
    while len(terms) > 1:
        at = b.choices.below(len(terms) - 1)
        x, y = terms[at : at + 2]
        is_sum = op in ADDS and x.shape == y.shape and b.choices.chance(0.25)
        terms[at : at + 2] = [b.op("AddN", [x, y]) if is_sum else b.op(op, x, y)]
    return terms[0]


def _terms(b: Builder, op: str, shape: Shape) -> list[Value]:
    dtype = parts.dtype_of(b, op)
    count = mostly(b, b.choices.between(3, 5), 6, 7)
    return [b.varying(dtype, parts.part_of(b, shape), domain=SMALL) for _ in range(count)]


@stage
def add_ops_rewrite(b: Builder) -> Value:
    op = b.available(*ADDS)
    return _tree(b, op, _terms(b, op, b.shape()))


@stage
def minimize_broadcasts(b: Builder) -> Value:
    op = b.available("Mul", "Mul", *ADDS)
    return _tree(b, op, _terms(b, op, b.shape(parts.NOT_SCALAR)))


@pattern("arithmetic_optimizer", rewriter=PASSES["arithmetic_optimizer"].at("AGGRESSIVE"))
def hoist_common_factor_out_of_aggregation(b: Builder) -> Value:
    op = b.choices.pick(("Mul", b.available(*DIVS)))
    common = subject(b, op, "Add", domain=SMALL if op == "Mul" else POSITIVE)
    others = [b.operand(common.dtype, parts.part_of(b, common.shape)) for _ in range(b.choices.between(2, 3))]
    ops = [op if op == "Mul" else mostly(b, op, *DIVS) for _ in others]
    terms = [commuted(b, each, x, common, 0.5 * (op == "Mul")) for each, x in zip(ops, others, strict=True)]
    return parts.add(b, *terms) if len(terms) == 2 else b.op("AddN", terms)


@stage
def simplify_aggregation(b: Builder) -> Value:
    op = b.available("AddN", *ADDS)
    x = subject(b, op)
    count = mostly(b, b.choices.between(1, 5), 130, 257)  # The count becomes a factor of the same dtype.
    return b.op(op, [x] * count) if op == "AddN" else b.op(op, x, x)


@stage
def remove_involution(b: Builder) -> Value:
    op = b.choices.pick(("Neg", "Neg", "Conj", "Reciprocal", "Invert", "LogicalNot"))
    if op in ("Neg", "Invert") and b.choices.chance(0.1):
        order = b.choices.shuffled(range(b.choices.between(2, 4)))
        x = b.op(op, b.fed([-each - (op == "Invert") for each in order]))
        return b.op(op, b.emit("InvertPermutation", [x], x.type, span=SMALL))
    x = subject(b, op, domain=POSITIVE if op == "Reciprocal" else ANY)
    return parts.tame(b, b.op(op, parts.chain(b, b.op(op, x), parts.preserved)))


@stage
def remove_negation(b: Builder) -> Value:
    op = b.available("Sub", *ADDS)
    x = subject(b, op, "Neg")
    y = b.choices.pick((b.operand(x.dtype, parts.partner_shape(b, x.shape)),) * 3 + (x,))
    return commuted(b, op, b.op("Neg", y) if b.choices.chance(0.2) else y, b.op("Neg", x), 0.35)


@stage
def remove_logical_not(b: Builder) -> Value:
    op = b.choices.pick(parts.COMPARISONS)
    x = subject(b, op)
    if op in ("Equal", "NotEqual") and x.rank and x.shape[-1] > 1 and not b.is_v1 and b.choices.chance(0.3):
        y = b.varying(x.dtype, (x.shape[-1] + 1,))
        return b.op("LogicalNot", b.emit(op, [x, y], Type("bool"), incompatible_shape_error=False))
    return b.op("LogicalNot", b.op(op, x))


@stage
def remove_idempotent(b: Builder) -> Value:
    op = b.available(*parts.COPIES, *["Snapshot"] * 5)  # Earlier passes remove most of the others.
    return b.op(op, b.op(op, subject(b, op)))


@stage
def sqrt_div_to_rsqrt_mul(b: Builder) -> Value:
    op = b.available(*DIVS)
    guards_zero = op in ("Xdivy", "DivNoNan") and not b.draft.tame
    root = b.op("Sqrt", subject(b, op, "Sqrt", domain=Span(0, 4) if guards_zero else POSITIVE))
    return b.op(op, None, root)


@stage
def fuse_squared_diff(b: Builder) -> Value:
    return b.op("Square", b.op("Sub", subject(b, "Sub", "Square", domain=spans.MODEST)))


@stage
def log_softmax(b: Builder) -> Value:
    return b.op("Log", b.op("Softmax", subject(b, "Softmax", "Log", rank=parts.NOT_SCALAR, domain=SMALL)))


@stage
def replace_mul_with_square(b: Builder) -> Value:
    op = b.available(*MULS)
    return b.op(op, *parts.twice(b, subject(b, op)))


@stage
def convert_pow(b: Builder) -> Value:
    exponent = b.choices.pick((2, 3, 1, 0, 0.5, -0.5, -1, 4))
    is_natural = exponent in (0, 1, 2, 3, 4)
    among = INEXACT + (INTEGERS if is_natural else ())
    x = subject(b, "Pow", among=among, domain=SMALL if is_natural else POSITIVE)
    return b.op("Pow", x, uniform(b, exponent, x))


@stage
def convert_log1p(b: Builder) -> Value:
    x = subject(b, "Log", "Add", domain=Span(-0.5, 64))
    return b.op("Log", parts.add(b, x, uniform(b, mostly(b, 1, 2), x)))


@stage
def convert_expm1(b: Builder) -> Value:
    x = subject(b, "Exp", "Sub", domain=SMALL)
    return commuted(b, "Sub", b.op("Exp", x), uniform(b, mostly(b, 1, -1, 2), x), 0.1)


def _monotonic(b: Builder, rank: int | range) -> Value:
    def build(op: str) -> Value:
        dtype = parts.dtype_of(b, op, "Max")
        if b.choices.chance(0.5):
            return b.op(op, b.varying(dtype, rank=rank, filled=b.draft.tame))
        domain = Span(1, 4) if op in ("Log", "Sqrt", "Rsqrt", "Acosh") else Span(-0.75, 0.75)
        return b.op(op, b.varying(dtype, rank=rank, filled=b.draft.tame, domain=domain))

    return parts.first_fit(b, parts.MONOTONIC, build)


@stage
def optimize_max_or_min_of_monotonic(b: Builder) -> Value:
    kind = b.choices.pick(("Max", "Min"))
    op = b.choices.pick((kind, kind, f"Segment{kind}", f"UnsortedSegment{kind}"))
    x = _monotonic(b, parts.NOT_SCALAR)
    if op == kind:  # A reduction over no axis, or a trivial one, is folded away earlier.
        return b.op(op, x, mostly(b, [x.shape.index(max(x.shape))], None))
    if not 1 < x.shape[0] < 9 or b.choices.chance(0.5):
        return b.op(op, x)
    # Ids with gaps leave segments empty, and those hold a fixed number whatever the data.
    return b.op(op, x, sorted(b.choices.below(4) for _ in range(x.shape[0])))


@pattern("arithmetic_optimizer", "OptimizeMaxOrMinOfMonotonicStage")
def optimize_arg_max_or_min_of_monotonic(b: Builder) -> Value:
    return b.op(b.choices.pick(("ArgMax", "ArgMin")), _monotonic(b, range(1, 4)))


@pattern("arithmetic_optimizer", "OptimizeMaxOrMinOfMonotonicStage")
def optimize_max_pool_of_monotonic(b: Builder) -> list[Value]:
    op = b.available("MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolWithArgmax", "FractionalMaxPool")
    if op == "FractionalMaxPool":
        return call_behind(b, op, partial(parts.applied, b, parts.MONOTONIC))
    x = parts.image(b, op)
    x = b.op("BiasAdd", x) if b.choices.chance(0.15) else x
    return b.outputs(b.op(op, parts.applied(b, parts.MONOTONIC, x)))


@stage
def unary_ops_composition(b: Builder) -> Value:
    x = subject(b, "Exp", among=[each for each in INEXACT if each not in COMPLEX], domain=SMALL)
    for _ in range(b.choices.between(2, 4)):
        x = parts.applied(b, parts.UNARY, x)
    return x
