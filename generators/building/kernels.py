"""The questions that generation keeps asking of a target's registries, answered once each."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace
from packaging.version import Version

from grapfuzz.corpus.calls import Call, Calls
from grapfuzz.corpus.case import DTYPES, Case, Node, Settings, Type, XlaMode
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.target import Target, split

# The runtime replaces or interprets these itself, on any device.
_NEED_NO_KERNEL = frozenset({"Placeholder", "IteratorV2", "VarHandleOp"})
# XLA registers more dtypes than it compiles.
_COMPILED = ("float32", "float64", "int32", "int64")
_COMPILER = "XLA_CPU_JIT"
_INDICES = {"int32", "int64"}
_HALF_DONE_IN_V1 = ("bfloat16", "uint32", "uint64")


class Kernels:
    """If the case is compiled as a whole, an op needs XLA's lowering beside the baseline's kernel."""

    def __init__(self, target: Target, xla: XlaMode) -> None:
        self.target, self._xla = target, xla
        self._lowerings = _only_lowerings(target) if xla == "compile" else None
        self.is_v1 = target.version.startswith("1.")
        self.release = Version(target.version).release[:2]
        self.usable = tuple(each for each in DTYPES if not self.is_v1 or each not in _HALF_DONE_IN_V1)
        self._dtypes: dict[tuple[str, str, str], tuple[str, ...]] = {}
        self._named: dict[tuple[str, ...], list[str]] = {}
        self._runs: dict[tuple[object, ...], bool] = {}

    def named(self, *prefixes: str) -> list[str]:
        """The ops whose names begin so, and that have a kernel for such a case."""
        if prefixes not in self._named:
            ops = sorted(op for op in self.target.ops if op.startswith(prefixes))
            self._named[prefixes] = [op for op in ops if self.dtypes(op, "CPU")]
        return self._named[prefixes]

    @cached_property
    def calls(self) -> Calls:
        """The surveyed calls that suit such a case, of the ops that have any."""
        suited = {op: tuple(filter(self._suits, each)) for op, each in self.target.known_calls.items()}
        return {op: each for op, each in suited.items() if each}

    def _suits(self, call: Call) -> bool:
        lowered = call.ops().intersection(self.lowered) if self._xla else set()
        if lowered and self._has_guessed_numbers(call):
            return False
        return self._lowerings is None or lowered == call.ops()

    def _has_guessed_numbers(self, call: Call) -> bool:
        """A kernel may overlook a wrong axis or range in an attribute, and XLA's need not."""
        declared = self.target.ops[call.op].attrs
        numbers = (name for name in call.attrs if declared[name].type == "int" and "seed" not in name)
        return any(declared[name].required or call.attrs[name] != declared[name].default for name in numbers)

    @cached_property
    def lowered(self) -> list[str]:
        """The ops in XLA's registry for the CPU."""
        kernels = self.target.kernels
        return sorted(op for op in kernels if any(each.device == _COMPILER for each in kernels[op]))

    def registered(self, op: str) -> tuple[str, ...]:
        """The dtypes in which the op computes here. It has none if it leaves no choice."""
        attrs = {name: each for name, each in self.target.ops[op].attrs.items() if each.type == "type"}
        of_data = [name for name, each in attrs.items() if not set(each.allowed or ["any"]) <= _INDICES]
        attr = "T" if "T" in of_data else next(iter(of_data), "dtype" if "dtype" in attrs else "")
        return self.dtypes(op, "CPU", attr) if attr else ()

    def dtypes(self, op: str, device: str, attr: str = "T") -> tuple[str, ...]:
        key = (op, device, attr)
        if key not in self._dtypes:
            dtypes = self.target.dtypes(op, device or "CPU", attr)
            usable = _COMPILED if "XLA" in device else self.usable
            self._dtypes[key] = tuple(
                each for each in dtypes if each in usable and self._lowers(op, {attr: each})
            )
        return self._dtypes[key]

    def runs(self, node: Node, inputs: Sequence[str], device: str) -> bool:
        """Whether the node has a kernel on the device, given the dtypes of its inputs."""
        key = (node.op, device, *inputs, None, *[each.dtype for each in node.outputs])
        if key not in self._runs:
            self._runs[key] = node.op in self.target.ops and self._accepts(node, inputs, device or "CPU")
        return self._runs[key]

    def run_all(self, case: Case) -> bool:
        for graph in graphs(case):
            types = graph.types()
            for node in graph.nodes:
                inputs = [types[ref].dtype for ref in node.inputs]
                if not self.runs(node, inputs, node.device or case.settings.device):
                    return False
        return True

    def _accepts(self, node: Node, inputs: Sequence[str], device: str) -> bool:
        if any(each.dtype in DTYPES and each.dtype not in self.usable for each in node.outputs):
            return False
        if node.op in _NEED_NO_KERNEL:
            return True
        arguments = self.target.ops[node.op].inputs
        types = self.target.type_attrs(node, list(map(Type, inputs)))
        if not self._lowers(node.op, types):
            return False
        return self.target.has_kernel(node.op, device, types) and all(
            inputs[position] == (argument.dtype or types.get(argument.type_attr, inputs[position]))
            for argument, group in zip(arguments, split(arguments, len(inputs), node), strict=True)
            for position in group
            if position < len(inputs)
        )

    def _lowers(self, op: str, types: Mapping[str, str]) -> bool:
        return self._lowerings is None or self._lowerings.has_kernel(op, _COMPILER, types)


def _only_lowerings(target: Target) -> Target:
    """A kernel for the default device serves any device but the compiler."""
    lowerings = {
        op: tuple(one for one in each if one.device == _COMPILER) for op, each in target.kernels.items()
    }
    return replace(target, kernels=lowerings)


def needs_onednn(case: Case) -> bool:
    """Only oneDNN convolves and pools with the channels first on a CPU."""
    return any(
        ("Conv" in node.op or "Pool" in node.op) and str(node.attrs.get("data_format")).startswith("NC")
        for node in case.walk()
    )


# By identity, as a target is too large to hash. Each entry keeps its target, and so its key, alive.
_known: dict[tuple[int, XlaMode], Kernels] = {}


def kernels_of(target: Target, settings: Settings) -> Kernels:
    key = id(target), settings.xla
    if key not in _known:
        _known[key] = Kernels(target, settings.xla)
    return _known[key]
