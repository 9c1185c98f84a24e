"""The questions that generation keeps asking of a target's registries, answered once each."""

from collections.abc import Sequence

from grapfuzz.corpus.graph import Node
from grapfuzz.corpus.target import Target
from grapfuzz.corpus.tensor import Type

# The runtime replaces or interprets these itself, on any device.
_NEED_NO_KERNEL = frozenset({"Placeholder", "IteratorV2", "VarHandleOp"})


class Kernels:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._dtypes: dict[tuple[str, str, str], tuple[str, ...]] = {}
        self._runs: dict[tuple[object, ...], bool] = {}

    def dtypes(self, op: str, device: str, attr: str = "T") -> tuple[str, ...]:
        key = (op, device, attr)
        if key not in self._dtypes:
            self._dtypes[key] = self.target.dtypes(op, device or "CPU", attr)
        return self._dtypes[key]

    def runs(self, node: Node, inputs: Sequence[str], device: str) -> bool:
        """Whether the node has a kernel on the device, given the dtypes of its inputs."""
        key = (node.op, device, *inputs, None, *[each.dtype for each in node.outputs])
        if key not in self._runs:
            self._runs[key] = node.op in self.target.ops and (
                node.op in _NEED_NO_KERNEL
                or self.target.has_kernel(
                    node.op, device or "CPU", self.target.type_attrs(node, list(map(Type, inputs)))
                )
            )
        return self._runs[key]


# By identity, as a target is too large to hash. Each entry keeps its target, and so its key, alive.
_known: dict[int, Kernels] = {}


def kernels_of(target: Target) -> Kernels:
    if id(target) not in _known:
        _known[id(target)] = Kernels(target)
    return _known[id(target)]
