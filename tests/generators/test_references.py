"""References and updates in place are generated so that their results can be compared."""

from generating import builder, complaint
from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import unpredictable
from grapfuzz.corpus.case import Settings, edits
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.features import containers, references
from grapfuzz.generators.finish import finish
from grapfuzz.generators.generate import start
from grapfuzz.oracles.lab import Limits
from grapfuzz.oracles.rounding.conditioning import condition


def in_a_session(lab, use, count):
    for seed in range(count):
        b = start(Choices.seeded(seed), lab.target, Settings(runtime="session"), tame=True)
        if results := b.attempt(lambda b=b: use(b)):
            yield finish(b, results)


def test_references_run_in_order_and_can_be_probed(lab):
    cases = list(in_a_session(lab, references.use, 60))
    ops = {node.op for case in cases for node in case.walk()}
    assert {"Assign", "RefSwitch", "RefNextIteration", "TemporaryVariable", "CountUpTo"} <= ops
    assert [complaint(lab, case) for case in cases] == [None] * len(cases)
    assert not any(unpredictable(case, lab.target) for case in cases)
    for case in cases[:15]:
        assert not any(call.error for call in condition(lab, case, Limits(), nudges=1, scrubs=0).plain)


def test_a_read_of_a_reference_that_no_update_waits_for_is_a_race(lab):
    twice = (each for each in in_a_session(lab, references.use, 60) if len(each.graph.results) == 2)
    case = next(each for each in twice if any(node.op == "AssignAdd" for node in each.walk()))
    assert unpredictable(edits.map_nodes(case, lambda node: replace(node, after=())), lab.target)


def test_containers_run(lab):
    cases = list(in_a_session(lab, containers.use, 25))
    assert {"FIFOQueueV2", "StackPop", "TensorArraySplitV3"} <= {n.op for each in cases for n in each.walk()}
    assert [complaint(lab, case) for case in cases] == [None] * len(cases)


def test_an_update_in_place_is_a_race_once_its_operand_has_another_reader(lab):
    b = builder(lab, 0)
    case = finish(b, [b.op("InplaceAdd", b.fed([1, 2]))])
    assert not unpredictable(case, lab.target)
    operand = next(node.inputs[0] for node in case.graph.nodes if node.op == "InplaceAdd")
    assert unpredictable(edits.fetching(case, [*case.graph.results, operand]), lab.target)
