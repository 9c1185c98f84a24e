"""`kernel-gap` and `invalid-graph`, from the optimized graph itself, whether or not a run trips over them."""

from collections.abc import Iterator

from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import BRANCHES
from grapfuzz.oracles.checks import oracle
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs


@oracle(Kind.KERNEL_GAP)
def missing_kernels(runs: Runs) -> Iterator[Divergence]:
    """The top level has run, so it has its kernels; a branch that this run never took may not."""
    target, device = runs.lab.target, runs.case.settings.device or "CPU"
    if not any(node.op in BRANCHES for node in runs.optimized.graph):
        return
    suspects = [
        node
        for node in runs.graph
        if node.function
        # oneDNN's kernels are registered under labels, and take the place of ops that have none.
        and node.op in target.kernels
        and not (runs.case.settings.onednn and node.op.startswith("_"))
        and not target.has_kernel(node.op, node.device or device, node.types)
    ]
    if not suspects:
        return
    written = set()
    for graph in graphs(runs.case):
        types = graph.types()
        for each in graph.nodes:
            written.add((each.op, target.type_attrs(each, [types[ref] for ref in each.inputs]).get("T")))
    for node in suspects:
        if (node.op, node.types.get("T")) not in written:
            message = f"No registered '{node.op}' OpKernel for {node.device or device} with {node.types}"
            yield Divergence(Kind.KERNEL_GAP, "every node has a kernel", message, message=message)
            return


@oracle(Kind.INVALID_GRAPH)
def failed_passes(runs: Runs) -> Iterator[Divergence]:
    complaint = runs.optimized.pass_failure
    if complaint and not any(call.error for call in runs.baseline.calls):
        yield Divergence(
            Kind.INVALID_GRAPH, "every pass succeeds", complaint[:300], message=complaint[:300], log=complaint
        )
