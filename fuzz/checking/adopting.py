"""A graph that the worker or the shim has read, as a case for the target."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import needs_a_session
from grapfuzz.corpus.case import VALUE_DTYPES, Case, Graph, Node, Tensor, Type
from grapfuzz.corpus.case.edits import map_graphs, map_tensors, prune
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.op_traits import is_foreign
from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.corpus.target import Target


def case_from(plain: Mapping[str, Any], target: Target) -> Case:
    """What `oracles.worker.models.concrete.case_of` makes of a function, as a case for the target."""
    case = suited(prune(msgspec.convert(plain, Case)), target)
    validate(case)
    return case


def suited(case: Case, target: Target) -> Case:
    """With small tensors spelled out, on the target's devices, in a runtime that can run it."""
    if any("PyFunc" in node.op and not is_foreign(node) for node in case.walk()):
        raise BadInput(
            "it calls back into Python, which grapfuzz's worker processes cannot do: use `grapfuzz diagnose`"
        )

    def spelled(tensor: Tensor) -> Tensor:
        if tensor.dtype not in VALUE_DTYPES:
            raise BadInput(f"it holds a value of dtype {tensor.dtype}, which grapfuzz does not support")
        shorter = Tensor.of(tensor.array()) if isinstance(tensor.values, bytes) else tensor
        # A large one keeps its own bytes: each signature's copy of the weights would add up.
        return tensor if isinstance(shorter.values, bytes) else shorter

    def placed(graph: Graph) -> Graph:
        types = graph.types()
        nodes = (
            replace(node, device=_device(node, [types[ref] for ref in node.inputs], target))
            for node in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    # Of the program's own options, those that switch a pass. Others only tune, or are ours to set.
    switches = {"disable_meta_optimizer", *(each.field for each in GRAPPLER.pipeline)}
    settings = replace(
        case.settings,
        runtime="session" if needs_a_session(case) else target.runtimes[0],
        rewriter={field: value for field, value in case.settings.rewriter.items() if field in switches},
    )
    return replace(map_graphs(map_tensors(case, spelled), placed), settings=settings)


def _device(node: Node, inputs: list[Type], target: Target) -> str:
    """The node's saved device, if the target has it. Only `--device` puts a model on a GPU."""
    if node.device in target.devices and "GPU" not in node.device:
        return node.device
    dtypes = target.type_attrs(node, inputs) if node.op in target.ops else {}
    # Left to itself, the worker's placer would hide a missing kernel by moving the op to an XLA device.
    return (
        ""
        if any(target.has_kernel(node.op, each, dtypes) for each in target.devices if "XLA" not in each)
        else "CPU:0"
    )


def under_flags(case: Case, flags: str) -> Case:
    """As TF_XLA_FLAGS and XLA_FLAGS make it run. Of two values for a flag, the later counts."""
    values = dict(re.findall(r"--(\w+)=(\S*)", flags))
    is_clustered = values.get("tf_xla_auto_jit", "0") not in ("0", "-1")
    off = (
        each.name for each in XLA.pipeline if each.field and each.off in values.get(each.field, "").split(",")
    )
    mode = case.settings.xla or ("cluster" if is_clustered else "")
    return replace(case, settings=replace(case.settings, xla=mode, xla_off=tuple(sorted(off))))
