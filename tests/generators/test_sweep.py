"""The sweep builds XLA's registry validly, and its trials reach bugs that no generator is told of."""

import random

import pytest
from generating import complaint

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import BRANCHES, CALLS, LOOPS
from grapfuzz.coverage.registry import left_by_the_sweep
from grapfuzz.engines.reach import Reach
from grapfuzz.engines.sweeping import Sweeper
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.building.kernels import kernels_of
from grapfuzz.generators.generate import planted
from grapfuzz.generators.patterns.xla.control import loops_with_constants
from grapfuzz.generators.sweep.order import COMPILED, Cell, Sweep
from grapfuzz.generators.sweep.trials import TRIALS
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs


def sweep_of(lab, *ops, seed=0):
    return Sweep(Choices.seeded(seed), lab.target, lab.differentiate, ops)


def test_each_trial_is_drawn():
    assert weights.TRIALS.keys() == TRIALS.keys()


def test_nine_in_ten_ops_of_the_registry_are_built_validly(lab):
    """The patterns build the calls, branches and loops."""
    sweep, built = sweep_of(lab), set()
    for subject in (each for each in sweep.subjects for _ in range(1 if each.dtypes[0] else 3)):
        usual = next((each for each in ("float32", "int32") if each in subject.dtypes), subject.dtypes[0])
        swept = sweep.tried("fed", [Cell(subject, usual)])
        if swept and not complaint(lab, swept.case):
            built.update(node.op for node in swept.case.walk())
    registry = set(kernels_of(lab.target, COMPILED).lowered) - CALLS - BRANCHES - LOOPS
    assert len(built.intersection(registry)) >= 0.9 * len(registry)


def test_every_op_has_a_turn_before_any_has_a_second_and_then_in_another_dtype(lab):
    sweep = sweep_of(lab, "Sin", "Neg", "Abs", "Square", "Cos", "Tanh")
    drawn = (sweep.draw() for _ in range(120))
    first, second, *_ = (each.cells for each in drawn if each.trial == "fed")
    assert len({each.subject.op for each in first}) == len({each.subject.op for each in second}) == 6
    assert set(first).isdisjoint(second)


@pytest.mark.parametrize("name", [name for name, each in TRIALS.items() if not each.is_breach])
def test_a_trial_that_breaks_no_rule_gives_valid_cases(lab, name):
    sweep = sweep_of(lab, "Pow", "GatherV2", "Cumsum", "MatMul")
    cases = [sweep.tried(name, [Cell(each, "float32")]) for each in sweep.subjects]
    assert [complaint(lab, each.case) for each in cases if each] in ([None] * 3, [None] * 4)


def test_a_breach_gives_both_valid_and_invalid_programs(lab):
    sweep = sweep_of(lab, "GatherV2")
    cases = (sweep.tried("stray index", [Cell(*sweep.subjects, "float32")]) for _ in range(20))
    complaints = [complaint(lab, each.case) for each in cases]
    assert None in complaints
    assert any("is not in [0, " in each for each in filter(None, complaints))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "dtype", "trial", "kind"),
    [
        ("Atan2", "float32", "folded zeros", Kind.WRONG_VALUE),
        ("InTopKV2", "", "fed", Kind.WRONG_VALUE),
        ("SelfAdjointEigV2", "complex64", "fed", Kind.WRONG_VALUE),
        ("LogicalAnd", "", "other size at run time", Kind.CRASH),
        ("LowerBound", "float32", "large", Kind.OOM),
    ],
)
def test_a_trial_meets_a_public_bug(lab, op, dtype, trial, kind):
    sweep = sweep_of(lab, op)
    cases = (sweep.tried(trial, [Cell(*sweep.subjects, dtype)]) for _ in range(40))
    assert any(kind in (each.kind for each in judge(Runs(lab, one.case)).divergences) for one in cases if one)


@pytest.mark.slow
def test_loops_in_a_row_meet_a_public_bug(lab):
    cases = filter(
        None, (planted(Choices.seeded(seed), lab.target, loops_with_constants) for seed in range(30))
    )
    messages = (each.message for case in cases for each in judge(Runs(lab, case)).divergences)
    assert any("Cannot find body function" in each for each in messages)


class NoOthers:
    def aim(self):
        return None

    def learn(self, reach, *, wasted):
        pass


def test_an_op_that_reaches_new_blocks_gets_more_turns(lab):
    def turns(blocks):
        ops = ("Sin", "Neg", "Abs", "Square", "Cos", "Tanh", "Exp", "Log", "Sqrt", "Erf", "Floor", "Ceil")
        sweeper, count = Sweeper(sweep_of(lab, *ops), NoOthers(), random.Random(0)), 0
        for _ in range(1200):
            case = sweeper.aim()
            is_alone = case is not None and {node.op for node in case.walk()}.intersection(ops) == {"Sin"}
            count += is_alone
            sweeper.learn(Reach(new_blocks=blocks * is_alone), wasted=False)
        return count

    assert turns(50) > 1.5 * turns(0)


def test_coverage_lists_the_ops_and_dtypes_that_are_left(lab):
    left = left_by_the_sweep(lab.target, {"Sin>HLO": {"half", "bfloat16", "double"}, "LogicalNot>HLO": set()})
    assert "Cos" in left.ops and not {"Sin", "LogicalNot", "Const"}.intersection(left.ops)
    assert left.dtypes == {"Sin": ["complex"]}
