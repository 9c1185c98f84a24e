"""What the tests of the generators share."""

from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.op_traits import BRANCHES, CALLS, LOOPS
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.generators.building.builder import Builder
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.building.scope import Draft
from grapfuzz.generators.ops import TABLE


def complaint(lab, case):
    """Why the baseline did not run as the generator meant, if it did not."""
    seen = lab.run(case, BASELINE)
    if seen.death or seen.rejected:
        return str(seen.death or seen.rejected)
    types = case.graph.types()
    for call in seen.calls:
        if call.error and call.error.code != "OutOfRange" and "assertion failed" not in call.error.message:
            return str(call.error)
        for ref, array in zip(case.graph.results, call.outputs, strict=False):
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
