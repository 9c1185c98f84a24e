"""Variables and assertions. Each read, update and check joins the chain of effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from grapfuzz.corpus.case import COMPLEX, FLOATS, Shape, Tensor, Type
from grapfuzz.corpus.target import Argument
from grapfuzz.generators.building import spans, tensors, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import ANY, Span

_DTYPES = ("float32", "int32", "float64", "int64", "float16", "complex64")
# What a few dozen small updates can add up to.
_HELD = spans.around(256)
_SCATTERS = [
    f"ResourceScatter{way}"
    for way in ["Update", "Add", "Sub", "Mul", "Min", "Max", "NdUpdate", "NdAdd", "NdSub"]
]
_OPTIMIZERS = [
    f"ResourceApply{name}"
    for name in [
        "GradientDescent",
        "GradientDescent",
        "Momentum",
        "KerasMomentum",
        "Adam",
        "AdaMax",
        "Adadelta",
        "Adagrad",
        "AdagradV2",
        "AdagradDA",
        "RMSProp",
        "CenteredRMSProp",
        "Ftrl",
        "FtrlV2",
        "AddSign",
        "PowerSign",
        "ProximalAdagrad",
        "ProximalGradientDescent",
    ]
]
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


def sparse_access(b: Builder, source: Variable) -> None:
    """Gather rows of a variable, or scatter into them. Only an update's rows have to be distinct."""
    if not source.shape or 0 in source.shape:
        raise Unfit("no rows")
    op = b.choices.pick(("ResourceGather", "ResourceGather", *_SCATTERS))
    rows = [b.choices.below(source.shape[0]) for _ in range(b.choices.between(1, 3))]
    rows = list(dict.fromkeys(rows)) if op.endswith("Update") else rows
    shape = (len(rows), 1) if "Nd" in op else (len(rows),)
    index = b.choices.pick((b.const, b.fed))(rows, b.choices.pick(("int32", "int64")), shape)
    selected = Type(source.dtype, (len(rows), *source.shape[1:]))
    if op == "ResourceGather":
        with b.on(""):
            b.offer(*b.effect(op, [source.handle, index], [selected], span=_HELD if b.draft.tame else ANY)[1])
        return
    is_scalar = "Nd" not in op and b.choices.chance(0.2)
    domain = spans.SIGNED_UNIT if op.endswith("Mul") else spans.SMALL
    values = b.operand(source.dtype, () if is_scalar else selected.shape, domain=domain)
    with b.on(""):
        b.effect(op, [source.handle, index, values])


def assign_slice(b: Builder, target: Variable) -> None:
    if not target.shape or 0 in target.shape:
        raise Unfit("no rows")
    start = b.choices.below(target.shape[0])
    stop, step = b.choices.pick(
        ((b.choices.between(start, target.shape[0]), 1), (0, -1), (target.shape[0], 2))
    )
    value = b.operand(target.dtype, (len(range(start, stop, step)), *target.shape[1:]), domain=spans.SMALL)
    bounds = [b.const([each]) for each in (start, stop, step)]
    with b.on(""):
        b.effect("ResourceStridedSliceAssign", [target.handle, *bounds, value])


def descend(b: Builder, target: Variable) -> None:
    """One step of an optimizer, with the slots and rates that its op asks for."""
    op = b.available(*_OPTIMIZERS)
    spec = b.target.ops[op]

    def operand(argument: Argument) -> Value:
        if argument.dtype == "resource":  # Slots hold squares, so nothing else may write them.
            slot = variable(b, target.dtype, target.shape, _SLOTS.get(argument.name, _SQUARES))
            b.draft.slots.add(slot.handle.ref)
            return slot.handle
        if argument.name in ("grad", "delta"):
            return b.operand(target.dtype, target.shape, domain=spans.SMALL)
        return b.const(b.choices.pick(_RATES.get(argument.name, (0.25, 0.5))), argument.dtype or target.dtype)

    if target.dtype not in FLOATS:
        raise Unfit("only floats are trained")
    inputs = [target.handle, *map(operand, spec.inputs[1:])]
    flags: dict[str, Any] = {
        name: b.choices.chance(0.5) for name, each in spec.attrs.items() if each.type == "bool"
    }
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
