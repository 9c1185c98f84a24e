"""The rewrites of loop_optimizer.cc, and the one of constant folding that needs a loop frame."""

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control
from grapfuzz.generators.features.constants import nearly_constant
from grapfuzz.generators.features.counting import TESTS
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts

rewrite = pattern("loop_optimizer")

_MOST_TRIPS = 4


def _side(b: Builder, x: Value) -> Value:
    if b.choices.chance(0.3):
        return control.switch_merge(b, x, parts.step, parts.step)
    return parts.chain(b, parts.step(b, x), parts.step)


@rewrite
def remove_dead_branches(b: Builder) -> Value:
    return control.switch_merge(b, b.varying(), _side, _side, on=control.constant_predicate(b))


@rewrite
def remove_dead_branches_of_lowered_if(b: Builder) -> list[Value]:
    truth = control.constant_predicate(b)
    return control.branch(b, truth, [_side, _side], [b.varying()], lowered=True)


@pattern("loop_optimizer", "RemoveDeadBranches")
def remove_dead_merge_inputs(b: Builder) -> list[Value]:
    """A Merge of which one input is live, with a reader for the number of that input too."""
    x, count = b.varying(), b.choices.between(2, 3)
    inputs = []
    for position in b.choices.shuffled(range(count)):
        truth = b.choices.chance(0.5)
        selector = b.const(truth, "bool") if b.choices.chance(0.5) else nearly_constant(b, truth, "bool")
        sides = b.emit_all("Switch", [x, selector], [x.type] * 2, span=x.span)[1]
        inputs.append(parts.chain(b, sides[truth == (position == 0)], parts.step))
    span = spans.hull(spans.around(count), *(each.span for each in inputs))
    return b.emit_all("Merge", inputs, [x.type, Type("int32")], span=span)[1]


def _frame(b: Builder, x: Value, *, is_skipped: bool) -> list[Value]:
    """A counting loop of raw control flow nodes, which adds a constant to x in each round."""
    dtype, op = b.choices.pick(("int32", "int64", "float32")), b.choices.pick(tuple(TESTS))
    start, limit, order = b.choices.between(-1, 2), b.choices.between(-1, 2), b.choices.pick((1, -1))
    stride = b.choices.pick((1, -1))
    going = [TESTS[op](*(start + stride * trip, limit)[::order]) for trip in range(_MOST_TRIPS)]
    if all(going) or (is_skipped and going[0] and b.choices.chance(0.8)):
        raise Unfit("the loop has the wrong number of rounds")
    name, increment = f"frame{b.draft.named}", b.constant(x.dtype, (), domain=spans.SMALL)

    def entered(value: Value, *, is_constant: bool = True) -> Value:
        return b.emit("Enter", [value], value.type, frame_name=name, is_constant=is_constant)

    first_count, outer_bound = (nearly_constant(b, each, dtype) for each in (start, limit))
    firsts = [entered(each, is_constant=False) for each in (first_count, x)]
    merges = [b.emit_all("Merge", [each], [each.type, Type("int32")])[1][0] for each in firsts]
    if b.choices.chance(0.5):
        bound = b.const(limit, dtype)
        b.edit(bound.node, after=(merges[0].node,))
    else:
        bound = entered(outer_bound)
    going_on = b.op(op, *(merges[0], bound)[::order])
    if b.choices.chance(0.15):  # The condition is one of two outputs.
        going_on = b.outputs(b.op("IdentityN", [b.op("LogicalNot", going_on), going_on]))[1]
    test = b.emit("LoopCond", [going_on], Type("bool"))
    results, span = [], spans.around(x.span.reach + _MOST_TRIPS * spans.SMALL.reach)
    for first, merge, term in zip(firsts, merges, (b.const(stride, dtype), increment), strict=True):
        done, again = b.emit_all("Switch", [merge, test], [merge.type] * 2)[1]
        following = b.emit("NextIteration", [b.op("Add", b.identity(again), entered(term))], merge.type)
        b.edit(merge.node, inputs=(first.ref, following.ref))
        results.append(b.emit("Exit", [done], merge.type, span=span))
    b.gated.clear()
    return results


def _framed(b: Builder, *, is_skipped: bool) -> list[Value]:
    """In a function of its own, where no hazard can draw an edge across the frame."""
    x = parts.subject(b, "Add")
    return control.call(b, lambda b, x: _frame(b, x, is_skipped=is_skipped), [x], noinline=False)


@pattern("loop_optimizer", "RemoveDeadBranches")
def remove_zero_iteration_loop(b: Builder) -> list[Value]:
    return _framed(b, is_skipped=True)


@pattern("constant_folding")
def move_constants_past_enter(b: Builder) -> list[Value]:
    return _framed(b, is_skipped=False)


@rewrite
def remove_stack_ops(b: Builder) -> Value:
    x = parts.subject(b, "StackPushV2")
    with b.on(""):
        stack = b.effect("StackV2", [b.const(-1)], [Type("resource", (2,))], elem_type=x.dtype)[1][0]
        for _ in range(b.choices.between(1, 2)):
            handle = b.identity(stack) if b.choices.chance(0.3) else stack
            x = parts.step(b, b.effect("StackPushV2", [handle, x], [x.type], span=x.span)[1][0])
        if b.choices.chance(0.3):
            popped = b.effect("StackPopV2", [stack], [x.type])[1][0]
            x = b.choices.pick((x, popped))
        if b.choices.chance(0.3):
            b.effect("StackCloseV2", [stack])
    return x
