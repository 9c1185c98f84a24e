"""The passes on loops and branches, the copies that keep their buffers apart, and the borders of clusters."""

from msgspec.structs import replace

from grapfuzz.corpus.case import UNKNOWN, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import control, state
from grapfuzz.generators.features.counting import odd_counting
from grapfuzz.generators.pattern import xla_pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.xla.instructions import dynamic_update_slice, instruction, masked

loops = xla_pattern("simplify-while-loops", weight=3, trait="loops")


def _unbounded(x: Value) -> Value:
    """As a loop's state, it is then left unclamped, and so keeps the form that a pass looks for."""
    return replace(x, span=spans.ANY)


def _state(b: Builder, count: int) -> list[Value]:
    """Values of one type, which may be one value."""
    x = parts.subject(b, "Add", "Sub", "Mul", filled=True, domain=spans.SMALL)
    others = [b.choices.pick((x, b.operand(x.dtype, x.shape, domain=spans.SMALL))) for _ in range(count - 1)]
    return [_unbounded(each) for each in (x, *others)]


def _some(b: Builder, results: list[Value]) -> list[Value]:
    return [b.identity(each) for each in b.choices.subset(results, 0.7) or results[-1:]]


def _summed(b: Builder, x: Value, y: Value) -> Value:
    return parts.commuted(b, b.choices.pick(("Add", "Sub")), x, y)


@xla_pattern("while-loop-trip-count-annotator", weight=6, trait="loops")
def counted_loop(b: Builder) -> list[Value]:
    def body(b: Builder, counter: Value, total: Value) -> list[Value]:
        return [b.op("Add", total, b.const(1)), counter]

    return control.loop(b, body, [_unbounded(b.choices.pick((b.fed, b.const))(0))], trips=odd_counting(b))


@loops
def induction_variables(b: Builder) -> list[Value]:
    """Several counters with constant steps, which can be computed from one."""
    counting = odd_counting(b)
    dtypes = [
        parts.mostly(b, counting.dtype, "int32", "int64", "uint8") for _ in range(b.choices.between(2, 3))
    ]

    def body(b: Builder, _: Value, *counters: Value) -> list[Value]:
        return [parts.add(b, each, b.constant(each.dtype, (), style="integers")) for each in counters]

    starts = [_unbounded(b.operand(dtype, (), domain=spans.SMALL)) for dtype in dtypes]
    return _some(b, control.loop(b, body, starts, trips=parts.mostly(b, counting, None)))


@xla_pattern("simplify-while-loops", weight=6, trait="loops")
def tangled_state(b: Builder) -> list[Value]:
    """Each part of the state is passed on, constant, another part's, or computed; and some are never read."""

    def body(b: Builder, _: Value, *old: Value) -> list[Value]:
        def following(each: Value) -> Value:
            other, way = b.choices.pick(old), b.choices.below(6)
            if way == 3:
                return b.constant(each.dtype, each.shape)
            if way == 4 and each.rank:
                return b.choices.pick((dynamic_update_slice, _reversed))(b, other)
            return (each, other)[way] if way < 2 else _summed(b, each, other)

        return list(map(following, old))

    return _some(b, control.loop(b, body, _state(b, b.choices.between(2, 4))))


@xla_pattern("while-loop-constant-sinking", weight=8, trait="loops")
def loops_with_constants(b: Builder) -> list[Value]:
    """Loops in a row or nested. Each hands on constants, which its body and its condition may read."""
    constants = [b.constant(b.dtype_for("Add"), b.shape(range(2))) for _ in range(b.choices.between(1, 2))]

    def body(b: Builder, _: Value, x: Value, *carried: Value) -> list[Value]:
        if b.nesting < 2 and b.choices.chance(0.2):
            return control.loop(b, body, [x, *carried])
        term = b.op("Cast", b.choices.pick([each for each in carried if not each.rank] or [x]), x.dtype)
        return [_summed(b, x, parts.mostly(b, b.const(1, x.dtype), term)), *carried]

    values = [*_state(b, 1), *constants]
    for _ in range(b.choices.between(2, 4)):
        values = control.loop(b, body, list(map(_unbounded, values)))
    return _some(b, values)


def _reversed(b: Builder, x: Value) -> Value:
    return b.op("ReverseV2", x)


@xla_pattern("while-loop-invariant-code-motion", weight=3, trait="loops")
def invariant_in_a_loop(b: Builder) -> list[Value]:
    """Also what constant sinking looks for."""
    outside = b.operand(rank=parts.NOT_SCALAR, domain=spans.SMALL)

    def body(b: Builder, counter: Value) -> list[Value]:
        invariant = instruction(b, "Any", outside)
        return [_summed(b, invariant, b.op("Cast", counter, invariant.dtype))]

    return control.loop(b, body)


@loops
def rows_by_the_counter(b: Builder) -> list[Value]:
    """Offsets and sizes that change from round to round."""
    x = parts.subject(b, "Add", "Sum", rank=range(1, 4), filled=True, domain=spans.SMALL)

    def body(b: Builder, counter: Value, table: Value) -> list[Value]:
        at = b.emit("Reshape", [counter, b.const([1])], Type("int32", (1,)), span=counter.span)
        ends = b.choices.pick(
            ([at, b.const(x.shape[:1])], [b.const([0]), at], [at, b.op("Add", at, b.const(1))])
        )
        rows = b.emit("StridedSlice", [table, *ends, b.const([1])], Type(x.dtype, (UNKNOWN, *x.shape[1:])))
        row = b.emit("Sum", [rows, b.const(0)], Type(x.dtype, x.shape[1:]))
        place = b.emit("Reshape", [at, b.const([1, 1])], Type("int32", (1, 1)))
        return [b.emit("TensorScatterUpdate", [table, place, b.op("ExpandDims", row, 0)], x.type), row]

    return _some(b, control.loop(b, body, [_unbounded(x)], trips=b.choices.between(1, min(x.shape[0], 4))))


@xla_pattern("lowering", weight=3, trait="dynamic-sizes")
def dynamic_size_through_a_body(b: Builder) -> list[Value]:
    x = masked(b, parts.subject(b, "Add", rank=range(1, 3), filled=True, domain=spans.SMALL))

    def doubled(b: Builder, *values: Value) -> Value:
        return b.op("Add", values[-1], values[-1])

    if b.choices.chance(0.5):
        return control.loop(b, doubled, [_unbounded(x)], trips=b.choices.below(3))
    return control.branch(b, control.predicate(b), [doubled, parts.mostly(b, Builder.identity, None)], [x])


@xla_pattern("simplify-conditional", weight=6, trait="branches")
def tangled_branches(b: Builder) -> list[Value]:
    """Branches that pass operands on, give one value twice or agree; and results that nothing reads."""
    count, outputs = b.choices.between(1, 3), b.choices.between(1, 3)

    def body(b: Builder, *operands: Value) -> list[Value]:
        x = b.choices.pick(operands)
        made = [*operands, _summed(b, x, b.choices.pick(operands)), b.constant(x.dtype, x.shape)]
        return [b.choices.pick(made) for _ in range(outputs)]

    is_case = b.choices.chance(0.4)
    selector = b.operand("int32", ()) if is_case else control.predicate(b)
    return _some(b, control.branch(b, selector, [body] * (count if is_case else 2), _state(b, count)))


@xla_pattern("optimize_input_output_buffer_alias", weight=4, trait="variables")
def variables_in_and_out(b: Builder) -> list[Value]:
    """A variable's buffer is an argument and a result. Old values are used after new ones are written."""
    first = state.some_variable(b)
    variables = [first, state.variable(b, first.dtype, first.shape)]
    values = [state.read(b, each) for each in variables]
    for each in b.choices.shuffled(variables)[: b.choices.between(1, 2)]:
        value = b.choices.pick(values)
        value = _reversed(b, value) if value.rank and b.choices.chance(0.4) else value
        with b.on(""):
            b.effect("AssignVariableOp", [each.handle, value])
    return _some(b, [*values, *(state.read(b, each) for each in variables)])


@xla_pattern("lowering", weight=14, trait="clusters", xla=("cluster",))
def state_across_a_border(b: Builder) -> list[Value]:
    """Reads and writes of a variable, with nodes between them that no cluster can hold.

    A cluster reads its variables when it starts and writes them when it ends.
    """
    variable, results = state.some_variable(b), []
    for _ in range(b.choices.between(3, 5)):
        way = b.choices.below(4)
        if way < 2:
            results.append(parts.step(b, state.read(b, variable)))
        elif way == 2:
            state.update(b, variable)
        elif b.choices.chance(0.5):
            state.assertion(b)
        else:
            value = b.choices.pick(results or [b.varying()])
            results += b.effect("DeepCopy", [value], [value.type], span=value.span)[1]
    return [*results, state.read(b, variable)]


@xla_pattern("lowering", weight=8, trait="clusters", xla=("cluster",))
def live_and_dead_nodes(b: Builder) -> list[Value]:
    """Nodes may share a cluster only if they are dead together, which an analysis of predicates decides."""
    x, truths = b.varying(), [control.predicate(b) for _ in "ab"]

    def side(b: Builder, value: Value) -> Value:
        if b.choices.chance(0.3):
            return control.switch_merge(b, value, parts.step, parts.step, on=b.choices.pick(truths))
        return parts.step(b, parts.step(b, value))

    return [parts.step(b, control.switch_merge(b, x, side, side, on=b.choices.pick(truths))) for _ in "ab"]
