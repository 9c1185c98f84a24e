"""The questions that generation keeps asking of a target's registries, answered once each."""

from collections.abc import Sequence

from grapfuzz.corpus.case import DTYPES, Case, Node, Type
from grapfuzz.corpus.target import Target, split

# The runtime replaces or interprets these itself, on any device.
_NEED_NO_KERNEL = frozenset({"Placeholder", "IteratorV2", "VarHandleOp"})
# XLA registers more dtypes than it compiles.
_COMPILED = ("float32", "float64", "int32", "int64")
_HALF_DONE_IN_V1 = ("bfloat16", "uint32", "uint64")


class Kernels:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.is_v1 = target.version.startswith("1.")
        self.usable = tuple(each for each in DTYPES if not self.is_v1 or each not in _HALF_DONE_IN_V1)
        self._dtypes: dict[tuple[str, str, str], tuple[str, ...]] = {}
        self._runs: dict[tuple[object, ...], bool] = {}

    def dtypes(self, op: str, device: str, attr: str = "T") -> tuple[str, ...]:
        key = (op, device, attr)
        if key not in self._dtypes:
            dtypes = self.target.dtypes(op, device or "CPU", attr)
            usable = _COMPILED if "XLA" in device else self.usable
            self._dtypes[key] = tuple(each for each in dtypes if each in usable)
        return self._dtypes[key]

    def runs(self, node: Node, inputs: Sequence[str], device: str) -> bool:
        """Whether the node has a kernel on the device, given the dtypes of its inputs."""
        key = (node.op, device, *inputs, None, *[each.dtype for each in node.outputs])
        if key not in self._runs:
            self._runs[key] = node.op in self.target.ops and self._accepts(node, inputs, device or "CPU")
        return self._runs[key]

    def _accepts(self, node: Node, inputs: Sequence[str], device: str) -> bool:
        if any(each.dtype in DTYPES and each.dtype not in self.usable for each in node.outputs):
            return False
        if node.op in _NEED_NO_KERNEL:
            return True
        arguments = self.target.ops[node.op].inputs
        types = self.target.type_attrs(node, list(map(Type, inputs)))
        return self.target.has_kernel(node.op, device, types) and all(
            inputs[position] == (argument.dtype or types.get(argument.type_attr, inputs[position]))
            for argument, group in zip(arguments, split(arguments, len(inputs), node), strict=True)
            for position in group
            if position < len(inputs)
        )


def needs_onednn(case: Case) -> bool:
    """Only oneDNN convolves and pools with the channels first on a CPU."""
    return any(
        ("Conv" in node.op or "Pool" in node.op) and str(node.attrs.get("data_format")).startswith("NC")
        for node in case.walk()
    )


# By identity, as a target is too large to hash. Each entry keeps its target, and so its key, alive.
_known: dict[int, Kernels] = {}


def kernels_of(target: Target) -> Kernels:
    if id(target) not in _known:
        _known[id(target)] = Kernels(target)
    return _known[id(target)]
