"""The patterns of loops, functions, memory, clean-up and tf.data make their rewrites fire."""

import itertools

import pytest
from instrumenting import instrumenting
from planting import OF_FLOW, assert_fires, assert_runs, assert_switch_stops, cases, shows_evidence, unproven
from sketch import with_settings

from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.coverage.blocks import block_map
from grapfuzz.generators.features import datasets
from grapfuzz.generators.features.datasets import stages
from grapfuzz.generators.pattern import Pattern

EVIDENCE = {
    "remove_dead_branches": "-^Merge",
    "remove_dead_branches_of_lowered_if": "-^Merge",
    "remove_dead_merge_inputs": "-^(Switch|Merge)",
    "remove_zero_iteration_loop": "-^NextIteration",
    "remove_dead_control_edges": "-^(Switch|Merge)",
    "remove_loop_by_its_condition": "-^(Switch|Merge)",
    "remove_loop_by_its_flag": "-^NextIteration",
    "remove_dead_frames": "-^(Switch|Merge)",
    "remove_stack_ops": "-^StackPush",
    "remove_stack_ops_of_loop": "-^StackPush",
    "move_constants_past_enter": "+_enter",
    "specialize_function": r"-^\w*PartitionedCall\(.*Const",
    "specialize_function_called_twice": r"-^\w*PartitionedCall\(.*Const",
    "inline_symbolic_gradient": "-^SymbolicGradient",
    "inline_function_marked_noinline": r"-^(f\d|\w*PartitionedCall)",
    "select_implementation": "+twin",
    "select_device_index": "-^DeviceIndex",
    "scheduling_pass": "+^TemporaryVariable",
    "add_ops_rewrite_of_large_terms": "+AddOpsRewrite",
    "recomputation_rewriting_pass": "+Recomputed/",
    "recomputation_of_hinted_nodes": "+Recomputed/",
    "convert_to_no_op": "-^(Mul|Sub|Add|Concat|Pack|Neg|Reshape|Transpose|Sum|Split|Tile)",
    "bypass_no_op": "-^NoOp",
    "bypass_identity": "-^Identity",
    "transitive_reduction": r"-^(?!Identity)\w+\(.*\^",
    "group_cross_device_control_edges": "+GroupCrossDeviceControlEdges",
    "remove_trivial_ops": "-^(StopGradient|PreventGradient|AddN|Identity)",
    "split_identity_n": "-^IdentityN",
    "dedup_computations": r"-^(\w*(Relu|Elu|MatMul)|Selu|Sigmoid|Tanh|Soft|Sum|Cumsum|Cast|ArgMax)",
    "dedup_outputs_and_events": "-^(Unpack|Assert)",
    "dedup_commutative_computations": "-^(Add|Mul|Equal|Maximum|Minimum|SquaredDifference)",
    "dedup_constants": "-^Const",
    "strip_debug_ops": "-^(Assert|CheckNumerics)",
}
RIVALS = {"split_identity_n": ["dependency_optimizer"]}
# These are there for what the rewrite has to refuse.
MOSTLY_NEAR_MISSES = ("remove_dead_control_edges", "remove_loop_by_its_condition", "remove_loop_by_its_flag")

# What becomes of a function's body or of a pipeline is not visible. There the evidence is the pass's code
# that only a match runs.
BY_NAME = {each.name: each for each in OF_FLOW}
INLINING = [BY_NAME[f"inline_function_{each}"] for each in ("calls", "with_side_effects", "in_a_frame")]
UNSEEN = [BY_NAME["swapping_of_hinted_inputs"], BY_NAME["relax_assign_nodes"]]
ON_DATASETS = [each for each in OF_FLOW if PASSES[each.pass_name].data]
ON_GRAPHS = [each for each in OF_FLOW if each not in INLINING + UNSEEN + ON_DATASETS]


def test_every_pattern_has_its_own_name_and_evidence():
    assert sorted(each.name for each in ON_GRAPHS) == sorted(EVIDENCE)


@pytest.mark.parametrize("pattern", ON_GRAPHS, ids=lambda each: each.name)
def test_the_rewrite_fires(lab, pattern):
    if pattern.name in MOSTLY_NEAR_MISSES:
        assert any(
            shows_evidence(lab, pattern, case, EVIDENCE[pattern.name], ()) for case in cases(lab, pattern)
        )
    else:
        assert_fires(lab, pattern, EVIDENCE[pattern.name], RIVALS.get(pattern.name, ()))


@pytest.mark.parametrize("rewrite", unproven(ON_GRAPHS))
def test_each_switch_stops_its_rewrite_and_leaves_a_sound_graph(lab, rewrite):
    assert_switch_stops(lab, rewrite, ON_GRAPHS, RIVALS)


@pytest.fixture(scope="module")
def reached(lab):
    """Runs a case, and gives the blocks of one pass that no earlier case has reached."""
    pytest.importorskip("iced_x86")
    blocks = block_map(lab.target)

    def run(case, name, off=()):
        seen = lab.run(case, OPTIMIZED.without(off))
        assert seen.calls or not off, seen.death or seen.rejected
        return [block for block in seen.blocks if blocks.pass_of(block) == name]

    with instrumenting(lab) as arm:
        arm(blocks.plan())
        yield run


def test_calls_are_inlined(lab, reached):
    name = "function_optimizer"
    for case in itertools.islice(cases(lab, BY_NAME["specialize_function_called_twice"]), 6):
        reached(case, name)
    for pattern in INLINING:
        matching = list(itertools.islice(cases(lab, pattern), 3))
        assert_runs(lab, matching[0])
        assert not reached(matching[0], name, [name])
        assert sum(len(reached(case, name)) for case in matching) >= 5


@pytest.mark.parametrize("pattern", UNSEEN, ids=lambda each: each.name)
def test_the_memory_optimizer_looks_into_what_it_leaves_as_it_is(lab, reached, pattern):
    name = "memory_optimizer"
    for case in itertools.islice(cases(lab, BY_NAME["remove_trivial_ops"]), 3):
        reached(with_settings(case, runtime="session", rewriter=dict(pattern.rewriter)), name)
    matching = list(itertools.islice(cases(lab, pattern), 6))
    assert_runs(lab, matching[0])
    assert sum(len(reached(case, name)) for case in matching) >= 20


@pytest.mark.parametrize("pattern", ON_DATASETS, ids=lambda each: each.name)
def test_the_dataset_rewrite_fires(lab, reached, pattern):
    name, rest = pattern.pass_name, [each.pass_name for each in ON_DATASETS if each is not pattern]

    def unmatched(b):
        return datasets.get_next(b, datasets.iterator(b, [lambda p, data: stages.prefetch(p, data, 1)]))

    matching = list(itertools.islice(cases(lab, pattern), 8))
    assert_runs(lab, matching[0])
    is_run_anyway = bool(
        reached(next(cases(lab, Pattern("", name, unmatched, data=pattern.data))), name, rest)
    )
    assert is_run_anyway != PASSES[name].is_applied
    assert not reached(matching[0], name, [*rest, name])
    totals = itertools.accumulate(len(reached(case, name, rest)) for case in matching)
    assert any(total >= 10 for total in totals)
