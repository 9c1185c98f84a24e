"""Growth: the steps by which a graph gets its ops, patterns and features, nested in one another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from grapfuzz.corpus.case import Type
from grapfuzz.generators import hazards
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import containers, control, datasets, lists, memory, references, state
from grapfuzz.generators.ops import FAMILIES, OPS, surveyed
from grapfuzz.generators.pattern import Pattern, plant

_MOST_MISFITS = 12


# Plants one of the patterns, which come with their weights, and gives its results.
Planter = Callable[[Builder, Mapping[Pattern, int]], list[Value]]


def plant_any(b: Builder, patterns: Mapping[Pattern, int]) -> list[Value]:
    return plant(b, b.choices.weighted(patterns))


@dataclass(frozen=True)
class Plan:
    """What one case is made of."""

    # The weight of each of STEPS, and of each pattern.
    steps: dict[str, int]
    patterns: dict[Pattern, int]
    # Where some steps go, if the case is spread over two devices.
    elsewhere: str = ""
    planter: Planter = plant_any
    # Those that the focus names.
    ops: tuple[str, ...] = ()


def grow(b: Builder, plan: Plan, size: int) -> None:
    """Add about `size` nodes, counting those in bodies."""
    goal, misfits = b.draft.named + size, 0
    while b.draft.named < goal and misfits < _MOST_MISFITS:
        before = b.draft.named
        is_moved = plan.elsewhere and not b.parent and b.choices.chance(weights.STEP_ELSEWHERE)
        with b.on(plan.elsewhere if is_moved else b.device):
            if not b.attempt(partial(_step, b, plan, goal - before)):
                misfits += 1
                goal += b.draft.named - before


def _step(b: Builder, plan: Plan, room: int) -> bool:
    STEPS[b.choices.weighted(plan.steps)](b, plan, min(room, b.choices.between(2, 12)))
    return True


def _grown(b: Builder, plan: Plan, size: int) -> list[Value]:
    """Grow a body, and give what it should return."""
    grow(b, plan, size)
    return [memory.summarized(b, each) for each in b.sinks()] or [b.operand()]


def _like(b: Builder, wanted: Value) -> Value:
    """A new value of the same type that depends on the wanted one."""
    if wanted.dtype == "bool":
        return b.op("LogicalNot", wanted)
    partner = b.operand(wanted.dtype, b.choices.pick((wanted.shape, wanted.shape, ())))
    return b.op(
        b.choices.pick(("Add", "Sub", "Mul", b.available("AddV2", "Add"))),
        *b.choices.shuffled([wanted, partner]),
    )


def add_op(b: Builder, plan: Plan, size: int) -> None:
    b.offer(b.op(b.choices.pick(FAMILIES[b.choices.weighted(weights.OP_FAMILIES)])))


def add_surveyed_op(b: Builder, plan: Plan, size: int) -> None:
    for each in surveyed.any_call(b):
        if ":" in each.ref:
            b.identity(each)


def add_aimed_op(b: Builder, plan: Plan, size: int) -> None:
    op = b.choices.pick(plan.ops)
    if op in OPS:
        b.offer(b.op(op))
    else:
        _have_read(b, surveyed.read_call(b, b.choices.pick(b.kernels.calls.get(op, ()))))


def add_pattern(b: Builder, plan: Plan, size: int) -> None:
    _have_read(b, plan.planter(b, plan.patterns))


def _have_read(b: Builder, values: Sequence[Value]) -> None:
    """Only the first output of an unread node counts as a sink, so pass the later ones on."""
    for each in values:
        if ":" in each.ref and each.is_plain:
            b.identity(each)


def add_hazard(b: Builder, plan: Plan, size: int) -> None:
    start = max(len(b.nodes) - 12, 1)
    if not hazards.apply(b, b.made_since(start), b.sinks(start)):
        raise Unfit("no hazard fitted")


def add_sum(b: Builder, plan: Plan, size: int) -> None:
    memory.summation(b)


def add_control_edges(b: Builder, plan: Plan, size: int) -> None:
    recent = [node.name for node in b.made_since(max(len(b.nodes) - 16, 0)) if node.op != "Empty"]
    sources = [b.choices.pick(recent) for _ in range(b.choices.between(1, 3))]
    waiting = b.op(b.choices.pick(("Identity", "Add", "Mul", "Neg")))
    gate = b.emit_all("NoOp", (), ())[0] if b.choices.chance(0.4) else waiting.node
    for source in sources:
        b.control(source, gate)
    if gate != waiting.node:
        b.control(gate, waiting)


def add_call(b: Builder, plan: Plan, size: int) -> None:
    arguments = [b.operand() for _ in range(b.choices.below(3))]
    outputs = control.call(b, lambda inner, *_: _grown(inner, plan, size), arguments)
    _have_read(b, b.choices.subset(outputs, 0.8))


def add_branch(b: Builder, plan: Plan, size: int) -> None:
    first: list[Value] = []

    def one(inner: Builder, *_: Value) -> list[Value]:
        first.extend(each for each in _grown(inner, plan, size) if each.is_plain)
        return first

    def other(inner: Builder, *_: Value) -> list[Value]:
        grow(inner, plan, size // 3)
        return [inner.operand(each.dtype, each.shape) for each in first]

    is_case = b.choices.chance(0.3)
    selector = b.operand("int32", ()) if is_case else control.predicate(b)
    bodies = [one, *[other] * (b.choices.between(1, 2) if is_case else 1)]
    _have_read(b, control.branch(b, selector, bodies, [b.operand() for _ in range(b.choices.below(2))]))


def add_switch(b: Builder, plan: Plan, size: int) -> None:
    def side(inner: Builder, value: Value) -> Value:
        grow(inner, plan, size // 2)
        return inner.op(
            inner.choices.pick(FAMILIES["arithmetic"]), inner.choices.pick(inner.pool[-3:] or [value])
        )

    control.switch_merge(b, b.operand(), side)


def add_loop(b: Builder, plan: Plan, size: int) -> None:
    def body(inner: Builder, _: Value, *carried: Value) -> list[Value]:
        grow(inner, plan, size)
        following = [each if inner.choices.chance(0.1) else _like(inner, each) for each in carried]
        taken = {each.ref for each in following}
        return [
            *following,
            *(memory.summarized(inner, each) for each in inner.sinks() if each.ref not in taken),
        ]

    def condition(inner: Builder, going: Value, *carried: Value) -> Value:
        return inner.op("LogicalAnd", going, control.truth_of(inner, inner.choices.pick(carried)))

    outputs = control.loop(
        b,
        body,
        [b.operand() for _ in range(b.choices.between(1, 2))],
        condition=condition if b.choices.chance(0.2) else None,
    )
    _have_read(b, outputs)


def add_list(b: Builder, plan: Plan, size: int) -> None:
    b.offer(b.choices.pick(lists.USES)(b, _like))


def add_variable_use(b: Builder, plan: Plan, size: int) -> None:
    variable = state.some_variable(b)
    uses: Sequence[Callable[[Builder, state.Variable], object]] = (
        state.read,
        state.update,
        state.read,
        state.update,
        state.sparse_access,
        state.assign_slice,
        state.descend,
        state.inspect,
    )
    for _ in range(b.choices.between(1, 3)):
        b.choices.pick(uses)(b, variable)


def add_reference_use(b: Builder, plan: Plan, size: int) -> None:
    b.keep(*references.use(b))


def add_container_use(b: Builder, plan: Plan, size: int) -> None:
    b.keep(*containers.use(b))


def add_assertion(b: Builder, plan: Plan, size: int) -> None:
    guard = state.assertion(b, control.predicate(b) if b.choices.chance(0.1) else None)
    b.offer(b.identity(b.operand(), [guard]))


def add_dataset_read(b: Builder, plan: Plan, size: int) -> None:
    _have_read(b, datasets.get_next(b, datasets.iterator(b)))


def add_invalid_operand(b: Builder) -> None:
    """An index that is out of range, so that the baseline fails and a rewrite may lose the error."""
    x = b.operand(b.dtypes_for("Slice", "Gather"), rank=1, filled=True, sources=weights.PARTNER_SOURCES)
    beyond = x.size + b.choices.between(1, 2)
    if b.choices.chance(0.6):
        inputs, op = [x, b.const([b.choices.below(2)]), b.const([beyond])], "Slice"
    else:
        inputs, op = [x, b.const([beyond])], "Gather"
    b.emit(op, inputs, Type(x.dtype, None), span=spans.ANY)


STEPS: dict[str, Callable[[Builder, Plan, int], None]] = {
    "op": add_op,
    "surveyed op": add_surveyed_op,
    "aimed op": add_aimed_op,
    "pattern": add_pattern,
    "hazard": add_hazard,
    "sums": add_sum,
    "control-edges": add_control_edges,
    "calls": add_call,
    "branches": add_branch,
    "switches": add_switch,
    "loops": add_loop,
    "lists": add_list,
    "variables": add_variable_use,
    "references": add_reference_use,
    "containers": add_container_use,
    "assertions": add_assertion,
    "datasets": add_dataset_read,
}
