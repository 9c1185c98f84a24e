"""What the tests of the generators share."""

from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.op_traits import BRANCHES, CALLS, LOOPS
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.generators.building.builder import Builder
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.building.scope import Draft
from grapfuzz.generators.ops import TABLE
from grapfuzz.oracles.checks.outcomes import is_meant


def complaint(lab, case, *, may_raise=False):
    """Why the baseline did not run as the generator meant, if it did not.

    With `may_raise`, every call may end in an assertion or at the end of its data, and so give no result.
    """
    seen = lab.run(case, BASELINE)
    if not seen.calls:
        return str(seen.death or seen.rejected or "it makes no call")
    if not may_raise and all(call.error for call in seen.calls):
        return str(seen.calls[0].error)
    types = case.graph.types()
    for call in seen.calls:
        if call.error and not is_meant(call.error):
            return str(call.error)
        for ref, array in zip(case.graph.results, call.outputs, strict=not call.error):
            if array.dtype.name != types[ref].dtype or not types[ref].admits(array.shape):
                return f"{ref} is {array.dtype}{array.shape}, not {types[ref]}"
    return None


def builder(lab, seed):
    return Builder(Draft(Choices.seeded(seed), lab.target, Settings(), TABLE))


def misfits(case):
    """The calls, branches and loops with a body whose parameters are not their arguments."""
    return [
        node.name
        for graph in graphs(case)
        for types in [graph.types()]
        for node in graph.nodes
        if node.op in CALLS | BRANCHES | LOOPS
        for body in node.bodies()
        if [each.outputs[0].dtype for each in body.parameters()]
        != [types[ref].dtype for ref in node.inputs[node.op in BRANCHES :]]
    ]
