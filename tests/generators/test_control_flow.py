"""Loops, branches and calls mean the same however they are spelled, and meet every hazard."""

import itertools

import pytest
from generating import builder, complaint
from msgspec.structs import replace
from planting import OF_FLOW, cases

from grapfuzz.corpus.analysis.state import unpredictable
from grapfuzz.corpus.case import fed_intermediates, producer
from grapfuzz.corpus.case.edits import map_nodes
from grapfuzz.corpus.case.file import digest, dumps, loads
from grapfuzz.corpus.case.marks import AS_OP, AS_V1
from grapfuzz.corpus.op_traits import LOOPS
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.generators import hazards
from grapfuzz.generators.features import conditions, control, lists
from grapfuzz.generators.features.counting import odd_counting
from grapfuzz.generators.finish import finish
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import case_at
from grapfuzz.generators.patterns import parts

BY_NAME = {each.name: each for each in OF_FLOW}
MARKS = (AS_V1, AS_OP, "_lower_using_switch_merge")


def unmarked(case):
    return map_nodes(
        case, lambda node: replace(node, attrs={k: v for k, v in node.attrs.items() if k not in MARKS})
    )


def first_results(lab, case):
    call = lab.run(case, BASELINE).calls[0]
    assert not call.error
    return [each.tobytes() for each in call.outputs]


def is_compared(lab, case):
    return unpredictable(case, lab.target).isdisjoint(map(producer, case.graph.results))


@pytest.mark.parametrize(
    "name",
    [
        "remove_dead_frames",
        "remove_dead_branches_of_lowered_if",
        "remove_loop_by_its_flag",
        "remove_stack_ops_of_loop",
        "inline_function_in_a_frame",
    ],
)
def test_marks_change_no_value(lab, name):
    marked = (case for case in cases(lab, BY_NAME[name]) if any(AS_V1 in node.attrs for node in case.walk()))
    tried = list(itertools.islice((case for case in marked if is_compared(lab, case)), 8))
    assert len(tried) == 8
    for case, runtime in zip(tried, itertools.cycle(lab.target.runtimes)):
        case = replace(case, settings=replace(case.settings, runtime=runtime))
        assert not complaint(lab, case)
        assert first_results(lab, case) == first_results(lab, unmarked(case))


@pytest.mark.parametrize(
    "spelling", [*conditions.SPELLINGS, conditions.never], ids=lambda each: each.__name__
)
def test_a_condition_gives_the_rounds_of_its_count(lab, spelling):
    def rounds(b, seed):
        counting = odd_counting(b, skipped=seed == 0)
        (count,) = control.loop(
            b,
            lambda inner, _, each: inner.op("Add", each, inner.const(1)),
            [b.const(0)],
            trips=counting,
            condition=lambda inner, going, counter, _: spelling(inner, counting, going, counter),
        )
        return count, 0 if spelling is conditions.never else len(counting.counts()) - 1

    b = builder(lab, spelling.__name__)
    counts, meant = zip(
        *filter(None, (b.attempt(lambda seed=seed: rounds(b, seed)) for seed in range(6))), strict=True
    )
    outputs = lab.run(finish(b, counts), BASELINE).calls[0].outputs
    assert tuple(map(int, outputs[: len(meant)])) == meant


def test_every_hazard_meets_a_loops_condition_and_its_initial_values(lab):
    in_conditions, at_loops, overruled = set(), set(), False
    for index in range(500):
        case = case_at(0, index, lab.target, focus=Focus.on(["RemoveDeadBranches"]))
        present = hazards.present(case)
        in_conditions.update(*(each for each in present.values() if "loop condition" in each))
        at_loops.update(*(present[node.name] for node in case.walk() if node.op in LOOPS))
        fed = {node.name for node in fed_intermediates(case) if node.op == "Const"}
        overruled |= any(node.op in LOOPS and node.inputs[0] in fed for node in case.graph.nodes)
    # A count is a scalar, of which no size depends on data, and some hazards are XLA's alone.
    wanted = hazards.HAZARDS.keys() - {"cluster border", "folded", "sized by data", "from a shape"}
    assert wanted - {"fed"} <= in_conditions
    assert wanted - {"other device"} <= at_loops
    assert overruled


@pytest.mark.parametrize("use", lists.USES, ids=lambda each: each.__name__)
def test_lists_and_arrays_run_and_are_compared(lab, use):
    b = builder(lab, use.__name__)
    made = list(filter(None, (b.attempt(lambda: use(b, parts.step)) for _ in range(4))))
    case = finish(b, [b.identity(each, filter(None, [b.last_effect])) for each in made])
    assert made
    assert not complaint(lab, case)
    assert is_compared(lab, case)


@pytest.mark.parametrize("name", ["remove_stack_ops", "remove_dead_merge_inputs"])
def test_stacks_and_merges_of_constant_switches_are_compared(lab, name):
    assert sum(is_compared(lab, case) for case in itertools.islice(cases(lab, BY_NAME[name]), 20)) >= 12


def test_a_pattern_in_a_function_without_results_is_optimized_and_compared(lab):
    b = builder(lab, 0)
    x = b.fed([0, 200], "float32")
    case = finish(b, hazards.PLACES["procedure"](b, lambda inner: [inner.op("Log", inner.op("Softmax", x))]))
    assert any(not node.outputs and any(node.bodies()) for node in case.walk())
    assert is_compared(lab, case)
    off, on = (lab.run(case, side).calls[0].outputs[0][0] for side in (BASELINE, OPTIMIZED))
    assert (off, on) == (float("-inf"), -200)


def test_all_that_the_patterns_build_survives_its_file(lab):
    drawn = [case for pattern in OF_FLOW for case in itertools.islice(cases(lab, pattern), 4)]
    assert any(body.twins for case in drawn for node in case.walk() for body in node.bodies())
    assert [digest(loads(dumps(case))) for case in drawn] == list(map(digest, drawn))
