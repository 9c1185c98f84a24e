"""Calls, branches and loops. A body is a callback, which may use any value from around it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from msgspec.structs import replace

from grapfuzz.corpus.case import COMPLEX, DTYPES, UNKNOWN, Graph, Type
from grapfuzz.corpus.case.marks import AS_OP, AS_V1
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import ANY, Span
from grapfuzz.generators.features.constants import nearly_constant
from grapfuzz.generators.features.counting import Counting, draw_counting

Values: TypeAlias = Value | Sequence[Value]
# Takes the builder of the body, then its arguments.
Body: TypeAlias = Callable[..., Values]

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def listed(values: Values) -> list[Value]:
    return [values] if isinstance(values, Value) else list(values)


def enter(b: Builder, arguments: Sequence[Value] = ()) -> tuple[Builder, list[Value]]:
    """A builder for a body, and its parameters."""
    if b.nesting >= weights.MOST_NESTING:
        raise Unfit("bodies are nested too deep")
    inner = Builder(b.draft, b)
    parameters = [inner.parameter(each) for each in arguments]
    inner.offer(*parameters)
    return inner, parameters


def close(inner: Builder, own: Sequence[Value], captured: Sequence[Value], results: Sequence[Value]) -> Graph:
    """The body as a graph whose parameters are its own and then the captured values."""
    parameters = [*own, *map(inner.local, captured)]
    return inner.graph(results, [inner.nodes[each.node] for each in parameters])


def _run(inner: Builder, body: Body, parameters: Sequence[Value]) -> list[Value]:
    results = [inner.local(each) for each in listed(body(inner, *parameters))]
    if not results or any(each.node in inner.gated for each in results):
        raise Unfit("a body needs live results")
    if any(each.node in inner.sized_by_data for each in results) and not inner.choices.chance(
        weights.BOUNDED_RESULT
    ):
        raise Unfit("what stands in for the result outside has a fixed size")
    return results


def _captured(*bodies: Builder) -> list[Value]:
    return list({each.ref: each for inner in bodies for each in inner.captures}.values())


def _emit(
    b: Builder,
    ops: tuple[str, str],
    bodies: Sequence[Builder],
    inputs: Sequence[Value],
    like: Sequence[Value],
    **attrs: Any,
) -> list[Value]:
    """Add the stateless or the stateful one of two ops, with outputs like these values."""
    has_effects = any(inner.has_effects for inner in bodies)
    is_stateful = any(b.target.ops[node.op].stateful for inner in bodies for node in inner.nodes.values())
    if attrs.get("_lower_using_switch_merge"):
        is_stateful |= b.is_v1  # It lowers no stateless op.
        switchable = b.dtypes_for("Switch")
        if any(each.dtype in DTYPES and each.dtype not in switchable for each in (*inputs, *like)):
            raise Unfit("no Switch for this dtype")
    # Spelled so, a node with one dead operand would be dead only in part.
    if b.draft.settings.xla or b.is_compiled or any(each.node in b.gated for each in inputs):
        attrs = {name: value for name, value in attrs.items() if name not in (AS_V1, AS_OP)}
    op = ops[1] if is_stateful or ops[0] not in b.target.ops else ops[0]
    types = [Type(each.dtype, None) if UNKNOWN in each.shape else each.type for each in like]
    if op in b.target.ops and "output_shapes" in b.target.ops[op].attrs:
        attrs["output_shapes"] = tuple(each.shape if each.dtype in DTYPES else None for each in types)
    outputs = (b.effect if has_effects else b.emit_all)(op, inputs, types, **attrs)[1]
    outputs = [replace(output, span=each.span) for output, each in zip(outputs, like, strict=True)]
    b.values.update({each.ref: each for each in outputs})
    return outputs


def _lowering(b: Builder, lowered: bool | None, as_v1: bool | None) -> dict[str, bool]:
    """Without its mark, a node that is spelled as `tf.compat.v1` does is left to the runtime to lower."""
    if as_v1 and not b.is_compiled:
        lowered = True
    if lowered is None:
        lowered = not b.is_compiled and b.choices.chance(weights.LOWERED)
    as_v1 = b.choices.chance(weights.AS_V1) if as_v1 is None else as_v1
    return {"_lower_using_switch_merge": True, **({AS_V1: True} if as_v1 else {})} if lowered else {}


def call(
    b: Builder,
    body: Body,
    arguments: Sequence[Value] = (),
    *,
    noinline: bool | None = None,
    as_op: bool | None = None,
    **function: Any,
) -> list[Value]:
    """One that is spelled `as_op` is as `Defun` made it. `function` holds more fields of the body."""
    inner, parameters = enter(b, arguments)
    results = _run(inner, body, parameters)
    captured = _captured(inner)
    noinline = b.choices.chance(weights.NOINLINE) if noinline is None else noinline
    graph = replace(close(inner, parameters, captured, results), noinline=noinline, **function)
    as_op = b.choices.chance(weights.AS_OP) if as_op is None else as_op
    # Such a function runs wholly on its node's device, where its variables may not be.
    marks = {AS_OP: True} if as_op and not b.device else {}
    outputs = _emit(b, _CALLS, [inner], [*arguments, *captured], results, f=graph, **marks)
    b.offer(*outputs)
    return outputs


def procedure(b: Builder, body: Callable[[Builder], object]) -> None:
    """A call with effects and no results, as a training step is. Grappler knows no fetches in its body."""
    inner, _ = enter(b)
    body(inner)
    if not inner.has_effects:
        raise Unfit("nothing would be left of the call")
    captured = _captured(inner)
    _emit(b, _CALLS, [inner], captured, [], f=replace(close(inner, [], captured, []), noinline=True))


def predicate(b: Builder) -> Value:
    """A scalar boolean: constant, fed, or computed."""
    if b.choices.chance(weights.CONSTANT_PREDICATE):
        return constant_predicate(b)
    return b.attempt(lambda: truth_of(b, b.varying())) or b.input("bool", ())


def constant_predicate(b: Builder) -> Value:
    return nearly(b, truth=b.choices.chance(0.5))


def nearly(b: Builder, *, truth: bool) -> Value:
    return nearly_constant(b, truth, "bool", decoy=not truth)


def truth_of(b: Builder, value: Value) -> Value:
    """A scalar boolean that depends on the value."""
    if value.dtype != "bool":
        value = b.op(b.choices.pick(("Less", "GreaterEqual")), value, b.constant(value.dtype, ()))
    if value.rank:
        value = b.op(b.choices.pick(("Any", "All")), value, range(value.rank), keep_dims=False)
    return value


def _alike(b: Builder, like: Sequence[Value]) -> list[Value]:
    if not all(each.is_plain for each in like):
        raise Unfit("nothing can stand in for this value")
    return [b.operand(each.dtype, each.shape) for each in like]


def branch(
    b: Builder,
    selector: Value,
    bodies: Sequence[Body | None],
    arguments: Sequence[Value] = (),
    *,
    lowered: bool | None = None,
    as_v1: bool | None = None,
) -> list[Value]:
    """An If (then, else) on a boolean, or a Case on an int32. A later body of None gives drawn values."""
    scopes = [enter(b, arguments) for _ in bodies]
    results: list[list[Value]] = []
    for (inner, parameters), body in zip(scopes, bodies, strict=True):
        results.append(_run(inner, body or (lambda inner, *_: _alike(inner, results[0])), parameters))
        if [each.type for each in results[-1]] != [each.type for each in results[0]]:
            raise Unfit("the branches give different types")
    inners = [inner for inner, _ in scopes]
    captured = _captured(*inners)
    graphs = [close(inner, own, captured, each) for (inner, own), each in zip(scopes, results, strict=True)]
    like = [
        replace(each[0], span=spans.hull(*(one.span for one in each))) for each in zip(*results, strict=True)
    ]
    attrs: dict[str, Any] = _lowering(b, lowered, as_v1 if selector.dtype == "bool" else False)
    if selector.dtype == "bool":
        ops, attrs = ("StatelessIf", "If"), attrs | {"then_branch": graphs[0], "else_branch": graphs[1]}
    else:
        ops, attrs = ("StatelessCase", "Case"), attrs | {"branches": tuple(graphs)}
    outputs = _emit(b, ops, inners, [selector, *arguments, *captured], like, **attrs)
    b.offer(*outputs)
    return outputs


def loop(
    b: Builder,
    body: Body,
    state: Sequence[Value] = (),
    *,
    trips: int | Counting | None = None,
    condition: Body | None = None,
    lowered: bool | None = None,
    as_v1: bool | None = None,
    parallel_iterations: int | None = None,
) -> list[Value]:
    """A While of at most `trips` rounds, or of those that a Counting takes, which gives its last state.

    The body takes a builder, the counter and the state. It gives the next state, and may give more values:
    those come out as the last round left them, or as zeros. A `condition` takes a builder, whether the count
    goes on, the counter and the state. It must be false once the count is over.
    """
    counting = draw_counting(b) if trips is None else Counting(trips) if isinstance(trips, int) else trips
    limit = b.fed(counting.limit, counting.dtype) if b.choices.chance(0.35) else counting.bound(b)
    start = counting.first_count(b)
    carried = [
        replace(start, span=spans.of(counting.counts())),
        limit,
        *(_widened(b, each) for each in state),
    ]
    inner, own = enter(b, carried)
    # Rounds overlap, so the chain of effects runs through the counter.
    inner.last_effect = own[0].node
    results = _run(inner, body, [own[0], *own[2:]])
    for position, each in enumerate(carried[2:]):
        if results[position].type != each.type:
            raise Unfit("the state changes its type")
        if each.span != ANY:
            results[position] = inner.within(results[position], each.span)
    extra = [replace(each, span=spans.hull(each.span, spans.ZERO)) for each in results[len(state) :]]
    if not all(each.dtype in DTYPES and UNKNOWN not in each.shape for each in extra):
        raise Unfit("no zeros can stand in for this value")
    own += map(inner.parameter, extra)
    tester, tested = enter(b, [*carried, *extra])
    # XLA lets no condition write a variable.
    tester.pure |= bool(b.draft.settings.xla) or b.is_compiled
    tester.last_effect = tested[0].node
    going = counting.goes_on(
        tester, tested[0], counting.bound(tester) if counting.limit_inside else tested[1]
    )
    if condition:
        (going,) = _run(tester, condition, [going, tested[0], *tested[2 : len(carried)]])
    if tester.kept:  # A condition has no second result.
        going = tester.identity(going, tester.kept)
    captured = _captured(inner, tester)
    counted = counting.stepped(inner, own[0])
    outputs = _emit(
        b,
        ("StatelessWhile", "While"),
        [inner, tester],
        [start, limit, *state, *(b.const(0, each.dtype, each.shape) for each in extra), *captured],
        [*carried, *extra, *captured],
        body=close(inner, own, captured, [_after_effects(inner, counted), own[1], *results, *captured]),
        cond=close(tester, tested, captured, [going]),
        **_parallelism(b, parallel_iterations),
        **_lowering(b, lowered, as_v1),
    )[2 : 2 + len(results)]
    b.offer(*outputs)
    return outputs


def _after_effects(inner: Builder, value: Value) -> Value:
    return inner.identity(value, [inner.last_effect]) if inner.has_effects else value


def _parallelism(b: Builder, count: int | None) -> dict[str, int]:
    if "parallel_iterations" not in b.target.ops["While"].attrs:
        return {}
    return {"parallel_iterations": count or b.choices.weighted(weights.PARALLEL_ITERATIONS)}


def _widened(b: Builder, value: Value) -> Value:
    """The value with a span that all rounds will keep to."""
    if (
        value.dtype in ("bool", *COMPLEX)
        or value.dtype not in DTYPES
        or not b.draft.tame
        or value.span == ANY
    ):
        return replace(value, span=ANY)
    if value.dtype not in b.dtypes_for("Maximum", "Minimum"):
        return replace(value, span=ANY)
    room: Span = spans.hull(value.span, spans.around(32))
    return replace(value, span=room.meet(spans.LIMITS.get(value.dtype, ANY)))


def switch_merge(
    b: Builder, value: Value, if_true: Body, if_false: Body | None = None, *, on: Value | None = None
) -> Value:
    """A branch of raw Switch and Merge nodes. A side takes the builder and the value, and gives a value."""
    on = on or predicate(b)
    sides = b.emit_all("Switch", [value, on], [value.type] * 2, span=value.span)[1]
    pooled, was_pure, b.pure = len(b.pool), b.pure, True
    try:
        taken = _side(b, sides[1], if_true, pooled)
        other = _side(
            b, sides[0], if_false or (lambda b, x: x if x.type == taken.type else _alike(b, [taken])), pooled
        )
    finally:
        b.pure = was_pure
    if taken.type != other.type:
        raise Unfit("the sides give different types")
    span = spans.hull(taken.span, other.span, spans.UNIT)
    merged = b.emit_all("Merge", [other, taken], [taken.type, Type("int32")], span=span)[1][0]
    b.offer(merged)
    return merged


def _side(b: Builder, value: Value, body: Body, pooled: int) -> Value:
    """The side's result, which is dead when the side is."""
    if value.is_plain:
        b.pool += [value] * 3
    result = b.local(listed(body(b, value))[0])
    del b.pool[pooled:]
    if value.node not in b.ancestors([result.node]):
        result = b.identity(result, [b.identity(value)])
    return result
