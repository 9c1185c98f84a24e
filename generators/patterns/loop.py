"""The rewrites of loop_optimizer.cc, and the one of constant folding that needs a loop frame."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from grapfuzz.corpus.case import Type
from grapfuzz.generators import hazards
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import conditions, control, lists, state
from grapfuzz.generators.features.constants import nearly_constant
from grapfuzz.generators.features.control import Body
from grapfuzz.generators.features.counting import Counting, draw_counting, odd_counting
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.parts import mostly

dead_branches = pattern("loop_optimizer", "RemoveDeadBranches")


def _side(b: Builder, x: Value) -> Value:
    if b.choices.chance(0.3):
        return control.switch_merge(b, x, parts.step, parts.step)
    return parts.chain(b, parts.step(b, x), parts.step)


def _stepping(b: Builder, _: Value, *carried: Value) -> list[Value]:
    return [mostly(b, parts.step(b, each), each) for each in carried]


def _block(b: Builder, x: Value) -> Value:
    """What a branch or a round may hold: ops, an effect, or another branch or loop."""
    way = b.choices.weighted({"ops": 5, "effect": 2, "branch": 2, "loop": 2})
    if way == "effect":
        b.attempt(lambda: state.update(b, state.some_variable(b)))
    if way == "branch" and (made := b.attempt(lambda: _decided(b, x))):
        return made[0]
    if way == "loop" and (made := b.attempt(lambda: _loop(b, _counting(b), starts=[x]))):
        return made[0]
    return _side(b, x)


def _decided(b: Builder, x: Value) -> list[Value]:
    return control.branch(b, control.constant_predicate(b), [_block, _block], [x], lowered=True)


@dead_branches
def remove_dead_branches(b: Builder) -> Value:
    return control.switch_merge(b, b.varying(), _side, _side, on=control.constant_predicate(b))


@dead_branches
def remove_dead_branches_of_lowered_if(b: Builder) -> list[Value]:
    if b.choices.chance(0.15):
        index = nearly_constant(b, b.choices.between(-1, 3), "int32")
        return control.branch(b, index, [_block] * b.choices.between(1, 3), [b.varying()], lowered=True)
    if b.choices.chance(0.15):
        side = partial(b.choices.pick(lists.USES), change=parts.step)
        return control.branch(b, control.constant_predicate(b), [side, None], lowered=True)
    return _decided(b, b.varying())


@dead_branches
def remove_dead_merge_inputs(b: Builder) -> list[Value]:
    """A Merge of which one input is live, perhaps with a reader for the number of that input."""
    x, count = b.varying(), b.choices.between(2, 3)
    inputs = []
    for position in b.choices.shuffled(range(count)):
        truth = b.choices.chance(0.5)
        selector = b.const(truth, "bool") if b.choices.chance(0.5) else control.nearly(b, truth=truth)
        sides = b.emit_all("Switch", [x, selector], [x.type] * 2, span=x.span)[1]
        inputs.append(parts.chain(b, sides[truth == (position == 0)], parts.step))
    span = spans.hull(spans.around(count), *(each.span for each in inputs))
    return b.emit_all("Merge", inputs, [x.type, Type("int32")], span=span)[1][: b.choices.pick((2, 1))]


@dead_branches
def remove_dead_control_edges(b: Builder) -> list[Value]:
    """A Merge and a ControlTrigger wait for a node, and run though it is dead."""
    x, inside = b.varying(), list[Value]()

    def side(b: Builder, x: Value) -> Value:
        inside.append(parts.step(b, x))
        return parts.chain(b, inside[-1], parts.step)

    merged = control.switch_merge(b, x, side, side, on=control.constant_predicate(b))
    if merged.node in b.gated:
        raise Unfit("what waits here has to stay as dead as it is")
    awaited = b.choices.subset(inside, 0.6) or inside[:1]
    if b.choices.chance(0.5):
        trigger = b.emit_all("ControlTrigger", (), (), after=awaited)[0]
        b.gated.pop(trigger, None)
        return [merged, parts.step(b, b.identity(x, [trigger]))]
    waiting = mostly(b, control.switch_merge(b, x, parts.step), merged)
    b.edit(waiting.node, after=tuple(each.node for each in awaited))
    return [merged, waiting]


def _counting(b: Builder) -> Counting:
    """Mostly with no round, and with a bound that the condition holds itself."""
    counting = odd_counting(b, skipped=b.choices.chance(0.6))
    return replace(counting, limit_inside=mostly(b, True, False))


def _loop(
    b: Builder,
    counting: Counting,
    body: Body = _stepping,
    starts: Sequence[Value] = (),
    spelling: conditions.Spelling | None = None,
) -> list[Value]:
    """With hazards in its condition and on its initial values, where those of a pattern do not get."""

    def condition(inner: Builder, going: Value, counter: Value, *_: Value) -> Value:
        going = spelling(inner, counting, going, counter) if spelling else going
        made = inner.made_since(0)
        for _hazard in range(b.choices.weighted(weights.HAZARDS_PER_PATTERN)):
            hazards.apply(inner, made, [going])
        return going

    starts = starts or [b.operand() for _ in range(b.choices.between(1, 2))]
    as_v1 = b.choices.chance(0.7) or None
    results = control.loop(b, body, starts, trips=counting, condition=condition, as_v1=as_v1)
    if b.choices.chance(0.3):
        hazards.apply(b, [b.nodes[results[0].node]], results)
    return results


@pattern("loop_optimizer", "RemoveDeadBranches", weight=2)
def remove_zero_iteration_loop(b: Builder) -> list[Value]:
    return _loop(b, _counting(b))


@dead_branches
def remove_loop_by_its_condition(b: Builder) -> list[Value]:
    """The condition is constant, or is a comparison in disguise."""
    spelling = conditions.never if b.choices.chance(0.35) else b.choices.pick(conditions.SPELLINGS)
    return _loop(b, _counting(b), spelling=spelling)


@dead_branches
def remove_loop_by_its_flag(b: Builder) -> list[Value]:
    """The condition reads a loop variable, which the body sets."""
    counting = _counting(b)
    truth = b.choices.chance(0.7)

    def flag_of(inner: Builder, going: Value) -> Value:
        return going if truth else inner.op("LogicalNot", going)

    def body(inner: Builder, counter: Value, _: Value, x: Value) -> list[Value]:
        going = counting.goes_on(inner, counting.stepped(inner, counter), counting.bound(inner))
        return [flag_of(inner, going), parts.step(inner, x)]

    def spelling(inner: Builder, *_: object) -> Value:
        flag = next(each for each in inner.pool if each.dtype == "bool")
        if inner.choices.chance(0.3):
            return flag_of(inner, flag)
        return parts.commuted(inner, "Equal", flag, control.nearly(inner, truth=truth))

    first = control.nearly(b, truth=(len(counting.counts()) > 1) == truth)
    return _loop(b, counting, body, [first, b.varying()], spelling)


@dead_branches
def remove_dead_frames(b: Builder) -> list[Value]:
    """Loops and branches in a loop. An inner loop may run up to the outer one's count."""
    trips = b.choices.pick((2, 3, 1, 0))

    def triangle(inner: Builder, count: Value, x: Value) -> list[Value]:
        def spelling(tester: Builder, counting: Counting, _: Value, counter: Value) -> Value:
            return counting.goes_on(tester, counter, count)

        return _loop(inner, Counting(trips), starts=[x], spelling=spelling)

    def nested(inner: Builder, _: Value, x: Value) -> list[Value]:
        return _decided(inner, x) if inner.choices.chance(0.5) else _loop(inner, _counting(inner), starts=[x])

    counting = Counting(trips, limit_inside=b.choices.chance(0.5))
    return _loop(b, counting, mostly(b, nested, triangle), [b.varying()])


@pattern("constant_folding")
def move_constants_past_enter(b: Builder) -> list[Value]:
    """Constants from around a loop, which its body reads or waits for."""
    x = parts.subject(b, "Add", "Sub", "Maximum")
    outer = [b.constant(x.dtype, parts.part_of(b, x.shape), domain=spans.SMALL) for _ in "ab"]
    outer.append(nearly_constant(b, 1, x.dtype, decoy=0))

    def body(inner: Builder, _: Value, each: Value) -> Value:
        for term in inner.choices.subset(outer, 0.6) or outer[:1]:
            each = parts.commuted(inner, inner.choices.pick(("Add", "Sub", "Maximum")), each, term)
        return inner.identity(each, inner.choices.subset(outer, 0.15))

    return _loop(b, draw_counting(b), body, [x])


def _stack(b: Builder, like: Value) -> Value:
    """It stays off the chain of effects, as the rewrite takes whatever waits for a stack to be its reader."""
    if b.device:
        raise Unfit("a stack and its users share one device")
    size = b.const(mostly(b, -1, 8))
    return b.emit("StackV2", [size], Type("resource", (2,)), elem_type=like.dtype)


def _pushed(b: Builder, stack: Value, x: Value) -> Value:
    handle = b.identity(stack) if b.choices.chance(0.3) else stack
    swaps = b.choices.chance(0.2)
    return parts.step(b, b.effect("StackPushV2", [handle, x], [x.type], span=x.span, swap_memory=swaps)[1][0])


def _closed(b: Builder, stack: Value, x: Value) -> Value:
    if b.choices.chance(0.3):
        b.effect("StackCloseV2", [stack])
    return b.identity(x, [b.last_effect])


@pattern("loop_optimizer")
def remove_stack_ops(b: Builder) -> Value:
    x = parts.subject(b, "StackPushV2")
    stack, span = _stack(b, x), x.span
    for _ in range(b.choices.between(1, 2)):
        span, x = x.span, _pushed(b, stack, x)
    if b.choices.chance(0.3):
        x = b.choices.pick((x, b.effect("StackPopV2", [stack], [x.type], span=span)[1][0]))
    return _closed(b, stack, x)


@pattern("loop_optimizer")
def remove_stack_ops_of_loop(b: Builder) -> Value:
    """One loop pushes. Something may pop: a second loop, as for a gradient, a branch, or a function."""
    x, trips = parts.subject(b, "StackPushV2", "Sub"), b.choices.between(1, 3)
    stack = _stack(b, x)
    (last,) = _loop(b, Counting(trips), lambda inner, _, each: _pushed(inner, stack, each), [x])

    def popped(inner: Builder, *arguments: Value) -> Value:
        (item,) = inner.effect("StackPopV2", [stack], [x.type], span=last.span)[1]
        return inner.op("Sub", item, arguments[-1]) if inner.choices.chance(0.7) else arguments[-1]

    way = b.choices.weighted({"nothing": 4, "loop": 3, "branch": 1, "function": 1})
    if way == "loop":
        (last,) = _loop(b, Counting(b.choices.between(0, trips)), popped, [last])
    elif way == "branch":
        (last,) = control.branch(b, control.predicate(b), [popped, parts.step], [last])
    elif way == "function":
        (last,) = control.call(b, popped, [last])
    return _closed(b, stack, last)
