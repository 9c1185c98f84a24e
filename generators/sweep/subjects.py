"""How to build each op of XLA's registry on its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from grapfuzz.corpus.case import DTYPES, Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.kernels import Kernels
from grapfuzz.generators.features import containers, control, lists, randomness, state
from grapfuzz.generators.ops import OPS, surveyed
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.sweep import quantization

# Takes the builder, the op and a dtype, and gives the results.
Build = Callable[[Builder, str, str], list[Value]]


@dataclass(frozen=True)
class Subject:
    op: str
    # It has the one dtype "" if it leaves no choice, or makes its own.
    dtypes: tuple[str, ...]
    build: Build


def subjects(kernels: Kernels) -> Iterator[Subject]:
    """Calls, branches and loops are left to the patterns."""
    for op in (each for each in kernels.lowered if kernels.target.has_kernel(each, "CPU", {})):
        if op in _IN_COMPANY:
            yield Subject(op, ("",), lambda b, op, _: control.listed(_IN_COMPANY[op](b)))
        elif build := _build_of(op):
            yield Subject(op, kernels.registered(op) or ("",), build)
        elif op.startswith("Uniform"):
            yield Subject(op, ("",), lambda b, op, _: [quantization.use(b, op)])
        elif op in kernels.calls:
            yield Subject(
                op, ("",), lambda b, op, _: surveyed.read_call(b, b.choices.pick(kernels.calls[op]))
            )


def _build_of(op: str) -> Build | None:
    if op in OPS:
        return _by_form
    if op.startswith(("ResourceApply", "ResourceScatter", "ResourceGather")):
        return partial(_on_a_variable, state.descend if "Apply" in op else state.sparse_access)
    if op.startswith("Assign") and op.endswith("VariableOp"):
        return partial(_on_a_variable, lambda b, variable, op: state.update(b, variable, op=op))
    if op == "ResourceStridedSliceAssign":
        return partial(_on_a_variable, lambda b, variable, _: state.assign_slice(b, variable))
    if op in ("VariableShape", "VarIsInitializedOp"):
        return partial(_on_a_variable, lambda b, variable, _: state.inspect(b, variable))
    if op in ("StatelessRandomUniformInt", "StatelessRandomUniformFullInt"):
        return randomness.stateless_integers
    return randomness.draw if op.removeprefix("Stateful") in randomness.DRAWS else None


def _by_form(b: Builder, op: str, dtype: str) -> list[Value]:
    return [each for each in b.outputs(b.op(op, dtype=dtype or None)) if each.dtype in DTYPES]


def _on_a_variable(
    use: Callable[[Builder, state.Variable, str], object], b: Builder, op: str, dtype: str
) -> list[Value]:
    variable = state.variable(b, dtype or None)
    use(b, variable, op)
    return [state.read(b, variable)]


def _asserted(b: Builder) -> Value:
    truth = b.emit("Identity", [b.fed(True, "bool")], Type("bool"))
    return b.identity(b.operand(), [b.effect("Assert", [truth, truth])[0]])


def _zeroed(b: Builder) -> Value:
    result = Type(b.dtype_for(among=b.kernels.registered("Empty")), b.shape())
    return b.emit("Empty", [b.const(result.shape or ())], result, span=spans.ZERO, init=True)


def _composed(b: Builder) -> Value:
    """As Grappler leaves a chain of ops to XLA."""
    x = b.operand(b.dtypes_for("_UnaryOpsComposition"), domain=spans.SIGNED_UNIT)
    names = b.choices.shuffled(("Relu", "Tanh", "Neg", "Abs", "Elu", "Selu", "Relu6", "Square", "Sigmoid"))
    return b.emit("_UnaryOpsComposition", [x], x.type, op_names=tuple(names[:2]))


def _copied(b: Builder, op: str) -> Value:
    """The runtime's own copies, which it puts around a call's arguments."""
    x = b.operand()
    return b.identity(b.emit(op, [x], x.type, span=x.span))


# Each of these comes with others of its kind, and stands for them.
_IN_COMPANY: dict[str, Callable[[Builder], control.Values]] = {
    "Assert": _asserted,
    "ControlTrigger": containers.triggered,
    "Empty": _zeroed,
    "RngReadAndSkip": partial(randomness.skip, op="RngReadAndSkip"),
    "RngSkip": partial(randomness.skip, op="RngSkip"),
    "StackPushV2": containers.pushed_on_a_stack,
    "StatelessRandomGetAlg": lambda b: b.identity(b.emit("StatelessRandomGetAlg", [], Type("int32"))),
    "TensorArrayGradV3": containers.gradient_array,
    "TensorArrayScatterV3": partial(lists.array_of_rows, change=parts.step),
    "TensorArraySplitV3": containers.split_and_joined,
    "TensorListFromTensor": partial(lists.edited_rows, change=parts.step),
    "EmptyTensorList": partial(lists.pushed_and_popped, change=parts.step),
    "TensorListReserve": partial(lists.mapped_rows, change=parts.step),
    "TensorListSplit": lists.split_rows,
    "_UnaryOpsComposition": _composed,
    **{op: partial(_copied, op=op) for op in ("_ArrayToList", "_EagerConst", "_ListToArray")},
}
