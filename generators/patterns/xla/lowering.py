"""The lowerings of ops in tf2xla/kernels, and the dynamic padder, which has a rule for each instruction."""

from collections.abc import Callable

from grapfuzz.corpus.case import port
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import lists, state
from grapfuzz.generators.ops import FAMILIES, OPS
from grapfuzz.generators.pattern import xla_pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.xla.instructions import instruction, masked
from grapfuzz.generators.patterns.xla.terms import terms

# The ops of one form share much of their lowering, so each form is drawn about as often as any other.
_BY_FORM = [[name for name in OPS if OPS[name] is form] for form in dict.fromkeys(OPS.values())]
_STRUCTURED = [names for names in _BY_FORM if names[0] not in (*FAMILIES["unary"], *FAMILIES["binary"])]
_UPDATES: tuple[Callable[[Builder, state.Variable], None], ...] = (
    state.sparse_access,
    state.descend,
    state.assign_slice,
)


@xla_pattern("lowering", weight=30)
def any_op(b: Builder) -> list[Value]:
    made = b.op(b.choices.pick(b.choices.pick(b.choices.pick((_STRUCTURED, _BY_FORM)))))
    # What an op leaves unspecified, its form declares with no shape.
    outputs = [
        each for each in b.outputs(made)[1:] if b.nodes[made.node].outputs[port(each.ref)].shape is not None
    ]
    return [made, *(b.identity(each) for each in outputs)]


@xla_pattern("lowering", weight=6, trait="variables")
def variable_update(b: Builder) -> Value:
    variable = state.some_variable(b)
    b.choices.pick(_UPDATES)(b, variable)
    return state.read(b, variable)


@xla_pattern("lowering", weight=6, trait="lists")
def list_of_tensors(b: Builder) -> Value:
    ways = lists.mapped_rows, lists.pushed_and_popped, lists.array_of_rows
    return b.choices.pick(ways)(b, parts.step)


DYNAMIC_PADDER = terms(
    "DynamicPadder",
    "lowering",
    """
    Any(Masked(t)); Any(Masked(m)); Any(Any(Masked(t))); Reshape(Masked(m)); Reduce(Move(Masked(t)))
    Any(Masked(Masked(m))); Conv(Masked(image)); Pool(Masked(image)); PoolGradient(Masked(image))
    Softmax(Masked(t)); Binary(Masked(t), Unary(Masked(t)))
    """,
    weight=14,
    trait="dynamic-sizes",
)


@xla_pattern("dynamic-dimension-simplifier", weight=3, trait="dynamic-sizes")
def size_as_a_value(b: Builder) -> Value:
    """A size that depends on data is read, and gives another value its shape."""
    x = masked(b, b.varying(rank=range(1, 4), filled=True))
    x = parts.chain(b, x, lambda b, x: instruction(b, "Move", x))
    sizes = b.op("Shape", x)
    if b.choices.chance(0.3):
        return parts.step(b, sizes)
    scalar = b.operand(x.dtype, ())
    if b.choices.chance(0.5):
        return b.emit("Fill", [sizes, scalar], x.type, span=scalar.span)
    return b.op("Reshape", b.op("Reshape", x, [-1]), like=x)
