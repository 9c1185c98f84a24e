"""The passes that remove nodes and edges: dependencies, pruning, common subgraphs and debug ops."""

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import control, state
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import mostly

dependency = pattern("dependency_optimizer")
pruner = pattern("model_pruner")
elimination = pattern("common_subgraph_elimination")

_COMMUTATIVE = ("AddV2", "Add", "Mul", "Maximum", "Minimum", "SquaredDifference", "Equal", "MulNoNan")


def _event(b: Builder) -> str:
    """A node to wait for, which may have an effect."""
    way = b.choices.below(4)
    if way < 2:
        return parts.step(b, b.varying()).node
    return state.assertion(b) if way == 2 else state.update(b, state.some_variable(b))


def _events(b: Builder, most: int = 2) -> list[str]:
    return [_event(b) for _ in range(b.choices.between(1, most))]


def _waiting(b: Builder, events: list[str]) -> Value:
    return parts.step(b, b.identity(b.varying(), events))


@pattern("dependency_optimizer", "SafeToConvertToNoOp")
def convert_to_no_op(b: Builder) -> Value:
    """A node whose value nothing reads."""
    x = _waiting(b, _events(b))
    way = b.choices.weighted({"op": 6, "two outputs": 1, "behind a Switch": 1, "read": 1, "check": 1})
    if way == "read":
        return _waiting(b, [state.read(b, state.some_variable(b), [x]).node])
    if way == "check":
        return _waiting(b, [parts.applied(b, ("CheckNumerics", "Gather", "GatherV2"), x).node])
    if way == "behind a Switch":
        return control.switch_merge(
            b, x, lambda b, side: b.identity(b.varying(x.dtype, x.shape), [parts.reader(b, side)])
        )
    unread = b.op("Sub", *parts.twice(b, x)) if way == "two outputs" else parts.reader(b, x)
    for each in b.choices.subset(b.nodes[unread.node].predecessors(), 0.15):
        b.control(each, unread)
    return _waiting(b, [unread.node])


@dependency
def bypass_no_op(b: Builder) -> list[Value]:
    gate = b.emit_all("NoOp", [], [], after=_events(b, 3))[0]
    if b.choices.chance(0.3):
        gate = b.emit_all("NoOp", [], [], after=[gate, *_events(b, 1)])[0]
    return [_waiting(b, [gate]) for _ in range(b.choices.between(1, 3))]


@pattern("dependency_optimizer", "SafeToRemoveIdentity")
def bypass_identity(b: Builder) -> list[Value]:
    x = b.varying()
    values = [x, *b.choices.subset([b.varying()])]
    if b.choices.chance(0.5):
        copies = [b.identity(x, _events(b))]
    else:
        span = spans.hull(*(each.span for each in values))
        copies = b.emit_all("IdentityN", values, [each.type for each in values], after=_events(b), span=span)[
            1
        ]
    return [*(parts.reader(b, each) for each in copies), *b.choices.subset([_waiting(b, [copies[0].node])])]


@dependency
def transitive_reduction(b: Builder) -> Value:
    events = _events(b)
    x = _waiting(b, events)
    for _ in range(b.choices.between(1, 3)):
        earlier = x.node
        x = control.switch_merge(b, x, parts.step) if b.choices.chance(0.2) else x
        x = parts.step(b, x)
        for each in b.choices.subset([*events, earlier], 0.7):
            b.control(each, x)
    return x


@dependency
def group_cross_device_control_edges(b: Builder) -> Value:
    with b.on("CPU:1"):
        events = [_event(b), *_events(b)]
    events += b.choices.subset(_events(b, 1))
    with b.on(mostly(b, b.device, "CPU:1")):
        gates = mostly(b, events, [b.emit_all("NoOp", [], [], after=events)[0]])
    return _waiting(b, b.choices.shuffled(gates))


def _trivial(b: Builder, x: Value) -> Value:
    op = b.choices.pick(("StopGradient", "Identity", "PreventGradient", "AddN", "IdentityN"))
    x = b.op(op, [x] if op.endswith("N") else x)
    if b.choices.chance(0.2):
        b.control(mostly(b, _event(b), b.emit_all("NoOp", [], [])[0], b.const(0).node), x)
    return x


@pruner
def remove_trivial_ops(b: Builder) -> list[Value]:
    """One, or a chain of them. What reads it may wait for one of its links too."""
    links = [_trivial(b, parts.step(b, parts.subject(b, "AddN")))]
    for _ in range(b.choices.pick((0, 0, 1, 3))):
        links.append(_trivial(b, links[-1]))
    waiting = [_waiting(b, [each.node]) for each in b.choices.subset(links, 0.25)]
    return [*(parts.reader(b, links[-1]) for _ in range(mostly(b, 1, 3))), *waiting]


@pruner
def split_identity_n(b: Builder) -> list[Value]:
    """Only some outputs are read, perhaps by another IdentityN."""
    values = [parts.step(b, b.varying()) for _ in range(b.choices.between(2, 4))]
    values += [b.choices.pick(values) for _ in range(mostly(b, 0, 2, 16))]
    for _ in range(mostly(b, 1, 2, 3)):
        outputs = b.outputs(b.op("IdentityN", values))
        for event in _events(b) if b.choices.chance(0.25) else ():
            b.control(event, outputs[0])
        values = b.choices.shuffled([*b.choices.subset(outputs[:-1], 0.7), outputs[-1]])
    read = b.choices.subset(outputs[1:], min(0.5, 4 / len(outputs))) or outputs[-1:]
    waiting = [_waiting(b, [outputs[0].node])] if b.choices.chance(0.25) else []
    return [*(parts.reader(b, each) for each in read), *waiting]


@elimination
def dedup_computations(b: Builder) -> list[Value]:
    """One op twice on one value. Its other operands and attributes are the same, or drawn again."""
    x = b.varying()
    first = parts.applied(b, (*parts.UNARY[:8], "LeakyRelu", "Sum", "Cumsum", "Cast", "ArgMax", "MatMul"), x)
    node = b.nodes[first.node]
    if b.choices.chance(0.4):
        second = parts.tame(b, b.op(node.op, x))
    else:
        inputs, after = [b.values[ref] for ref in node.inputs], mostly(b, [], _events(b, 1))
        second = b.emit(node.op, inputs, first.type, after=after, span=first.span, **node.attrs)
    return [parts.step(b, first), parts.step(b, second)]


@elimination
def dedup_outputs_and_events(b: Builder) -> list[Value]:
    """Twins that are read at a later output or are waited for, and whose readers are twins in turn."""
    x = b.varying(shape=(2, *b.shape(range(3))))
    holds = b.fed(True, "bool") if b.choices.chance(0.25) else None

    def twin() -> Value:
        rows = b.outputs(b.op("Unpack", x, axis=0))
        awaited = [state.assertion(b, holds, fails=False)] if holds else b.choices.subset(rows[:1], 0.3)
        return b.emit(
            "OnesLike" if b.choices.chance(0.1) else "Snapshot",
            [mostly(b, rows[1], rows[0])],
            rows[0].type,
            after=awaited,
            span=spans.hull(x.span, spans.UNIT),
        )

    return [parts.step(b, twin()) for _ in range(b.choices.between(2, 3))]


@elimination
def dedup_commutative_computations(b: Builder) -> list[Value]:
    op = b.available(*_COMMUTATIVE, "Sub")
    x = parts.subject(b, op, domain=spans.MODEST)
    y = b.operand(x.dtype, parts.partner_shape(b, x.shape), domain=spans.MODEST)
    return [parts.step(b, b.op(op, x, y)), parts.step(b, b.op(op, y, x))]


@elimination
def dedup_constants(b: Builder) -> list[Value]:
    """Constants that are equal, or differ only in shape or in one element."""
    x = b.varying(shape=(2, 2))
    numbers = [b.choices.below(2) for _ in "ab"]
    shape, last = mostly(b, (2,), (2, 1), (1, 2)), mostly(b, numbers[1], 1, -0.0)
    constants = b.const(numbers, x.dtype), b.const([numbers[0], last], x.dtype, shape)
    return [b.op("NotEqual" if x.dtype == "bool" else "Sub", each, x) for each in constants]


@pattern("debug_stripper", rewriter=PASSES["debug_stripper"].at("ON"))
def strip_debug_ops(b: Builder) -> Value:
    x = parts.subject(b, "CheckNumerics", domain=spans.MODEST)
    if b.choices.chance(0.5):
        return parts.step(b, b.op("CheckNumerics", x))
    holds = b.emit("Equal", [b.op("Size", x, out_type="int32"), b.fed(x.size)], Type("bool"))
    return b.identity(x, [state.assertion(b, holds, fails=False)])
