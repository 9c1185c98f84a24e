"""Whole diagnoses of simulated scripts: each is a function from the passes that run to what happens.

None of their graphs can be captured, so these are the verdicts that rest on runs of the script alone.
"""

import itertools
import random
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.diagnose import wording
from grapfuzz.diagnose.conclusions import Blamed, Compared, FailsAnyway
from grapfuzz.diagnose.diagnosis import diagnose
from grapfuzz.diagnose.outcome import Complaint, GraphCall, Journal, Outcome, Result, Value
from grapfuzz.diagnose.shim.folding import folded
from grapfuzz.diagnose.subject import Subject
from grapfuzz.diagnose.switches import BASELINE
from grapfuzz.oracles.lab import Death, Error

SWITCHED = [each for each in GRAPPLER.pipeline if not each.is_applied]
FIELDS = frozenset(each.field for each in SWITCHED)
STUBS = {name: ((name, 0, b""),) for each in (GRAPPLER, XLA) for name in each.rewrites}
LAB = SimpleNamespace(
    target=SimpleNamespace(rewriter_fields=FIELDS, data_fields=FIELDS),
    switches=SimpleNamespace(stubs=STUBS),
    warm_up=lambda onednn: None,
)
BOOM = Error("Internal", "boom")
CSE = "common_subgraph_elimination"


class Running(set):
    """The passes and rewrites that run, XLA's as "xla:NAME", and "any" while Grappler does."""

    draw = 0


def running(switches, draw, ignores_workarounds):
    on, pasted = Running(), "" if ignores_workarounds else str(switches.workaround)
    on.draw = draw
    on.update([] if switches.has_onednn_off or switches == BASELINE else ["onednn"])
    for optimizer, prefix in ((GRAPPLER, ""), (XLA, "xla:")):
        if optimizer in switches.stopped or (optimizer, LOWERING) in switches.off:
            continue
        if optimizer is GRAPPLER and "disable_meta_optimizer" in pasted:
            continue
        on.add(prefix + "any")
        spelled = (lambda each: f"={each.off}") if prefix else (lambda each: each.field)
        off = {name for each, name in switches.off if each is optimizer}
        off |= {each.name for each in optimizer.pipeline if each.field and spelled(each) in pasted}
        off |= {other for name in off for other in optimizer.passes[name].stops_too}
        for each in (each for each in optimizer.pipeline if each.name not in off):
            rewrites = (one.name for one in each.rewrites if STUBS[one.name][0] not in switches.stubs)
            on.update(prefix + name for name in (each.name, *rewrites))
    return on


@dataclass
class Simulated:
    """`behave` gives an error, a death, a text to print, or what each call of one function returns."""

    behave: object
    journal: dict = field(default_factory=dict)
    outcome: dict = field(default_factory=dict)
    ignores_workarounds: bool = False

    def run(self, switches, seconds, draw=0):
        given = self.behave(running(switches, draw, self.ignores_workarounds))
        error, death, printed, returned = (
            given if isinstance(given, kind) else None for kind in (Error, Death, str, list)
        )
        results = tuple(
            Result(GraphCall("step", number), outputs=(msgspec.convert(folded(np.float32(value)), Value),))
            for number, value in enumerate(returned or (), 1)
        )
        journal = Journal(has_functions=True, has_datasets=True, uncaught=error, **self.journal)
        status = int(error is not None)
        return Outcome(str(switches), status, death, journal, printed or "", "", 1.0, results, **self.outcome)

    def capture(self, calls, fatal, seconds, draw):
        records = [{"call": msgspec.to_builtins(each), "unreadable": "it is simulated"} for each in calls]
        return Outcome("capturing", 0, None, Journal(), "", "", 1.0), records


def diagnosed(behave, **keywords):
    subject = Subject(LAB, Simulated(behave, **keywords), runs=3, timeout=60, progress=lambda _: None)
    return diagnose(subject), subject.trials.outcomes


def cure_of(behave, **keywords):
    (cure,) = diagnosed(behave, **keywords)[0].cures
    return cure.optimizer, cure.passes


def words_of(behave, **keywords):
    return "\n".join(wording.explanation(*diagnosed(behave, **keywords)))


@pytest.mark.parametrize("guilty", [each.name for each in SWITCHED])
def test_any_pass_is_found_by_bisection_and_its_workaround_is_tried(guilty):
    blamed, outcomes = diagnosed(lambda on: BOOM if guilty in on else "")
    assert (blamed.cures[0].passes, blamed.symptom.hits, blamed.symptom.tries) == ((guilty,), 3, 3)
    assert blamed.remedy.is_verified
    assert sum(each.setting != "some rewrites off" for each in outcomes) <= 18


@pytest.mark.parametrize("guilty", XLA.passes)
def test_any_pass_of_xla_is_found(guilty):
    blamed, _ = diagnosed(lambda on: BOOM if f"xla:{guilty}" in on else "", journal={"asks_to_compile": True})
    assert (blamed.cures[0].optimizer, blamed.cures[0].passes) == (XLA, (guilty,))
    assert blamed.remedy.is_verified


def test_grappler_is_still_found_in_a_script_that_compiles():
    found = cure_of(lambda on: BOOM if "constant_folding" in on else "", journal={"asks_to_compile": True})
    assert found == (GRAPPLER, ("constant_folding",))


@pytest.mark.parametrize(
    ("needed", "guilty", "rewrite"),
    [
        ({CSE}, CSE, "CommonSubgraphElimination"),
        ({CSE, "SimplifyAggregation"}, "arithmetic_optimizer", "SimplifyAggregation"),
        ({"FoldGraph", "MergeConcat"}, "constant_folding", "MergeConcat"),
    ],
)
def test_the_rewrite_is_named_and_a_pass_that_another_switch_stops_is_told_apart(needed, guilty, rewrite):
    blamed, _ = diagnosed(lambda on: BOOM if needed <= on else "")
    assert (blamed.cures[0].passes, blamed.rewrite) == ((guilty,), rewrite)


def test_two_passes_that_each_do_the_damage_are_both_in_the_cure():
    _, passes = cure_of(lambda on: BOOM if on & {"remapper", "constant_folding"} else "")
    assert set(passes) == {"remapper", "constant_folding"}


def test_a_pass_that_only_sets_the_bug_up_is_spared():
    needed = {"function_optimizer", "arithmetic_optimizer", "memory_optimizer"}
    assert cure_of(lambda on: BOOM if needed <= on else "") == (GRAPPLER, ("memory_optimizer",))


def test_no_pass_is_blamed_if_only_the_main_switch_helps():
    assert cure_of(lambda on: BOOM if "any" in on else "") == (GRAPPLER, ())


def test_a_workaround_that_the_script_overrules_is_not_called_verified():
    blamed, _ = diagnosed(lambda on: BOOM if "remapper" in on else "", ignores_workarounds=True)
    assert blamed.remedy.is_verified is False
    assert "did NOT cure" in wording.workaround_in_words(blamed)


def test_a_race_is_repeated_and_seldom_misblamed():
    chance = random.Random(0)
    results = [
        diagnosed(lambda on: BOOM if "remapper" in on and chance.random() < 0.6 else "")[0]
        for _ in range(200)
    ]
    cures = [each.cures[0].passes for each in results if isinstance(each, Blamed)]
    assert cures.count(("remapper",)) > 175
    assert len(cures) - cures.count(("remapper",)) <= 4


def test_a_script_that_is_flaky_either_way_is_seldom_blamed():
    chance = random.Random(0)
    results = [diagnosed(lambda on: BOOM if chance.random() < 0.4 else "")[0] for _ in range(200)]
    assert sum(isinstance(each, Blamed) for each in results) <= 2


def test_a_failure_that_needs_certain_random_numbers_is_pinned_to_them():
    blamed, _ = diagnosed(lambda on: BOOM if "remapper" in on and on.draw == 2 else "")
    assert (blamed.cures[0].passes, blamed.symptom.is_certain) == (("remapper",), True)
    assert isinstance(diagnosed(lambda on: BOOM if on.draw == 2 else "")[0], FailsAnyway)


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
    assert diagnosed(lambda on: result if "remapper" in on else "sum 3")[0].symptom.difference.kind is kind


@pytest.mark.parametrize(
    ("message", "kind"), [("assertion failed: [x]", Kind.LOST_EFFECT), ("bad shape", Kind.LOST_ERROR)]
)
def test_a_hidden_failure_is_grapplers_fault_and_xlas_right(message, kind):
    error = Error("InvalidArgument", message)
    blamed, _ = diagnosed(lambda on: "" if "remapper" in on else error)
    assert (blamed.symptom.difference.kind, blamed.cures[0].passes) == (kind, ("remapper",))
    excused, _ = diagnosed(lambda on: "" if "xla:any" in on else error, journal={"asks_to_compile": True})
    assert isinstance(excused, FailsAnyway)


def test_a_refusal_to_compile_is_a_bug_only_where_xla_chose_the_graph():
    def behave(on):
        return Error("InvalidArgument", "Detected unsupported operations") if "xla:any" in on else ""

    assert "XLA declines" in words_of(behave, journal={"asks_to_compile": True})
    flags = {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2"}
    assert cure_of(behave, journal={"environment": flags}) == (XLA, (LOWERING,))


@pytest.mark.parametrize(("compiles", "limit"), [(False, 70), (True, 600)])
def test_a_script_that_compiles_gets_its_whole_timeout(compiles, limit):
    limits = []

    class Limited(Simulated):
        def run(self, switches, seconds, draw=0):
            limits.append(seconds)
            return super().run(switches, seconds)

    script = Limited(lambda on: "sum 3", {"asks_to_compile": compiles})
    diagnose(Subject(LAB, script, runs=2, timeout=600, progress=lambda _: None))
    assert limits == [600, limit, limit]


def test_a_crash_counts_though_the_script_raises_without_the_optimizer():
    crash = Death("crash", "SIGABRT", "")
    blamed, _ = diagnosed(lambda on: crash if "remapper" in on else Error("InvalidArgument", "bad shape"))
    assert (blamed.symptom.difference.kind, blamed.cures[0].passes) == (Kind.CRASH, ("remapper",))


@pytest.mark.parametrize("needed", [{"remapper"}, {"remapper", "onednn"}])
def test_onednn_is_named_if_the_script_does_right_without_it(needed):
    assert ("oneDNN" in words_of(lambda on: BOOM if needed <= on else "")) == ("onednn" in needed)


def test_failing_either_way_takes_two_runs():
    conclusion, outcomes = diagnosed(lambda on: BOOM)
    assert isinstance(conclusion, FailsAnyway)
    assert len(outcomes) == 2


def test_a_script_that_needs_the_optimizer_does_not_fail_anyway():
    words = words_of(lambda on: "sum 3" if on else Error("ResourceExhausted", "OOM"))
    assert words.startswith("Inconclusive")
    assert "without the optimizer the script stops early" in words


def test_nothing_compared_is_no_all_clear():
    numbers = itertools.count()
    assert words_of(lambda on: f"drew {next(numbers)}").startswith("Inconclusive")
    assert words_of(lambda on: "").startswith("Inconclusive")
    assert "diagnose `train`" in words_of(lambda on: "sum 3", outcome={"programs": ("train",)})


def test_an_all_clear_says_what_was_compared():
    assert "Compared: how the script ends; 2 printed lines." in words_of(lambda on: f"a {on.draw}\nb")
    assert "2 outputs of 2 calls of 1 graph" in words_of(lambda on: [1, 2.0000002 if on else 2])


def test_a_result_that_is_never_printed_counts():
    blamed, _ = diagnosed(lambda on: [1, 5 if "remapper" in on else 2])
    assert (blamed.cures[0].passes, blamed.symptom.call.number) == (("remapper",), 2)


def test_drift_that_cannot_be_examined_is_neither_blamed_nor_cleared():
    conclusion, _ = diagnosed(lambda on: [1.000001, 1.001, 1.02, 1.5] if "remapper" in on else [1] * 4)
    assert isinstance(conclusion, Compared)
    assert conclusion.reasons == ("call 2 of step could not be judged: it is simulated",)


def test_a_jump_after_drift_is_examined_too():
    conclusion, _ = diagnosed(lambda on: [1.001, 1.002, 5, 1.003] if "remapper" in on else [1] * 4)
    assert [each.call.number for each in conclusion.examined] == [1, 3]


def test_a_printed_difference_that_no_graph_explains_is_not_blamed():
    class Timed(Simulated):
        def run(self, switches, seconds, draw=0):
            return replace(super().run(switches, seconds), printed="fast" if switches.stopped else "slow")

    subject = Subject(LAB, Timed(lambda on: [1]), runs=3, timeout=60, progress=lambda _: None)
    assert "depends on their timing" in diagnose(subject).reasons[-1]


def test_xla_is_not_blamed_where_its_random_numbers_may_be_the_cause():
    journal = {"asks_to_compile": True, "has_random_ops": True}
    assert words_of(lambda on: [5 if "xla:any" in on else 2], journal=journal).startswith("Inconclusive")


def test_a_complaint_in_the_log_is_passed_on():
    words = words_of(lambda on: "sum 3", outcome={"complaints": (Complaint("layout failed: no", 0),)})
    assert "The log says: layout failed: no" in words
    assert "not affected" in words
