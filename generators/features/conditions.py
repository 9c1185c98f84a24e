"""The ways to spell a loop's condition. A rewrite that reads one of them may misread the others."""

from collections.abc import Callable

from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import control
from grapfuzz.generators.features.counting import Counting

# Takes the condition's builder, the loop's counting, whether that goes on, and the counter.
Spelling = Callable[[Builder, Counting, Value, Value], Value]


def _with_a_neutral_truth(b: Builder, _: Counting, going: Value, __: Value) -> Value:
    op = b.choices.pick(("LogicalAnd", "LogicalOr", "Equal", "NotEqual"))
    neutral = control.nearly(b, truth=op in ("LogicalAnd", "Equal"))
    return b.op(op, *b.choices.shuffled([going, neutral]))


def _negated_twice(b: Builder, _: Counting, going: Value, __: Value) -> Value:
    return b.op("LogicalNot", b.op("LogicalNot", going))


def _beside_its_opposite(b: Builder, _: Counting, going: Value, __: Value) -> Value:
    return b.outputs(b.op("IdentityN", [b.op("LogicalNot", going), going]))[1]


def _of_a_shifted_counter(b: Builder, counting: Counting, _: Value, counter: Value) -> Value:
    shift = b.const(b.choices.pick((1, 2, 0)), counter.dtype)
    return counting.goes_on(b, b.op("Sub", b.op("Add", counter, shift), shift), counting.bound(b))


def _with_a_chosen_bound(b: Builder, counting: Counting, _: Value, counter: Value) -> Value:
    """Lowered, the bound is a Merge of two constants, which looks like a loop variable."""
    truth = b.choices.chance(0.5)
    sides: list[control.Body] = [counting.bound, lambda inner: inner.const(counting.start, counting.dtype)]
    selector = b.fed(truth, "bool") if b.choices.chance(0.6) else control.nearly(b, truth=truth)
    (bound,) = control.branch(b, selector, sides if truth else sides[::-1])
    return counting.goes_on(b, counter, bound)


def _in_a_branch(b: Builder, _: Counting, going: Value, __: Value) -> Value:
    sides = [
        lambda inner: control.nearly(inner, truth=True),
        lambda inner: control.nearly(inner, truth=False),
    ]
    return control.branch(b, going, sides)[0]


def _in_a_call(b: Builder, counting: Counting, _: Value, counter: Value) -> Value:
    return control.call(
        b, lambda inner, each: counting.goes_on(inner, each, counting.bound(inner)), [counter]
    )[0]


# Each gives the truth that it is given.
SPELLINGS: tuple[Spelling, ...] = (
    _with_a_neutral_truth,
    _negated_twice,
    _beside_its_opposite,
    _of_a_shifted_counter,
    _with_a_chosen_bound,
    _in_a_branch,
    _in_a_call,
)


def never(b: Builder, counting: Counting, going: Value, _: Value) -> Value:
    """False, whatever the count says."""
    way = b.choices.pick(("constant", "constant", "cut short", "of constants"))
    if way == "of constants":
        last = b.const(counting.counts()[-1], counting.dtype)
        return counting.goes_on(b, last, counting.bound(b))
    false = control.nearly(b, truth=False)
    return false if way == "constant" else b.op("LogicalAnd", *b.choices.shuffled([going, false]))
