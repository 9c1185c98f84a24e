"""Random numbers from a seed, or from a state in a variable as `tf.random.Generator` keeps it."""

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import state

DRAWS = ("StandardNormalV2", "TruncatedNormal", "Uniform", "UniformFullInt", "UniformInt")
_PHILOX = 1
# A counter of 128 bits, and a key.
_STATE = (3,)


def _generator(b: Builder) -> state.Variable:
    made = state.variable(b, "int64", _STATE, spans.NONNEGATIVE)
    b.draft.slots.add(made.handle.ref)
    return made


def draw(b: Builder, op: str, dtype: str) -> list[Value]:
    shape = b.shape()
    bounds = [b.const(each, dtype) for each in (1, 7)] if op.endswith("UniformInt") else []
    inputs = [_generator(b).handle, b.const(_PHILOX, "int64"), b.const(shape, "int64"), *bounds]
    return b.effect(op, inputs, [Type(dtype, shape)])[1]


def stateless_integers(b: Builder, op: str, dtype: str) -> list[Value]:
    """XLA takes no other seed than one of 32 bits."""
    shape = b.shape()
    bounds = [] if "Full" in op else [b.const(each, dtype) for each in (1, 7)]
    return [b.emit(op, [b.const(shape), b.operand("int32", (2,)), *bounds], Type(dtype, shape))]


def skip(b: Builder, op: str) -> list[Value]:
    generator, reads = _generator(b), "Read" in op
    inputs = [
        generator.handle,
        b.const(_PHILOX, "int32" if reads else "int64"),
        b.input("uint64" if reads else "int64", (), domain=spans.NONNEGATIVE),
    ]
    return [*b.effect(op, inputs, [Type("int64", _STATE)] * reads)[1], state.read(b, generator)]
