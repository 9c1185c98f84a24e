"""Sums, and tensors that are large on paper or in fact: what the memory optimizer acts on."""

from collections.abc import Sequence

from grapfuzz.corpus.case import Type
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value

# Grappler takes a CPU to have 256 MiB, and starts to save memory when it expects 80% of that in use.
_BALLAST_FLOATS = 60_000_000
# Constant folding declines to make a constant above 100 KiB.
_LARGE_ON_PAPER = (30_000, 120_000)


def ballast(b: Builder, after: Sequence[Value | str] = ()) -> str:
    """A node to wait for, which is huge on paper. Its pages are never touched."""
    if b.pure:
        raise Unfit("no stateful op here")
    b.draft.concurrent = True
    shape = (_BALLAST_FLOATS,)
    if "XLA" in b.runs_on and not b.target.has_kernel("Empty", b.runs_on, {}):
        # Grappler drops a stateless node unless it is read. XLA computes only the element that is.
        filled = b.emit("Fill", [b.const(shape), b.fed(0, "float32")], Type("float32", shape), after=after)
        return b.emit("Slice", [filled, b.const([0]), b.const([1])], Type("float32", (1,))).node
    return b.emit("Empty", [b.const(shape)], Type("float32", shape), after=after, init=False).node


def large_on_paper(b: Builder, dtype: str) -> Value:
    """A vector of one constant that is too long to be folded."""
    return b.op("Fill", [b.choices.pick(_LARGE_ON_PAPER)], b.constant(dtype, ()))


def add_up(b: Builder, terms: Sequence[Value]) -> Value:
    """One AddN, or a chain of additions that Grappler may turn into one."""
    if b.choices.chance(0.6):
        return b.op("AddN", terms)
    total, add = terms[0], b.available("AddV2", "Add")
    for term in terms[1:]:
        total = b.op(add, total, term)
    return total


def summation(b: Builder) -> Value:
    """A sum of 2 to 32 terms, with repeats."""
    terms = [b.operand(b.dtypes_for("AddN", "Add"))]
    for _ in range(b.choices.weighted(weights.TERMS) - 1):
        is_repeat = b.choices.chance(0.25 if len(terms) < 5 else 0.7)
        terms.append(b.choices.pick(terms) if is_repeat else b.operand(terms[0].dtype, terms[0].shape))
    return add_up(b, b.choices.shuffled(terms))


def large(b: Builder, floats: int) -> Value:
    """A really large tensor, made of a fed value so that nothing folds it.

    It is tame in a wild case too: telling the rounding of so many extremes from a bug takes many seconds.
    """
    way = b.choices.pick(("Fill", "Tile", "BroadcastTo"))
    row = [b.choices.between(-8, 8) / 4 for _ in range(4)]
    if way == "Fill":
        return b.op(way, [floats], b.fed(row[0], "float32"))
    return b.op(way, b.fed([row], "float32"), [floats // 4, 1 if way == "Tile" else 4])


def summarized(b: Builder, value: Value) -> Value:
    """A value of any size as one that is cheap to fetch, with no rounding."""
    if value.size <= 4096:
        return value
    flat = b.op("Reshape", value, [-1])
    return b.op("StridedSlice", flat, [slice(None, None, value.size // 7)])
