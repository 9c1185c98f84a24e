"""Variables and assertions. Each read, update and check joins the chain of effects."""

from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import COMPLEX, Shape, Tensor, Type
from grapfuzz.generators.building import spans, tensors, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import ANY

_DTYPES = ("float32", "int32", "float64", "int64", "float16", "complex64")
# What a few dozen small updates can add up to.
_HELD = spans.around(256)


@dataclass(frozen=True)
class Variable:
    handle: Value
    dtype: str
    shape: Shape


def variable(b: Builder, dtype: str | None = None, shape: Shape | None = None) -> Variable:
    """A new variable, which any body may use."""
    if b.pure or b.root.closed:
        raise Unfit("no state here")
    dtype, shape = dtype or b.dtype_for("Add", among=_DTYPES), b.shape() if shape is None else shape
    with b.root.on(""):
        handle = b.root.emit("VarHandleOp", (), Type("resource"))
    b.draft.variables[handle.ref] = tensors.draw_tensors(b.choices, dtype, shape, "integers")[0][0]
    return Variable(handle, dtype, shape)


def some_variable(b: Builder) -> Variable:
    """Mostly one that the case already has."""
    known = [
        Variable(b.root.values[name], value.dtype, value.shape)
        for name, value in b.draft.variables.items()
        if name in b.root.nodes and b.root.nodes[name].op == "VarHandleOp"
    ]
    return b.choices.pick(known) if known and b.choices.chance(0.7) else variable(b)


def read(b: Builder, source: Variable, after: Sequence[Value | str] = ()) -> Value:
    span = _HELD if b.draft.tame else ANY
    with b.on(""):  # It has to be where its variable is.
        _, (value,) = b.effect(
            "ReadVariableOp", [source.handle], [Type(source.dtype, source.shape)], after=after, span=span
        )
    b.offer(value)
    return value


def update(b: Builder, target: Variable, value: Value | None = None, *, op: str | None = None) -> str:
    """Assign, add or subtract a value, and give the name of the node that does."""
    op = op or b.choices.pick(("AssignAddVariableOp", "AssignVariableOp", "AssignSubVariableOp"))
    if target.dtype not in b.kernels.dtypes(op, b.home, "dtype"):
        raise Unfit(f"no kernel for {op}")
    value = value or b.operand(target.dtype, target.shape, domain=spans.MODEST)
    if b.draft.tame and value.dtype not in COMPLEX:
        value = b.within(value, spans.MODEST)
    with b.on(""):
        return b.effect(op, [target.handle, value])[0]


def sparse_access(b: Builder, source: Variable) -> None:
    """Gather one row of a variable, or scatter into it."""
    if not source.shape or 0 in source.shape:
        raise Unfit("no rows")
    index, row = b.const([b.choices.below(source.shape[0])]), Type(source.dtype, (1, *source.shape[1:]))
    op = b.choices.pick(
        ("ResourceGather", "ResourceScatterUpdate", "ResourceScatterAdd", "ResourceScatterSub")
    )
    with b.on(""):
        if op == "ResourceGather":
            b.offer(*b.effect(op, [source.handle, index], [row], span=_HELD if b.draft.tame else ANY)[1])
        else:
            b.effect(op, [source.handle, index, b.operand(row.dtype, row.shape, domain=spans.SMALL)])


def descend(b: Builder, target: Variable) -> None:
    """One step of gradient descent."""
    rate = b.const(0.25, target.dtype)
    gradient = b.operand(target.dtype, target.shape, domain=spans.MODEST)
    with b.on(""):
        b.effect("ResourceApplyGradientDescent", [target.handle, rate, gradient])


def assertion(b: Builder, condition: Value | None = None, *, fails: bool | None = None) -> str:
    """An Assert, by name. One that `fails` does so on the last set of feeds, and so in mid-step."""
    if condition is None:
        fails = b.choices.chance(weights.ASSERTION_FAILS) if fails is None else fails
        verdicts = [True] * (len(b.draft.feeds) - 1) + [not fails]
        condition = b.feed([Tensor("bool", (), (each,)) for each in verdicts], spans.UNIT)
    if "XLA" in b.runs_on:
        raise Unfit("XLA ignores assertions")
    b.draft.may_fail |= fails is not False
    return b.effect("Assert", [condition, b.const("guard", "string")])[0]
