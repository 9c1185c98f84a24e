"""What a case gives away of the model that it came from, and what can stand in for each such thing."""

import functools
import math
import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import (
    INEXACT,
    INTEGERS,
    Array,
    Attr,
    Case,
    Graph,
    Node,
    Tensor,
    numpy_dtype,
)
from grapfuzz.corpus.case.edits import map_graphs, map_nodes, map_tensors, tensors
from grapfuzz.corpus.case.marks import APPLIES
from grapfuzz.corpus.target import Target
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.oracles.rounding.arrays import widened

# Attributes that only label, or only need to be told apart.
_LABELS = (
    "message",
    "error_msg",
    "tensor_name",
    "tensor_array_name",
    "shared_name",
    "container",
    "debug_name",
    "frame_name",
    "stack_name",
)
# Attributes that choose among an op's own ways to work, though its definition does not list the choices.
_CHOICES = re.compile(
    rf"{APPLIES}|\w*(format|padding|encoding|layout|policy|_mask)|compression\w*|deterministic|equation|"
    "fill_mode|fused_ops|interpolation|kernel_type|set_operation|activation_mode|token"
)
_OUR_WORDS = re.compile(rb"|message|label\d+|[a-z]|\d")
# So few numbers, this small and this round, are axes, counts and signs rather than data.
_MOST_PLAIN_ELEMENTS, _LARGEST_PLAIN, _PLAIN_STEP = 12, 8, 0.125
# The order of more values than this would tell too much of them.
_MOST_RANKED = 16
_KINDS_OF_ATTR = {"int": "int64", "float": "float64", "string": "string"}


def without_names(case: Case) -> Case:
    """Layer names also stand in the labels of nodes, and in the messages of assertions."""
    labels: dict[str, str] = {}

    def label(text: str) -> str:
        return labels.setdefault(text, f"label{len(labels)}")

    def relabelled(node: Node) -> Node:
        texts = {name: value for name in _LABELS if isinstance(value := node.attrs.get(name), str) and value}
        numbered = {name: label(text) for name, text in texts.items()}
        # A dataset's `metadata` is its name.
        kept = {name: value for name, value in node.attrs.items() if name != "metadata"}
        return replace(node, attrs=kept | numbered) if texts or "metadata" in node.attrs else node

    def in_graph(graph: Graph) -> Graph:
        computed_with = {
            *graph.results,
            *(ref for node in graph.nodes if node.op != "Assert" for ref in node.inputs),
        }

        def muted(node: Node) -> Node:
            value = node.attrs.get("value")
            if isinstance(value, Tensor) and value.dtype == "string" and node.name not in computed_with:
                return replace(node, attrs=node.attrs | {"value": replace(value, values=("message",))})
            return node

        texts = {name: value for name, value in graph.attrs.items() if isinstance(value, str)}
        attrs = graph.attrs | {name: label(text) for name, text in texts.items() if name.startswith("_")}
        return replace(graph, nodes=tuple(muted(relabelled(node)) for node in graph.nodes), attrs=attrs)

    return map_graphs(case, in_graph)


def values_of(case: Case, target: Target) -> list[Tensor]:
    """Its constants, feeds and initial values, and as tensors the attributes that may hold a user's data."""
    attrs = (each for node in case.walk() for each in _data_attrs(node, target).values())
    return list(dict.fromkeys((*tensors(case), *attrs)))


def with_values(case: Case, target: Target, new: Mapping[Tensor, Tensor]) -> Case:
    """With these in the place of some of `values_of`."""

    def in_node(node: Node) -> Node:
        changed = {
            name: _as_attr(new[each]) for name, each in _data_attrs(node, target).items() if each in new
        }
        return replace(node, attrs=node.attrs | changed) if changed else node

    return map_nodes(map_tensors(case, lambda each: new.get(each, each)), in_node)


def telling(case: Case, target: Target) -> list[Tensor]:
    """Those of `values_of` that could tell anything of a user's."""
    shapes = {each.shape for node in case.walk() for each in node.outputs if each.shape}
    sizes = {size for shape in shapes for size in (*shape, math.prod(shape))}
    return [each for each in values_of(case, target) if not _is_plain(each, sizes)]


def stand_ins(values: Sequence[Tensor]) -> Iterator[dict[Tensor, Tensor]]:
    """For all of them, in one style after another. The first styles owe least to the real values."""
    for style in (_counting, _with_fractions, _of_the_same_size, _zeros_and_ones, _by_rank):
        words: dict[bytes, bytes] = {}
        yield {each: _standing_in(each, index, style, words) for index, each in enumerate(values)}


def _data_attrs(node: Node, target: Target) -> dict[str, Tensor]:
    op, found = target.ops[node.op], {}
    lengths = {each.number_attr for each in (*op.inputs, *op.outputs)}
    for name, value in node.attrs.items():
        items, spec = value if isinstance(value, tuple) else (value,), op.attrs.get(name)
        own = type(items[0]).__name__.replace("str", "string") if items else ""
        dtype = _KINDS_OF_ATTR.get(spec.type.removeprefix("list(").removesuffix(")") if spec else own)
        if dtype and items and not (name in lengths or _CHOICES.fullmatch(name) or (spec and spec.allowed)):
            found[name] = Tensor(dtype, (len(items),) if items is value else (), items)  # type: ignore[arg-type]
    return found


def _as_attr(value: Tensor) -> Attr:
    items = [
        each.decode("latin-1") if isinstance(each, bytes) else each for each in value.array().ravel().tolist()
    ]
    return tuple(items) if value.shape else items[0]


def _is_plain(value: Tensor, sizes: set[int]) -> bool:
    """`sizes` are those of the case's shapes, which a script shows anyway."""
    if isinstance(value.values, bytes) or len(value.values) > _MOST_PLAIN_ELEMENTS:
        return False
    elements = replace(value, shape=(len(value.values),)).array()
    if value.dtype == "string":
        return all(map(_OUR_WORDS.fullmatch, elements))
    numbers = _parts(elements)
    numbers = numbers[np.isfinite(numbers)]
    is_plain = (np.abs(numbers) <= _LARGEST_PLAIN) & (numbers % _PLAIN_STEP == 0)
    if value.dtype in ("int32", "int64"):
        is_plain |= np.isin(numbers, list(sizes))
    return bool(is_plain.all()) or (len(elements) == 1 and _is_published(value.dtype, elements))


def _is_published(dtype: str, element: Array) -> bool:
    """A rewrite may match the constants of a formula, such as GELU's, and the catalogue has those."""
    return dtype in INEXACT and any(
        np.asarray(each).astype(element.dtype) == element[0] for each in _published()
    )


@functools.cache
def _published() -> frozenset[float]:
    stored = (each for entry in catalogue() for each in tensors(entry.case()))
    scalars = (each.values[0] for each in stored if each.dtype.startswith("float") and each.size == 1)
    return frozenset(each for each in scalars if isinstance(each, float) and abs(each) <= _LARGEST_PLAIN)


def _parts(array: Array) -> Array:
    """Flat, with a complex number as two floats."""
    return np.ascontiguousarray(widened(array)).reshape(-1).view(np.float64)


def _standing_in(
    value: Tensor, index: int, style: Callable[[Array, int], Array], words: dict[bytes, bytes]
) -> Tensor:
    """One value that fills a shape stays one. `words` are the strings that have been given a stand-in."""
    is_filled = len(value.values) == 1
    array = (replace(value, shape=()) if is_filled else value).array()
    if value.dtype == "string":
        made = _words(array, index, style, words)
    else:
        with np.errstate(all="ignore"):
            numbers = style(array, index)
            made = (numbers % 2 if value.dtype == "bool" else numbers).astype(numpy_dtype(value.dtype))
    return replace(Tensor.of(np.asarray(made)), shape=value.shape)


def _words(
    array: Array, index: int, style: Callable[[Array, int], Array], words: dict[bytes, bytes]
) -> Array:
    """Letters, numerals, empty strings, or the same letter wherever the same string stood."""
    if style is _by_rank and array.size <= _MOST_RANKED:
        made = [words.setdefault(each, _letters(len(words))) for each in array.flat]
    elif style is _of_the_same_size:
        made = [b"%d" % (place + 1) for place in range(array.size)]
    else:
        made = [b"" if style is _zeros_and_ones else _letters(place + index) for place in range(array.size)]
    return np.array(made, object).reshape(array.shape)


def _letters(number: int) -> bytes:
    rest, last = divmod(number, len(string.ascii_lowercase))
    return (_letters(rest - 1) if rest else b"") + string.ascii_lowercase[last].encode()


def _counting(array: Array, index: int) -> Array:
    return np.asarray((np.arange(array.size) + index) % 7 + 1).reshape(array.shape)


def _with_fractions(array: Array, index: int) -> Array:
    """Of both signs, and falling where `_counting` rises."""
    counted = 8 - _counting(array, index)
    return np.asarray((counted - 0.25) * np.where(counted % 2, 1, -1))


def _zeros_and_ones(array: Array, index: int) -> Array:
    return np.asarray((np.arange(array.size) + index) % 2).reshape(array.shape)


def _of_the_same_size(array: Array, index: int) -> Array:
    """So that a deep network neither overflows nor fades, and an epsilon stays tiny. Positive if it was."""
    numbers, random = _parts(array), np.random.default_rng(index)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    unit = 2.0 ** np.floor(np.log2(sizes.mean())) if sizes.size else 1.0
    if array.size == 1:
        return np.full(array.shape, np.copysign(unit, numbers[0]))
    steps = random.integers(-3 if (numbers < 0).any() else 1, 4, array.shape)
    return np.asarray(steps * unit / 2)


def _by_rank(array: Array, index: int) -> Array:
    """Small whole numbers in the same order, with the same signs, zeros and special values."""
    if array.size > _MOST_RANKED or array.dtype.name not in (*INTEGERS, *INEXACT):
        return np.asarray(np.random.default_rng(index).integers(0, 7, array.shape))
    numbers = _parts(array)
    ranks = np.searchsorted(np.unique(np.abs(numbers[numbers != 0])), np.abs(numbers)) + 1
    ranked = np.where(np.isfinite(numbers) & (numbers != 0), np.copysign(ranks, numbers), numbers)
    return np.asarray(ranked.view(widened(array).dtype).reshape(array.shape))
