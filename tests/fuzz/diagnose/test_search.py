"""The search, on simulated scripts: each is a function from the passes that run to what happens."""

import itertools
import random

import pytest

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.diagnose.outcome import Journal, Outcome
from grapfuzz.diagnose.script import BASELINE
from grapfuzz.diagnose.search import Agrees, Blamed, FailsAnyway, Trials, search
from grapfuzz.oracles.lab import Death, Error

FIELDS = frozenset(each.field for each in PASSES.values())
BOOM = Error("Internal", "boom")


def searched(script):
    def run(switches):
        off = {*switches.config["graph_options"]["rewrite_options"], *switches.data}
        on = {name for name, each in PASSES.items() if each.field not in off}
        result = script(set() if switches == BASELINE else on | {"any"})
        error, death = (result if isinstance(result, kind) else None for kind in (Error, Death))
        journal = Journal(has_functions=True, has_datasets=True, uncaught=error)
        printed = result if isinstance(result, str) else ""
        return Outcome(switches.words, int(error is not None), death, journal, printed, "", 1.0)

    trials = Trials(run)
    return search(trials, 3, lambda: FIELDS), len(trials.outcomes)


@pytest.mark.parametrize("guilty", PASSES)
def test_any_pass_is_found_by_bisection(guilty):
    blamed, runs = searched(lambda on: BOOM if guilty in on else "")
    assert (blamed.cure, blamed.hits, blamed.tries) == ((guilty,), 3, 3)
    assert runs <= 14


def test_two_passes_that_each_do_the_damage_are_both_in_the_cure():
    blamed, _ = searched(lambda on: BOOM if on & {"remapper", "constant_folding"} else "")
    assert set(blamed.cure) == {"remapper", "constant_folding"}


def test_a_pass_that_only_sets_the_bug_up_is_spared():
    needed = {"function_optimizer", "arithmetic_optimizer", "memory_optimizer"}
    assert searched(lambda on: BOOM if needed <= on else "")[0].cure == ("memory_optimizer",)


def test_no_pass_is_blamed_if_only_the_main_switch_helps():
    assert searched(lambda on: BOOM if on else "")[0].cure == ()


def test_a_race_is_repeated_and_seldom_misblamed():
    chance = random.Random(0)
    results = [
        searched(lambda on: BOOM if "remapper" in on and chance.random() < 0.6 else "")[0] for _ in range(200)
    ]
    cures = [each.cure for each in results if isinstance(each, Blamed)]
    assert cures.count(("remapper",)) > 175
    assert len(cures) - cures.count(("remapper",)) <= 4


def test_a_script_that_is_flaky_either_way_is_seldom_blamed():
    chance = random.Random(0)
    results = [searched(lambda on: BOOM if chance.random() < 0.4 else "")[0] for _ in range(200)]
    assert sum(isinstance(each, Blamed) for each in results) <= 2


@pytest.mark.parametrize(
    ("result", "kind"),
    [
        (Death("crash", "SIGSEGV", ""), Kind.CRASH),
        (Death("hang", "", ""), Kind.HANG),
        (Error("ResourceExhausted", "OOM"), Kind.OOM),
        (Error("AssertionError", ""), Kind.WRONG_VALUE),
        ("sum 4", Kind.WRONG_VALUE),
    ],
)
def test_kinds(result, kind):
    assert searched(lambda on: result if "remapper" in on else "sum 3")[0].difference.kind is kind


def test_a_skipped_assertion_is_the_optimizers_fault():
    blamed, _ = searched(
        lambda on: "" if "remapper" in on else Error("InvalidArgument", "assertion failed: [x]")
    )
    assert (blamed.difference.kind, blamed.cure) == (Kind.LOST_EFFECT, ("remapper",))


def test_failing_either_way_takes_two_runs():
    conclusion, runs = searched(lambda on: BOOM)
    assert isinstance(conclusion, FailsAnyway)
    assert runs == 2


def test_output_that_never_repeats_is_not_compared():
    numbers = itertools.count()
    conclusion, _ = searched(lambda on: f"drew {next(numbers)}")
    assert isinstance(conclusion, Agrees)
    assert "changes from run to run" in conclusion.remark
