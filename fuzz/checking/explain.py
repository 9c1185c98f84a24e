"""Help with a failure that is not the optimizer's: which tensors, which variable, which kernel.

The tensors at the memory peak are worked out from shapes, as if ops ran one at a time. Tensors inside loops
and branches are left out.
"""

import itertools
import re
from dataclasses import dataclass

from rich.filesize import decimal

from grapfuzz.checking.inline import as_called
from grapfuzz.corpus.case import Case, Ref, Type, producer
from grapfuzz.corpus.target import Target
from grapfuzz.oracles.checks.outcomes import lacks_kernel, raiser
from grapfuzz.oracles.lab import Error, Lab, Observation

_MOST_TENSORS = 5
# Their output is their input's buffer.
_VIEWS = ("Identity", "Reshape", "Squeeze", "ExpandDims", "EnsureShape", "StopGradient", "ReadVariableOp")
_ALLOCATION = re.compile(r"allocating tensor with shape ?\[([\d,]*)\] and type (\w+)")
_MISSING_VARIABLE = re.compile(
    r"Could not find variable (\S+?)\.\s|resource variable (\S+) from Container|uninitialized value (\S+)"
    r"|Resource [^/\s]*/(\S+)/\S+ does not exist"
)
_KERNEL_OP = re.compile(
    r"No registered '(\w+)' OpKernel|support Op '(\w+)'|[Oo]p type (\w+)|\{\{node [^}]*\}\} = (\w+)"
)
_KERNEL_DEVICE = re.compile(
    r"OpKernel for '?(\w+)|device specification '\S*device:(\w+)|Registered devices: \[(\w+)"
)
_KERNEL_DTYPE = re.compile(r"\b(\w+)=(DT_\w+)")
_DTYPE_NAMES = {"half": "float16", "float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Held:
    """A tensor that is in memory."""

    node: str
    op: str
    type: Type
    bytes: int

    def __str__(self) -> str:
        return f"{self.node} ({self.op})  {self.type}  {self.bytes:,} bytes"


def explain(lab: Lab, case: Case, baseline: Observation) -> list[str]:
    """Lines of advice on a baseline that failed; none if its message has to speak for itself."""
    failed = next((call for call in baseline.calls if call.error), None)
    error = failed.error if failed else Error("", baseline.rejected)
    assert error is not None
    if error.code == "ResourceExhausted" or (baseline.death and baseline.death.cause == "memory"):
        held = held_at_peak(lab, case, case.schedule[failed.step].feeds if failed else 0)
        heading = (
            f"The largest tensors at the peak, which is about {decimal(sum(each.bytes for each in held))}:"
        )
        return (
            [heading, *(f"  {each}" for each in held[:_MOST_TENSORS]), *explain_error(error)]
            if held
            else explain_error(error)
        )
    if lacks_kernel(error):
        return _missing_kernel(error, lab.target, case)
    return explain_error(error, lab.target)


def explain_error(error: Error, target: Target | None = None) -> list[str]:
    """What the message alone tells, for a program of which there is no case."""
    if error.code == "ResourceExhausted":
        asked = _ALLOCATION.search(error.message)
        advice = "A smaller batch, in evaluation too, makes such tensors smaller."
        if asked is None:
            return [advice]
        type_ = Type(_dtype(asked[2]), tuple(int(size) for size in asked[1].split(",") if size))
        return [f"The allocation that failed is {type_}, {type_.bytes:,} bytes.", advice]
    if lacks_kernel(error):
        return _missing_kernel(error, target, None)
    if name := _first(_MISSING_VARIABLE, error.message):
        return [
            f"The variable {name!r} has no value where it is read.",
            "Most likely it was initialized or restored in another Session, graph or thread, or not at all.",
            "Run its initializer, or restore its checkpoint, in the Session that runs the model.",
        ]
    return []


def held_at_peak(lab: Lab, case: Case, feeds: int = 0) -> list[Held]:
    """Largest first, worked out from shapes, so that it needs none of that memory.

    Ops are taken to run one at a time in the graph's order. Tensors inside loops and branches, and those
    whose shapes depend on data, are left out.
    """
    graph = as_called(lab, case, feeds).graph
    types = graph.types() | {name: value.type for name, value in case.variables.items()}
    end = len(graph.nodes)
    buffers: dict[Ref, Ref] = {}
    first: dict[Ref, int] = {}
    last: dict[Ref, int] = {}
    for time, node in enumerate(graph.nodes):
        last.update((buffers[ref], max(time, last[buffers[ref]])) for ref in node.inputs if ref in buffers)
        stays = node.op in ("Const", "Placeholder") or node.name in case.variables
        for ref in map(node.ref, range(len(node.outputs))):
            buffers[ref] = buffers.get(node.inputs[0], ref) if node.op in _VIEWS else ref
            if buffers[ref] == ref:
                first[ref], last[ref] = (0, end) if stays else (time, time)
    last.update((buffers[ref], end) for ref in graph.results)
    changes = [0] * (end + 2)
    for ref, time in first.items():
        changes[time] += types[ref].bytes
        changes[last[ref] + 1] -= types[ref].bytes
    totals = list(itertools.accumulate(changes))
    peak, by_name = totals.index(max(totals)), graph.by_name()
    held = (
        Held(ref, by_name[producer(ref)].op, types[ref], types[ref].bytes)
        for ref in first
        if first[ref] <= peak <= last[ref]
    )
    return sorted((each for each in held if each.bytes), key=lambda each: -each.bytes)


def _missing_kernel(error: Error, target: Target | None, case: Case | None) -> list[str]:
    op, device = _first(_KERNEL_OP, error.message), _first(_KERNEL_DEVICE, error.message) or "CPU"
    dtypes = {
        attr: _dtype(dtype) for attr, dtype in _KERNEL_DTYPE.findall(error.message.partition("Registered")[0])
    }
    if case and target and (node := case.graph.by_name().get(raiser(case, error)[0])):
        types = case.graph.types()
        op, dtypes = op or node.op, dtypes or target.type_attrs(node, [types[ref] for ref in node.inputs])
    if not op:
        return []
    with_types = "".join(f", {attr}={dtype}" for attr, dtype in dtypes.items())
    lines = [f"TensorFlow has no kernel for the op {op} on the device {device}{with_types}."]
    if target and "T" in dtypes and (taken := target.dtypes(op, device)):
        lines.append(f"On that device the op takes {', '.join(taken)}: cast to one of these.")
    if target and (
        others := [
            each
            for each in target.devices
            if not each.startswith(device) and target.has_kernel(op, each, dtypes)
        ]
    ):
        lines.append(f"The op has a kernel on {others[0]}: place the op there, or allow soft placement.")
    return lines


def _first(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return next(filter(None, match.groups())) if match else ""


def _dtype(name: str) -> str:
    name = name.removeprefix("DT_").lower()
    return _DTYPE_NAMES.get(name, name)
