"""What one installation of TensorFlow has: devices, ops and kernels."""

import re
from collections.abc import Mapping

from msgspec import Struct

from grapfuzz.corpus.calls import Calls, shipped
from grapfuzz.corpus.case import DTYPES, Attr, Case, Node, Ref, Runtime, Type
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.errors import BadInput


class Argument(Struct, frozen=True):
    """An input or output of an op, as in OpDef.ArgDef. Fields that do not apply are empty."""

    name: str
    dtype: str
    type_attr: str
    number_attr: str
    type_list_attr: str
    is_ref: bool = False


class Attribute(Struct, frozen=True):
    """As in OpDef.AttrDef: `type` is "int", "list(shape)" and so on. No `allowed` values means any."""

    type: str
    required: bool
    default: Attr
    allowed: tuple[str, ...]


class Op(Struct, frozen=True):
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attrs: dict[str, Attribute]
    stateful: bool


class Kernel(Struct, frozen=True):
    """A kernel for a type of device, and the dtypes to which it restricts each attribute."""

    device: str
    constraints: dict[str, tuple[str, ...]]


class Target(Struct, frozen=True):
    version: str
    python: str
    platform: str
    # Such as "CPU:0", "CPU:1", "XLA_CPU:0".
    devices: tuple[str, ...]
    runtimes: tuple[Runtime, ...]
    has_onednn: bool
    counts_bytes: bool
    # The keys that Settings.rewriter and Settings.data may hold here.
    rewriter_fields: frozenset[str]
    data_fields: frozenset[str]
    # The folder of the tensorflow package.
    package: str
    ops: dict[str, Op]
    kernels: dict[str, tuple[Kernel, ...]]
    # What a survey of this build has found, if there was one.
    calls: Calls | None = None
    # As `git describe` gives it, such as "v1.12.1-136029-g9a4c5f2d1e7".
    git_version: str = ""

    @property
    def commit(self) -> str:
        found = re.search(r"-g([0-9a-f]+)$", self.git_version)
        return found[1] if found else ""

    @property
    def title(self) -> str:
        return f"{self.version} ({self.commit})" if self.commit else self.version

    @property
    def known_calls(self) -> Calls:
        if self.calls is not None:
            return self.calls
        return shipped().calls if shipped().version == self.version else {}

    @property
    def has_gpu(self) -> bool:
        return any("GPU" in each for each in self.devices)

    def require_a_gpu(self, option: str) -> None:
        if not self.has_gpu:
            raise BadInput(f"{option}: this TensorFlow sees no GPU; it has {', '.join(self.devices)}")

    @property
    def has_xla(self) -> bool:
        return "XLA_CPU:0" in self.devices and "function" in self.runtimes

    def has_kernel(self, op: str, device: str, types: Mapping[str, str]) -> bool:
        """Whether the op runs on a device ("CPU", "XLA_CPU:0"), given some of its type attributes."""
        spec = self.ops.get(op)
        if spec is None:
            return False
        for attr, dtype in types.items():
            if attr in spec.attrs and spec.attrs[attr].allowed and dtype not in spec.attrs[attr].allowed:
                return False
        return any(
            kernel.device in (device.partition(":")[0], "DEFAULT")
            and all(types[attr] in dtypes for attr, dtypes in kernel.constraints.items() if attr in types)
            for kernel in self.kernels.get(op, ())
        )

    def dtypes(self, op: str, device: str = "CPU", attr: str = "T") -> tuple[str, ...]:
        """The values of one type attribute for which the op runs on the device."""
        return tuple(dtype for dtype in DTYPES if self.has_kernel(op, device, {attr: dtype}))

    def type_attrs(self, node: Node, inputs: list[Type]) -> dict[str, str]:
        implied = implied_attrs(self.ops[node.op], node, inputs)
        return {name: value for name, value in implied.items() if isinstance(value, str)}


def implied_attrs(op: Op, node: Node, inputs: list[Type]) -> dict[str, Attr]:
    """The attributes that the node leaves out, as they follow from the types around it."""
    implied: dict[str, Attr] = {}
    for arguments, types in ((op.outputs, list(node.outputs)), (op.inputs, inputs)):
        for argument, group in zip(arguments, split(arguments, len(types), node), strict=True):
            dtypes = tuple(each.dtype for each in types[group.start : group.stop])
            implied |= {argument.number_attr: len(group), argument.type_list_attr: dtypes}
            implied |= {argument.type_attr: dtypes[0]} if dtypes else {}
    return {name: value for name, value in implied.items() if name}


def split(arguments: tuple[Argument, ...], count: int, node: Node) -> list[range]:
    """Which of a node's `count` inputs, or outputs, belong to each argument of its op."""

    def stated(argument: Argument) -> int | None:
        attr = argument.number_attr or argument.type_list_attr
        value = node.attrs.get(attr) if attr else 1
        return len(value) if isinstance(value, tuple) else value if isinstance(value, int) else None

    lengths = [stated(argument) for argument in arguments]
    share = (count - sum(filter(None, lengths))) // max(lengths.count(None), 1)
    groups, start = [], 0
    for length in lengths:
        groups.append(range(start, start + (share if length is None else length)))
        start = groups[-1].stop
    return groups


def missing_from(target: Target, case: Case) -> str | None:
    """What the case needs and the target lacks, in words."""
    settings = case.settings
    needs = (
        ("op", {node.op for node in case.walk()}, target.ops),
        ("device", case.devices, target.devices),
        ("runtime", {settings.runtime}, target.runtimes),
        ("rewriter option", settings.rewriter, target.rewriter_fields),
        ("tf.data option", settings.data, target.data_fields),
    )
    for what, needed, present in needs:
        for name in sorted(needed):
            if name not in present:
                return f"TensorFlow {target.version} has no {what} {name!r}"
    if settings.xla and not target.has_xla:
        return f"TensorFlow {target.version} cannot compile a function with XLA"
    if settings.memory_cap_mib is not None and not target.counts_bytes:
        return f"TensorFlow {target.version} cannot cap its memory"
    return None


def can_run(target: Target, case: Case) -> bool:
    """Whether it also has each attribute, value and kernel of a case that was made for another release."""

    def takes(node: Node, types: Mapping[Ref, Type]) -> bool:
        declared, given = (
            target.ops[node.op].attrs,
            target.type_attrs(node, [types[ref] for ref in node.inputs]),
        )
        for name, value in node.attrs.items():
            if not (name in declared or name.startswith("_")):
                return False
            if (
                name in declared
                and isinstance(value, str)
                and value not in (declared[name].allowed or [value])
            ):
                return False
        # The runtime replaces some ops, and oneDNN adds kernels under other names.
        is_listed = target.has_kernel(node.op, "CPU", {}) and not (case.settings.onednn and target.has_onednn)
        return not is_listed or target.has_kernel(node.op, "CPU", given)

    if missing_from(target, case):
        return False
    return all(
        takes(node, types) for graph in graphs(case) for types in [graph.types()] for node in graph.nodes
    )
