"""Variables and assertions. Each read, update and check joins the chain of effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from grapfuzz.corpus.case import COMPLEX, FLOATS, INEXACT, Shape, Tensor, Type
from grapfuzz.corpus.target import Argument
from grapfuzz.generators.building import spans, tensors, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import ANY, Span

_DTYPES = ("float32", "int32", "float64", "int64", "float16", "complex64")
# What a few dozen small updates can add up to.
_HELD = spans.around(256)
# Those of a resource variable begin with "Resource".
_WAYS = ("Update", "Add", "Sub", "Min", "Max")
SCATTERS = ["ScatterMul", "ScatterDiv", *(f"Scatter{axes}{way}" for axes in ("", "Nd") for way in _WAYS)]
_SQUARES = Span(2, 4)
# A mean's square must stay below the mean square.
_SLOTS = {"mg": spans.UNIT}
_RATES = {"lr_power": (-0.5, -1, 0), "global_step": (1, 3), "l1": (0, 0.25), "l2": (0, 0.25)}


@dataclass(frozen=True)
class Variable:
    handle: Value
    dtype: str
    shape: Shape


def variable(
    b: Builder, dtype: str | None = None, shape: Shape | None = None, domain: Span = ANY
) -> Variable:
    """A new variable, which any body may use."""
    if b.pure or b.root.closed:
        raise Unfit("no state here")
    dtype, shape = dtype or b.dtype_for("Add", among=_DTYPES), b.shape() if shape is None else shape
    with b.root.on(""):
        handle = b.root.emit("VarHandleOp", (), Type("resource"))
    b.draft.variables[handle.ref] = tensors.draw_tensors(b.choices, dtype, shape, "integers", domain)[0][0]
    return Variable(handle, dtype, shape)


def some_variable(b: Builder) -> Variable:
    """Mostly one that the case already has."""
    known = [
        Variable(b.root.values[name], value.dtype, value.shape)
        for name, value in b.draft.variables.items()
        if name in b.root.nodes and b.root.nodes[name].op == "VarHandleOp" and name not in b.draft.slots
    ]
    return b.choices.pick(known) if known and b.choices.chance(0.7) else variable(b)


def read(b: Builder, source: Variable, after: Sequence[Value | str] = (), span: Span | None = None) -> Value:
    span = span or (_HELD if b.draft.tame else ANY)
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


def assign(b: Builder, target: Variable, value: Value) -> None:
    """The value as it is, however large. Other steps would count on bounds, so they spare the variable."""
    b.draft.slots.add(target.handle.ref)
    with b.on(""):
        b.effect("AssignVariableOp", [target.handle, value])


def sparse_access(b: Builder, source: Variable, op: str = "") -> None:
    """Gather rows of a variable, or scatter into them."""
    op = op.removeprefix("Resource") or b.choices.pick(("Gather", "Gather", "GatherNd", *SCATTERS))
    if op in SCATTERS:
        inputs = [source.handle, *scattered(b, op, source)]
        with b.on(""):
            b.effect(f"Resource{op}", inputs)
        return
    index, shape = _rows(b, op, source)
    with b.on(""):
        span, rows = _HELD if b.draft.tame else ANY, Type(source.dtype, shape)
        b.offer(*b.effect(f"Resource{op}", [source.handle, index], [rows], span=span)[1])


def _rows(b: Builder, op: str, source: Variable) -> tuple[Value, Shape]:
    """Indices, and the shape of what they select. Only an update's rows have to be distinct."""
    if not source.shape or 0 in source.shape:
        raise Unfit("no rows")
    rows = [b.choices.below(source.shape[0]) for _ in range(b.choices.between(1, 3))]
    rows = list(dict.fromkeys(rows)) if op.endswith("Update") or "Apply" in op else rows
    shape = (len(rows), 1) if "Nd" in op else (len(rows),)
    index = b.choices.pick((b.const, b.fed))(rows, b.choices.pick(("int32", "int64")), shape)
    return index, (len(rows), *source.shape[1:])


def scattered(b: Builder, op: str, target: Variable) -> list[Value]:
    """Indices and values. Those are often zeros or ones, with which constant folding drops the op."""
    index, shape = _rows(b, op, target)
    shape = () if "Nd" not in op and b.choices.chance(0.2) else shape
    if op.endswith("Div") or b.choices.chance(0.25):
        return [index, b.const(b.choices.pick((1, 2 if op.endswith("Div") else 0)), target.dtype, shape)]
    domain = spans.SIGNED_UNIT if op.endswith("Mul") else spans.SMALL
    return [index, b.operand(target.dtype, shape, domain=domain)]


def sliced(b: Builder, target: Variable) -> list[Value]:
    """The bounds of some rows, and values for them."""
    if not target.shape or 0 in target.shape:
        raise Unfit("no rows")
    start = b.choices.below(target.shape[0])
    stop, stride = b.choices.pick(
        ((b.choices.between(start, target.shape[0]), 1), (0, -1), (target.shape[0], 2))
    )
    value = b.operand(target.dtype, (len(range(start, stop, stride)), *target.shape[1:]), domain=spans.SMALL)
    return [*(b.const([each]) for each in (start, stop, stride)), value]


def assign_slice(b: Builder, target: Variable) -> None:
    inputs = [target.handle, *sliced(b, target)]
    with b.on(""):
        b.effect("ResourceStridedSliceAssign", inputs)


def inspect(b: Builder, source: Variable) -> None:
    op, result = b.choices.pick(
        (("VariableShape", Type("int32", (len(source.shape),))), ("VarIsInitializedOp", Type("bool")))
    )
    with b.on(""):
        b.offer(*b.effect(op, [source.handle], [result])[1])


def optimizers(b: Builder, prefix: str) -> list[str]:
    return b.kernels.named(f"{prefix}Apply", f"{prefix}SparseApply")


def step(
    b: Builder, op: str, target: Variable, new_slot: Callable[[str, Shape, Span], Variable]
) -> tuple[list[Value], dict[str, Any]]:
    """The operands and flags of one step of an optimizer, with the slots and rates that its op asks for."""
    if target.dtype not in (INEXACT if b.is_compiled else FLOATS):
        raise Unfit("only floats are trained")
    spec = b.target.ops[op]
    index, shape = _rows(b, op, target) if "Sparse" in op else (target.handle, target.shape)

    def operand(argument: Argument) -> Value:
        if (
            argument.dtype == "resource" or argument.is_ref
        ):  # Slots hold squares, so nothing else may write them.
            slot = new_slot(target.dtype, target.shape, _SLOTS.get(argument.name, _SQUARES))
            b.draft.slots.add(slot.handle.ref)
            return slot.handle
        if argument.name in ("grad", "delta"):
            return b.operand(target.dtype, shape, domain=spans.SMALL)
        if argument.name == "indices":
            return index
        return b.const(b.choices.pick(_RATES.get(argument.name, (0.25, 0.5))), argument.dtype or target.dtype)

    flags = {name: b.choices.chance(0.5) for name, each in spec.attrs.items() if each.type == "bool"}
    return [target.handle, *map(operand, spec.inputs[1:])], flags


def descend(b: Builder, target: Variable, op: str = "") -> None:
    op = op or b.choices.pick(optimizers(b, "Resource"))
    inputs, flags = step(b, op, target, partial(variable, b))
    with b.on(""):
        b.effect(op, inputs, **flags)


def assertion(b: Builder, condition: Value | None = None, *, fails: bool | None = None) -> str:
    """An Assert, by name. One that `fails` does so on the last set of feeds, and so in mid-step."""
    if condition is None:
        fails = b.choices.chance(weights.ASSERTION_FAILS) if fails is None else fails
        verdicts = [True] * (len(b.draft.feeds) - 1) + [not fails]
        condition = b.feed([Tensor("bool", (), (each,)) for each in verdicts], spans.UNIT)
    if b.is_compiled:
        raise Unfit("XLA ignores assertions")
    b.draft.may_fail |= fails is not False
    return b.effect("Assert", [condition, b.const("guard", "string")])[0]
