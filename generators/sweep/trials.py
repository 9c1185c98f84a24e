"""The trials of the sweep. Each is written once, and crossed with every op."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from grapfuzz.corpus.case import COMPLEX, DTYPES, INEXACT, INTEGERS, UNKNOWN, Node, Shape, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import Span
from grapfuzz.generators.features import constants
from grapfuzz.generators.hazards import edits
from grapfuzz.generators.sweep import breaches

_LONGEST = 5
# These kernels trust what they are told: sizes, zero points, how far to skip.
_TRUSTING = re.compile(r"Grad(?!ientDescent)|Backprop|^(Uniform|Rng|ConcatOffset|ResourceScatter(?!Nd))")


def _fed(b: Builder, dtype: str, shape: Shape, domain: Span) -> Value:
    return b.input(dtype, shape, domain=domain)


def _constant(b: Builder, dtype: str, shape: Shape, domain: Span) -> Value:
    return b.constant(dtype, shape, domain=domain)


def _folded(b: Builder, dtype: str, shape: Shape, domain: Span) -> Value:
    return constants.behind_folding(b, b.constant(dtype, shape, domain=domain))


def _folded_zeros(b: Builder, dtype: str, shape: Shape, _: Span) -> Value:
    return constants.folded(b, dtype, shape, truth=b.choices.chance(0.1))


def _outside(b: Builder, dtype: str, shape: Shape, _: Span) -> Value:
    """Finite numbers of any sign and size, wherever the op is well behaved."""
    is_extreme = dtype in INTEGERS and b.choices.chance(0.5)
    return b.input(
        dtype, shape, style="extremes" if is_extreme else b.choices.weighted(weights.STYLES_OUTSIDE)
    )


def _with_fed_indices(b: Builder, node: Node, results: Sequence[Value]) -> None:
    """XLA has other code for an index that it does not know, unless the op demands a constant."""
    for _ in range(b.choices.pick((0, len(node.inputs)))):
        edits.apply(b, [node], results, "fed")


def _weighted(b: Builder, _: Node, results: Sequence[Value]) -> None:
    """A gradient of all ones would hide which element goes where."""
    first = results[0]
    if first.dtype not in INEXACT or not first.is_plain:
        raise Unfit("it has no gradient")
    product = b.op("Mul", first, b.constant(first.dtype, first.shape, style="fractions"))
    b.keep(b.op("Real", product) if first.dtype in COMPLEX else product)


def _as_a_size(b: Builder, _: Node, results: Sequence[Value]) -> None:
    """XLA must then work the op out while it compiles, with an evaluator of its own."""
    if not results[0].is_plain:
        raise Unfit("no size can be made of it")
    real = b.op("Cast", results[0], "float32")
    total = b.op("Abs", b.op("Sum", real, range(real.rank), keep_dims=False))
    # The offset keeps whole numbers clear of the cast's steps.
    near = b.op("AddV2", b.op("FloorMod", total, b.const(_LONGEST, "float32")), b.const(0.1, "float32"))
    size = b.op("Cast", b.within(near, Span(0, _LONGEST + 1)), "int32")
    b.keep(b.emit("Range", [b.const(0), size, b.const(1)], Type("int32", (UNKNOWN,)), span=spans.MODEST))


def _sized_by_data(b: Builder, node: Node, _: Sequence[Value]) -> None:
    edits.sized_by_data(b, node, [b.values[node.name]] if node.outputs else [])


@dataclass(frozen=True)
class Trial:
    # How many ops share a compilation. An error hides all but one, so where errors are common it is one.
    ops: int = 1
    source: Callable[[Builder, str, Shape, Span], Value] = _fed
    edit: edits.Edit = lambda *_: None
    # It may change the shapes of the results, or make the program invalid.
    is_breach: bool = False
    differentiates: bool = False
    # Each set of feeds gives another compilation, or nothing new.
    has_one_feed: bool = False
    dtypes: tuple[str, ...] = DTYPES
    # The first call also compiles, so only a second one tells what a call costs.
    is_timed: bool = False


def _breach(edit: Callable[[Builder, Node], None], dtypes: tuple[str, ...] = DTYPES) -> Trial:
    def breach(b: Builder, node: Node, _: Sequence[Value]) -> None:
        if _TRUSTING.search(node.op):
            raise Unfit("its kernel cannot tell what is valid")
        edit(b, node)

    return Trial(edit=breach, is_breach=True, has_one_feed=True, dtypes=dtypes)


# The code for sizes and indices is the same for all dtypes, and these keep a dtype's own bugs out of the way.
_PLAIN = ("float32", "int32", "complex64", "bool")

TRIALS = {
    "fed": Trial(6, edit=_with_fed_indices),
    "constant": Trial(6, _constant, has_one_feed=True),
    "folded": Trial(5, _folded, has_one_feed=True),
    "folded zeros": Trial(8, _folded_zeros, has_one_feed=True),
    "outside its domain": Trial(4, _outside),
    "gradient": Trial(2, edit=_weighted, differentiates=True, dtypes=INEXACT),
    "gives a size": Trial(3, edit=_as_a_size, has_one_feed=True),
    "sized by data": Trial(edit=_sized_by_data, dtypes=_PLAIN),
    "empty": _breach(breaches.empty, _PLAIN),
    "empty at run time": _breach(breaches.empty_at_run_time, _PLAIN),
    "stray index": _breach(breaches.stray_index, _PLAIN),
    "other attribute": _breach(breaches.other_attribute),
    "other shape": _breach(breaches.other_shape, _PLAIN),
    "other size at run time": _breach(breaches.other_size_at_run_time, _PLAIN),
    "wider": _breach(breaches.wider),
    "large": replace(_breach(breaches.large, _PLAIN[:1]), is_timed=True),
}
