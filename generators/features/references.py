"""TensorFlow 1's variables, which ops take by reference. Only the top level of a Session has them.

A reference is declared with no shape, which keeps the pool and the hazards away from it. It is read by an op
that makes a new tensor, as anything else would see the next update too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from grapfuzz.corpus.case import Shape, Type
from grapfuzz.generators.building import spans, tensors
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import ANY, Span
from grapfuzz.generators.features import state
from grapfuzz.generators.features.state import Variable

_DTYPES = ("float32", "int32", "float64", "int64")


def reference(b: Builder, dtype: str, shape: Shape, domain: Span = ANY) -> Variable:
    require_references(b)
    handle = b.emit("VariableV2", (), Type(dtype, None))
    b.draft.variables[handle.ref] = tensors.draw_tensors(b.choices, dtype, shape, "integers", domain)[0][0]
    return Variable(handle, dtype, shape)


def require_references(b: Builder) -> None:
    settings = b.draft.settings
    if b.parent or b.closed or b.pure or b.runs_on or settings.runtime != "session" or settings.xla:
        raise Unfit("no references here")


def use(b: Builder) -> list[Value]:
    """A new variable, updated and read once or twice."""
    if b.choices.chance(0.15):
        return [_accumulated(b)]
    if b.choices.chance(0.1):
        return _counted(b)
    target = reference(b, b.dtype_for("Add", among=_DTYPES), b.shape(range(1, 3), filled=True))
    updates = (_assigned, _assigned, _scattered, _scattered, _descended, _descended, _descended, _sliced)
    return [
        _read(b, b.choices.pick(updates)(b, _passed_on(b, target)), target)
        for _ in range(b.choices.between(1, 2))
    ]


def _write(b: Builder, op: str, inputs: list[Value], **attrs: Any) -> Value:
    return b.effect(op, inputs, [Type(inputs[0].dtype, None)], **attrs)[1][0]


def _amount(b: Builder, dtype: str, shape: Shape, neutral: int) -> Value:
    """Often the number that changes nothing, with which constant folding drops the update."""
    if b.choices.chance(0.3):
        return b.const(neutral, dtype, shape)
    return b.operand(dtype, shape, domain=spans.SMALL)


def _assigned(b: Builder, target: Variable) -> Value:
    op = b.choices.pick(("Assign", "AssignAdd", "AssignSub"))
    return _write(b, op, [target.handle, _amount(b, target.dtype, target.shape, 0)])


def _scattered(b: Builder, target: Variable) -> Value:
    op = b.choices.pick(state.SCATTERS)
    return _write(b, op, [target.handle, *state.scattered(b, op, target)])


def _sliced(b: Builder, target: Variable) -> Value:
    return _write(b, "StridedSliceAssign", [target.handle, *state.sliced(b, target)])


def _descended(b: Builder, target: Variable) -> Value:
    op = b.choices.pick(state.optimizers(b, ""))
    inputs, flags = state.step(b, op, target, partial(reference, b))
    return _write(b, op, inputs, **flags)


def _read(b: Builder, updated: Value, like: Variable) -> Value:
    """By arithmetic that constant folding would make an Identity of, if it overlooked the reference."""
    op, number = b.choices.pick((("Mul", 1), ("Add", 0), ("Sub", 0), ("Mul", 2), ("Add", 1)))
    inputs = [updated, b.const(number, like.dtype, b.choices.pick(((), like.shape)))]
    value = b.effect(op, inputs, [Type(like.dtype, like.shape)])[1][0]
    b.offer(value)
    return value


def _counted(b: Builder) -> list[Value]:
    counter = reference(b, b.choices.pick(("int32", "int64")), ()).handle
    is_set = b.effect("IsVariableInitialized", [counter], [Type("bool")])[1]
    return [*is_set, *b.effect("CountUpTo", [counter], [Type(counter.dtype)], limit=1 << 20)[1]]


def _accumulated(b: Builder) -> Value:
    """A sum in a variable with no initial value. Mostly that lives for one step."""
    require_references(b)
    first = b.operand(b.dtypes_for("AssignAdd", among=_DTYPES), domain=spans.SMALL)
    name, unshaped = f"sum{b.draft.named}", Type(first.dtype, None)
    if b.choices.chance(0.3):
        old = b.emit("Variable", (), unshaped, shape=first.shape)
        return _read(b, _write(b, "Assign", [old, first]), Variable(old, first.dtype, first.shape))
    total = b.effect("TemporaryVariable", (), [unshaped], shape=first.shape, var_name=name)[1][0]
    total = _write(b, "Assign", [total, first])
    for _ in range(b.choices.below(3)):
        total = _assigned(b, Variable(total, first.dtype, first.shape))
    taken = b.effect("DestroyTemporaryVariable", [total], [first.type], var_name=name)[1][0]
    b.offer(taken)
    return taken


def _passed_on(b: Builder, target: Variable) -> Variable:
    """Mostly as it is, or else through one of the ops that hand on a reference."""
    if not b.choices.chance(0.3):
        return target
    ways: tuple[Callable[[Builder, Value], Value], ...] = (_copied, _switched, _looped)
    return Variable(b.choices.pick(ways)(b, target.handle), target.dtype, target.shape)


def _copied(b: Builder, handle: Value) -> Value:
    return b.emit("RefIdentity", [handle], Type(handle.dtype, None))


def _switched(b: Builder, handle: Value) -> Value:
    unshaped = Type(handle.dtype, None)
    sides = b.emit_all("RefSwitch", [handle, b.operand("bool", ())], [unshaped] * 2)[1]
    return b.emit_all("RefMerge", sides, [unshaped, Type("int32")])[1][0]


def _looped(b: Builder, handle: Value) -> Value:
    """Through a loop that makes no trip."""
    unshaped, frame = Type(handle.dtype, None), f"frame{b.draft.named}"
    entered = b.emit("RefEnter", [handle], unshaped, frame_name=frame)
    merge, (merged, _) = b.emit_all("RefMerge", [entered, entered], [unshaped, Type("int32")])
    stop = b.const(False, "bool")
    b.edit(stop.node, after=(merge,))
    condition = b.emit("LoopCond", [stop], stop.type)
    done, again = b.emit_all("RefSwitch", [merged, condition], [unshaped] * 2)[1]
    b.edit(merge, inputs=(entered.ref, b.emit("RefNextIteration", [again], unshaped).ref))
    b.gated |= {stop.node: 1, condition.node: 1}
    return b.emit("RefExit", [done], unshaped)
