"""Queues, and the rarer ops on stacks and arrays of tensors. Each joins the chain of effects."""

from typing import Any

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features.references import require_references

_FLOW = Type("float32")
# What TensorFlow 1 has for a resource.
_OLD_HANDLE = Type("string", (2,))


def use(b: Builder) -> list[Value]:
    if b.is_compiled or b.draft.settings.xla or b.parent:
        raise Unfit("the container was not tried here")
    return b.choices.pick((_queued, split_and_joined, gradient_array, _stacked, triggered))(b)


def _queued(b: Builder) -> list[Value]:
    """Of constants, as a step that is cut short leaves them behind."""
    suffix = b.choices.pick(("V2", ""))
    if not suffix:
        require_references(b)
    rows = b.constant(b.dtype_for("Identity"), (b.choices.between(1, 2), *b.shape(range(2))))
    options: dict[str, Any] = {"component_types": (rows.dtype,), "shapes": (rows.shape[1:],)}
    queue = b.effect(f"FIFOQueue{suffix}", (), [Type("resource") if suffix else _OLD_HANDLE], **options)[1][0]
    b.effect(f"QueueEnqueueMany{suffix}", [queue, rows])
    way = b.choices.pick(("Many", "UpTo", "")[: 2 + (rows.shape[0] == 1)])
    count, result = ([b.const(rows.shape[0])], rows.type) if way else ([], Type(rows.dtype, rows.shape[1:]))
    return b.effect(f"QueueDequeue{way}{suffix}", [queue, *count], [result])[1]


def _array(b: Builder, size: int, dtype: str) -> list[Value]:
    return b.effect("TensorArrayV3", [b.const(size)], [Type("resource", (2,)), _FLOW], dtype=dtype)[1]


def split_and_joined(b: Builder) -> list[Value]:
    x = b.operand(b.dtypes_for("TensorArraySplitV3"), rank=range(1, 3), filled=True)
    cut = x.shape[0] // 2 if b.is_compiled else b.choices.between(0, x.shape[0])
    handle, flow = _array(b, 2, x.dtype)
    lengths = b.const([cut, x.shape[0] - cut], "int64")
    (flow,) = b.effect("TensorArraySplitV3", [handle, x, lengths, flow], [_FLOW])[1]
    joined = b.effect("TensorArrayConcatV3", [handle, flow], [x.type, lengths.type])[1]
    b.effect("TensorArrayCloseV3", [handle])
    return joined


def gradient_array(b: Builder) -> list[Value]:
    """It adds up what is written to one place."""
    x, index = b.operand("float32", filled=True), b.const(0)
    handle, flow = _array(b, 1, x.dtype)
    (flow,) = b.effect("TensorArrayWriteV3", [handle, index, x, flow], [_FLOW])[1]
    op, inputs = b.available("TensorArrayGradV3", "TensorArrayGradWithShape"), [handle, flow]
    inputs += [b.const([], "int32", (0,))] if op.endswith("Shape") else []
    handle, flow = b.effect(op, inputs, [handle.type, _FLOW], source="gradients")[1]
    for _ in range(b.choices.between(1, 2)):
        (flow,) = b.effect("TensorArrayWriteV3", [handle, index, b.operand(x.dtype, x.shape), flow], [_FLOW])[
            1
        ]
    return b.effect("TensorArrayReadV3", [handle, index, flow], [x.type])[1]


def _stacked(b: Builder) -> list[Value]:
    require_references(b)
    x = b.operand(b.dtypes_for("StackPush"))
    stack = b.effect("Stack", (), [_OLD_HANDLE], elem_type=x.dtype)[1][0]
    pushed = b.effect("StackPush", [stack, x], [x.type])[1]
    popped = b.effect("StackPop", [stack], [x.type])[1]
    b.effect("StackClose", [stack])
    return [*pushed, *popped]


def pushed_on_a_stack(b: Builder) -> list[Value]:
    first = b.operand(b.dtypes_for("StackPushV2"))
    stack = b.effect(
        "StackV2", [b.const(b.choices.between(2, 3))], [Type("resource", (2,))], elem_type=first.dtype
    )[1][0]
    for each in (first, b.operand(first.dtype, first.shape)):
        b.effect("StackPushV2", [stack, each], [each.type])
    popped = [b.effect("StackPopV2", [stack], [first.type])[1][0] for _ in range(b.choices.between(1, 2))]
    b.effect("StackCloseV2", [stack])
    return popped


def triggered(b: Builder) -> list[Value]:
    """A ControlTrigger is a NoOp that no pass may bypass."""
    awaited = b.identity(b.varying())
    if b.gated:
        raise Unfit("it would run on an untaken side")
    return [b.identity(b.operand(), [b.emit_all("ControlTrigger", (), (), after=[awaited])[0]])]
