"""Passes that give tensors fewer axes, and shorter ones."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Array, Attr, Case, Node, Shape, Tensor
from grapfuzz.corpus.case.edits import map_nodes, tensors, with_node, with_shapes
from grapfuzz.triage.reduce.reducer import Reducer

_MOST_RANK = 8
_AXIS_ATTRS = ("axis", "batch_dims", "batch_dim", "seq_dim")
# Each shape of a larger case would cost several tests.
_MOST_NODES = 40


def shrink_lengths(reducer: Reducer) -> None:
    """Exchange one length for a smaller one wherever it stands, which mostly keeps the shapes in step."""

    def candidates(length: int, smaller: int) -> Iterator[Case | None]:
        yield (resized := _resized(reducer.case, length, smaller))
        # Other lengths may follow from it, as after a Split or a stride.
        yield reducer.lab.infer(resized)

    lengths = {size for node in reducer.case.walk() for each in node.outputs for size in each.shape or ()}
    for length in sorted((each for each in lengths if each > 1), reverse=True):
        reducer.first(each for smaller in _shorter(length) for each in candidates(length, smaller))


def squeeze(reducer: Reducer) -> None:
    """Take the axes of length 1 out of one shape wherever it stands, or out of all."""
    shapes = {
        each.shape for node in reducer.case.walk() for each in node.outputs if each.shape and 1 in each.shape
    }
    for chosen in (shapes, *({each} for each in sorted(shapes))):
        reducer.attempt(_squeezed(reducer.case, chosen))


def drop_axes(reducer: Reducer) -> None:
    """Take one axis out of the inputs and constants, and let TensorFlow say what becomes of the rest."""

    def candidates(case: Case) -> Iterator[Case | None]:
        shapes = _data_shapes(case)
        for rank in sorted(set(map(len, shapes)), reverse=True):
            for axis in range(rank):
                choices = (
                    {each: axis for each in shapes if len(each) == rank},
                    # Broadcasting counts from the last axis, and a batch from the first.
                    {each: len(each) - rank + axis for each in shapes if len(each) >= rank - axis},
                    {each: axis for each in shapes if len(each) > axis},
                    *({each: axis} for each in shapes if len(each) == rank),
                )
                for chosen in {tuple(each.items()): each for each in choices}.values():
                    for counting in (_counting_without(case, axis, rank), case):
                        yield reducer.lab.infer(_without_axes(counting, chosen))

    while reducer.case.size <= _MOST_NODES and reducer.first(candidates(reducer.case)):
        pass


def shrink_single_axes(reducer: Reducer) -> None:
    """Of two axes that have one length, the bug may need only one."""

    def candidates(case: Case) -> Iterator[Case | None]:
        shapes = _data_shapes(case)
        for shape, axis in ((each, axis) for each in shapes for axis in range(len(each))):
            # Operands that are broadcast agree in the axes that they share.
            alike = [x for x in shapes if x[::-1][len(shape) - axis - 1 :][:1] == (shape[axis],)]
            for smaller, chosen in itertools.product(_shorter(shape[axis]), ([shape], alike)):
                yield reducer.lab.infer(_shortened(case, chosen, axis - len(shape), smaller))

    while reducer.case.size <= _MOST_NODES and reducer.first(candidates(reducer.case)):
        pass


def shrink_single_inputs(reducer: Reducer) -> None:
    """Two inputs may have one shape by chance, as a table and its indices do."""

    def candidates(case: Case) -> Iterator[Case | None]:
        shapes = Counter(each.shape for each in tensors(case))
        for node in case.graph.parameters() if len(case.feeds) == 1 else ():
            array = case.feeds[0][node.name].array()
            for axis in range(array.ndim if array.size and shapes[array.shape] > 1 else 0):
                for kept in (np.array(0), *map(np.arange, _shorter(array.shape[axis]))):
                    value = Tensor.of(np.asarray(np.take(array, kept, axis), array.dtype))
                    told = {"shape": value.shape if node.attrs.get("shape") == array.shape else None}
                    edited = with_node(case, replace(node, outputs=(value.type,), attrs=told))
                    yield reducer.lab.infer(replace(edited, feeds=(case.feeds[0] | {node.name: value},)))

    while reducer.case.size <= _MOST_NODES and reducer.first(candidates(reducer.case)):
        pass


def _shorter(length: int) -> list[int]:
    """Over several rounds these close in on the least that will do."""
    steps = (
        1,
        2,
        3,
        8,
        length // 64,
        length // 8,
        length // 2,
        length * 3 // 4,
        length * 15 // 16,
        length - 1,
    )
    return sorted({each for each in steps if 0 < each < length})


def _data_shapes(case: Case) -> list[Shape]:
    """Of its inputs, variables and constants, but for those that likely hold axes or sizes."""
    indices = {node.attrs["value"] for node in case.walk() if _holds_indices(node)}
    return sorted({each.shape for each in tensors(case) if each.size and each not in indices} - {()})


def _holds_indices(node: Node) -> bool:
    value = node.attrs.get("value")
    is_integer = isinstance(value, Tensor) and value.dtype in ("int32", "int64")
    return isinstance(value, Tensor) and is_integer and value.size <= 2 * _MOST_RANK and len(value.shape) <= 2


def _with_data(case: Case, shape: Callable[[Shape], Shape], array: Callable[[Array], Array]) -> Case:
    """With its data edited, and with the constants that hold indices left as they are."""
    indices = {node.name: node for node in case.walk() if _holds_indices(node)}
    edited = with_shapes(
        case, shape, lambda each: each if shape(each.shape) == each.shape else Tensor.of(array(each.array()))
    )
    return map_nodes(edited, lambda node: indices.get(node.name, node))


def _without_axes(case: Case, axes: dict[Shape, int]) -> Case:
    def shape(sizes: Shape) -> Shape:
        return tuple(size for axis, size in enumerate(sizes) if axis != axes.get(sizes))

    return _with_data(case, shape, lambda each: np.asarray(np.take(each, 0, axes[each.shape]), each.dtype))


def _shortened(case: Case, shapes: list[Shape], from_last: int, length: int) -> Case:
    def shape(sizes: Shape) -> Shape:
        axis = len(sizes) + from_last
        return (*sizes[:axis], length, *sizes[axis + 1 :]) if sizes in shapes else sizes

    return _with_data(case, shape, lambda each: each[tuple(map(slice, shape(each.shape)))])


def _counting_without(case: Case, axis: int, rank: int) -> Case:
    """With the attributes and constants that name or list axes as they read once one of `rank` is gone."""

    def renumbered(numbers: Array) -> Array:
        return np.asarray(numbers - (numbers > axis) + (numbers < axis - rank), numbers.dtype)

    def indices(array: Array) -> Array:
        if array.shape[:1] != (rank,):
            return renumbered(array) if np.all(np.abs(array) <= rank) else array
        is_permutation = array.ndim == 1 and sorted(array) == list(range(rank))
        return renumbered(array[array != axis]) if is_permutation else np.delete(array, axis, 0)

    def attr(name: str, value: Attr) -> Attr:
        return int(renumbered(np.array(value))) if name in _AXIS_ATTRS and isinstance(value, int) else value

    def edited(node: Node) -> Node:
        if isinstance(old := node.attrs.get("value"), Tensor) and _holds_indices(node):
            new = Tensor.of(indices(old.array()))
            return replace(node, outputs=(new.type,), attrs=node.attrs | {"value": new})
        return replace(node, attrs={name: attr(name, value) for name, value in node.attrs.items()})

    return map_nodes(case, edited)


def _squeezed(case: Case, shapes: set[Shape]) -> Case:
    def shape(sizes: Shape) -> Shape:
        return tuple(size for size in sizes if size != 1) if sizes in shapes else sizes

    return with_shapes(case, shape, lambda tensor: replace(tensor, shape=shape(tensor.shape)))


def _resized(case: Case, old: int, new: int) -> Case:
    def shape(sizes: Shape) -> Shape:
        return tuple(new if size == old else size for size in sizes)

    def tensor(value: Tensor) -> Tensor:
        array = value.array()[tuple(slice(size) for size in shape(value.shape))]
        # A short vector of integers may be a shape itself.
        if (
            value.dtype in ("int32", "int64")
            and value.size <= _MOST_RANK
            and value.shape == shape(value.shape)
        ):
            array = np.where(array == old, new, array)
        return Tensor.of(np.asarray(array, value.array().dtype))

    return with_shapes(case, shape, tensor)
