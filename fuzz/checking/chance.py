"""Take chance out of a model, so that both sides get the same numbers and what follows them is compared.

A seed would not do: its numbers change with the dtype and under XLA, and move on with each call.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import INTEGERS, UNKNOWN, Array, Case, Graph, Node, Ref, Tensor, Type, numpy_dtype
from grapfuzz.corpus.case.edits import map_graphs, prune
from grapfuzz.corpus.op_traits import DRAWS, is_dataset, must_compile

# A prime, so that the numbers do not repeat along an axis.
_PERIOD = 251
# Floats lie half way between its multiples, well clear of the usual rates of dropout.
_STEP = 1 / 16
_ORDER_ATTRS = ("deterministic", "sloppy")


def pinned(case: Case) -> Case:
    """Each op that draws numbers reads them from a table of its own, and each dataset has one order."""
    seeds = itertools.count(1)
    # Grappler may fold a table as it never would a random op. XLA has no kernel for the op that stops it.
    is_on_xla = bool(case.settings.xla) or any(each.startswith("XLA") for each in case.devices)
    is_compiled = is_on_xla or any(map(must_compile, case.walk()))

    def in_graph(graph: Graph) -> Graph:
        types, has_raw_loops = graph.types(), any(node.op == "Enter" for node in graph.nodes)
        pins = (
            _Pin(node, next(seeds), is_compiled=is_compiled, has_raw_loops=has_raw_loops)
            for node in graph.nodes
        )
        return replace(graph, nodes=tuple(node for pin in pins for node in pin.nodes(types)))

    return prune(map_graphs(case, in_graph))


class _Pin:
    """The nodes that stand for one node. The last has its name."""

    def __init__(self, node: Node, seed: int, *, is_compiled: bool, has_raw_loops: bool) -> None:
        self._node, self._seed, self._is_compiled = node, seed, is_compiled
        self._added: list[Node] = []
        # Inside a raw loop, a constant needs an edge that puts it there.
        self._anchors = tuple(node.predecessors()[:1]) if has_raw_loops else ()

    def nodes(self, types: dict[Ref, Type]) -> Iterator[Node]:
        node = self._node
        if node.op in DRAWS:
            node = self._drawn(types)
        elif node.op == "RandomShuffle" and node.outputs[0].shape:
            node = replace(node, op="ReverseV2", inputs=(*node.inputs, self._const([0], "int32")), attrs={})
        elif node.op == "Multinomial":
            seed = self._const([self._seed, 0], "int64")
            node = replace(node, op="StatelessMultinomial", inputs=(*node.inputs, seed), attrs={})
        elif is_dataset(node.op):
            node = self._in_one_order()
        yield from self._added
        yield node

    def _drawn(self, types: dict[Ref, Type]) -> Node:
        node, dtype = self._node, self._node.outputs[0].dtype
        shape = node.inputs[2 if node.op.startswith("Stateful") else 0]
        index, flat = types[shape].dtype, Type(dtype, (UNKNOWN,))
        table = self._const(_numbers(node.op, dtype, self._seed), dtype)
        if not self._is_compiled:
            table = self._add("GuaranteeConst", Type(dtype, (_PERIOD,)), table)
        axis, places = self._const(0, "int32"), Type(index, (UNKNOWN,))
        size = self._add("Prod", Type(index), shape, axis)
        counted = self._add("Range", places, self._const(0, index), size, self._const(1, index))
        wrapped = self._add("FloorMod", places, counted, self._const(_PERIOD, index))
        numbers = self._add("GatherV2", flat, table, wrapped, axis)
        if dtype in INTEGERS:
            least, end = node.inputs[-2:]
            span = self._add("Sub", Type(dtype), end, least)
            numbers = self._add("AddV2", flat, self._add("FloorMod", flat, numbers, span), least)
        return replace(node, op="Reshape", inputs=(numbers, shape), attrs={})

    def _in_one_order(self) -> Node:
        node = self._node
        node = replace(
            node, attrs={name: each for name, each in node.attrs.items() if name not in _ORDER_ATTRS}
        )
        if node.op.startswith(("ShuffleDataset", "RandomDataset")):
            kept = node.inputs[:2] if node.op.startswith("Shuffle") else ()
            seeds = (self._const(self._seed, "int64"),) * 2
            attrs = {name: node.attrs[name] for name in ("output_types", "output_shapes")}
            # Fusion with a repeat may rightly change the order of later epochs.
            attrs |= {"reshuffle_each_iteration": False} if kept else {}
            return replace(node, op=node.op.partition("V")[0], inputs=(*kept, *seeds), attrs=attrs)
        if node.op.startswith("CacheDataset"):  # In a file, one side would read what the other has written.
            return replace(node, op="CacheDataset", inputs=(node.inputs[0], self._const(b"", "string")))
        return node

    def _const(self, value: object, dtype: str) -> Ref:
        tensor = Tensor.of(np.asarray(value, numpy_dtype(dtype)))
        return self._add("Const", tensor.type, value=tensor)

    def _add(self, op: str, type_: Type, *inputs: Ref, **attrs: Tensor) -> Ref:
        name = f"{self._node.name}/pinned{len(self._added)}"
        after = () if inputs else self._anchors
        self._added.append(Node(name, op, inputs, (type_,), dict(attrs), after, self._node.device))
        return name


def _numbers(op: str, dtype: str, seed: int) -> Array:
    random = np.random.default_rng(seed)
    if dtype in INTEGERS:
        return random.integers(1 << 16, size=_PERIOD)
    drawn = random.normal(size=_PERIOD).clip(-1.9, 1.9) if "Normal" in op else random.random(_PERIOD)
    return np.asarray((np.floor(drawn / _STEP) + 0.5) * _STEP)
