"""Passes that simplify empty tensors, dtypes, values and attributes."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import FLOATS, INTEGERS, NUMBERS, Case, Node, Shape, Tensor, Type
from grapfuzz.corpus.case.edits import map_nodes, map_tensors, retype, tensors, with_node, with_shapes
from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.reduce.cuts import stand_in
from grapfuzz.triage.reduce.reducer import Reducer

_SHAPE_ATTRS = ("shape", "output_shapes")


def fill_empties(reducer: Reducer) -> None:
    """Give empty tensors some elements, so that one is left only if the bug needs it."""
    reducer.first(filled(reducer.lab, reducer.case))


def filled(lab: Lab, case: Case) -> Iterator[Case | None]:
    """With elements in each empty tensor but the constants, which may stand for "none"; then in all."""

    def of_length(length: int) -> Case:
        def shape(sizes: Shape) -> Shape:
            return tuple(size or length for size in sizes)

        def tensor(value: Tensor) -> Tensor:
            return value if value.size else stand_in(Type(value.dtype, shape(value.shape))) or value

        return with_shapes(case, shape, tensor)

    if any(0 in (each.shape or ()) for node in case.walk() for each in node.outputs):
        constants = {node.name: node for node in case.walk() if node.op == "Const"}
        for length in (2, 1):
            yield lab.infer(map_nodes(of_length(length), lambda node: constants.get(node.name, node)))
            yield of_length(length)


def plain_dtypes(reducer: Reducer) -> None:
    dtypes = {each.dtype for node in reducer.case.walk() for each in node.outputs}
    for dtype in sorted(dtypes.intersection(NUMBERS) - {"float32", "int32"}):
        plainer = ("int32", "float32") if dtype in INTEGERS else ("float32",)
        reducer.first(retype(reducer.case, {dtype: each}) for each in plainer)


def plain_values(reducer: Reducer) -> None:
    """Small whole numbers, which also shortens loops and gives away no weights."""
    for tensor in dict.fromkeys(tensors(reducer.case)):
        reducer.first(
            map_tensors(reducer.case, lambda each, old=tensor, new=plainer: new if each == old else each)  # type: ignore[misc]
            for plainer in _plainer(tensor)
        )


def default_attributes(reducer: Reducer) -> None:
    def edits(node: Node) -> Iterator[Case]:
        spec = reducer.lab.target.ops[node.op].attrs
        for name in node.attrs:
            if name not in (*_SHAPE_ATTRS, "_lower_using_switch_merge", MUST_COMPILE) and not (
                name in spec and spec[name].required
            ):
                yield with_node(
                    reducer.case,
                    replace(node, attrs={key: value for key, value in node.attrs.items() if key != name}),
                )

    reducer.each_node(edits)


def _plainer(tensor: Tensor) -> Iterator[Tensor]:
    if tensor.dtype not in NUMBERS:
        return
    array = tensor.array()
    if tensor.size == 1:
        yield from (Tensor.of(np.full_like(array, each)) for each in (1, 2, 3))
    # Other numbers in a short integer vector would be other axes or another shape.
    elif (counting := stand_in(tensor.type)) and (tensor.dtype not in ("int32", "int64") or array.ndim > 1):
        yield from (Tensor.of(np.ones_like(array)), counting)
    if tensor.dtype in FLOATS:
        with np.errstate(all="ignore"):
            yield Tensor.of(np.asarray(np.round(array.astype(np.float64))).astype(array.dtype))
