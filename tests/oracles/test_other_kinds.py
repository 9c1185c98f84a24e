"""The oracles that no reference graph sets off."""

from dataclasses import replace

import numpy as np
import pytest
from judging import is_excused, kinds, succeeding
from sketch import BOOL, Sketch, body, with_settings

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.checks.memory import finished_peak
from grapfuzz.oracles.lab import Death, Error, FlatNode, Observation
from grapfuzz.oracles.runs import Runs


def negation():
    s = Sketch()
    return s.case(s.op("Neg", s.input(1)), steps=("call", "call"))


@pytest.mark.parametrize(("kind", "of_a_generated_one"), [("hang", []), ("crash", ["crash"])])
def test_an_invalid_program_may_not_crash_and_a_users_may_not_hang(lab, kind, of_a_generated_one):
    s = Sketch()
    case = s.case(s.op("FloorDiv", s.input(1, "int32"), s.input(0, "int32")))
    died = Observation(death=Death(kind, "SIGSEGV", ""))
    assert kinds(Runs(lab, case, stand_in=died, is_users=True), invalid="division by zero") == [kind]
    assert kinds(Runs(lab, case, stand_in=died), invalid="division by zero") == of_a_generated_one
    assert kinds(Runs(lab, case, is_users=True), invalid="division by zero") == []


@pytest.mark.parametrize(("cause", "kind"), [("hang", "hang"), ("memory", "oom")])
def test_a_worker_that_passes_a_limit_on_the_optimized_side_alone(lab, cause, kind):
    assert kinds(Runs(lab, negation()).against(Observation(death=Death(cause, "", "")))) == [kind]
    assert kinds(Runs(lab, negation())) == []


def test_a_crash_of_the_baseline_is_a_kernels_bug(lab):
    s = Sketch()
    abort = s.op("Abort", out=())
    runs = Runs(lab, s.case(s.op("Neg", s.input(1), after=[abort])))
    assert kinds(runs, kernel_bug="the baseline ends in a crash SIGABRT") == []


@pytest.mark.parametrize(("dtype", "expected"), [("uint8", ["kernel-gap"]), ("int8", [])])
def test_a_missing_kernel_is_seen_in_a_branch_that_never_ran(lab, dtype, expected):
    s, type_ = Sketch(), Type(dtype, (1,))

    def from_zero(inner, x):
        return inner.op(
            "Identity", inner.op("Sub", inner.const([0], dtype), inner.op("EnsureShape", x, shape=(1,)))
        )

    branches = {
        "then_branch": body(lambda inner, x: inner.op("Identity", x), type_),
        "else_branch": body(from_zero, type_),
    }
    chosen = s.op("If", s.input(True, "bool"), s.input([2], dtype), out=type_, **branches)
    assert kinds(Runs(lab, s.case(chosen, runtime="session"))) == expected


def test_the_debug_stripper_may_drop_an_assertion(lab):
    s = Sketch()
    guard = s.op("Assert", s.input(False, "bool"), s.const(0), out=())
    case = s.case(s.op("Neg", s.op("Neg", s.input(1), after=[guard])))
    off, on = (Runs(lab, with_settings(case, rewriter={"debug_stripper": each})) for each in ("OFF", "ON"))
    assert kinds(off) == ["lost-effect"]
    assert is_excused(on, raises="assertion failed")


def test_a_skipped_variable_update_is_a_lost_effect(lab):
    s = Sketch()
    update = s.op("AssignAddVariableOp", s.variable(1), s.input(1), out=())
    case = s.case(s.op("Neg", s.op("Neg", s.input(1), after=[update])), runtime="session")
    assert kinds(Runs(lab, case)) == ["lost-effect"]


@pytest.mark.parametrize(("is_read", "expected"), [(True, "wrong-value"), (False, "lost-effect")])
def test_a_lost_end_of_data_is_a_wrong_value_only_if_the_element_is_read(lab, is_read, expected):
    def case(count):
        source, s = Sketch(), Sketch()
        element = s.next_of(source.graph(source.range(count)))
        return s.case(s.op("Neg", element) if is_read else s.op("Neg", s.input(1), after=[element]))

    assert kinds(Runs(lab, case(0)).against(succeeding(lab, case(1)))) == [expected]
    assert kinds(Runs(lab, case(0)), raises="End of sequence") == []


def test_an_assertion_that_rounding_decides_may_pass_on_one_side(lab):
    s = Sketch()
    is_whole = s.op("GreaterEqual", s.op("RealDiv", s.input(41), s.const(41)), s.input(1), out=BOOL)
    runs = Runs(lab, s.case(s.op("Neg", s.input(1), after=[s.op("Assert", is_whole, s.const(0), out=())])))
    assert (runs.baseline.calls[0].error, runs.optimized.calls[0].error.code) == (None, "InvalidArgument")
    assert is_excused(runs)


@pytest.mark.parametrize("passes", [True, False])
def test_the_peak_of_a_call_that_is_cut_short_proves_nothing(lab, passes):
    def case(*, is_heavy):
        s = Sketch()
        before = [s.ballast([])] if is_heavy else []
        guard = s.op("Assert", s.input(passes, "bool"), s.const(0), out=(), after=before)
        return s.case(s.op("Neg", s.input(1), after=[guard]))

    runs = Runs(lab, case(is_heavy=False)).against(lab.run(case(is_heavy=True), BASELINE))
    assert runs.optimized.peak_bytes > 200 << 20
    assert bool(finished_peak(runs)) is passes


@pytest.mark.parametrize("is_variable_off", [True, False])
def test_a_wrong_value_is_a_lost_effect_only_if_a_variable_is_off(lab, is_variable_off):
    def case(value, step):
        s = Sketch()
        update = s.op("AssignAddVariableOp", s.variable(1), s.input(step), out=())
        return s.case(s.op("Neg", s.input(value), after=[update]))

    other = succeeding(lab, case(5, 0))
    without_updates = replace(other, graph=(FlatNode("n9", "Neg", (), "", {}),))
    found = kinds(Runs(lab, case(3, int(is_variable_off))).against(without_updates))
    assert set(found) == {"lost-effect" if is_variable_off else "wrong-value"}


def test_failing_as_without_onednn_is_neither_a_finding_nor_agreement(lab):
    s = Sketch()
    x = s.input(np.ones((1, 1, 1, 1)))
    case = s.case(s.op("Conv2D", x, x, data_format="NCHW", padding="SAME", strides=(1,) * 4), onednn=True)
    plain = Runs(lab, with_settings(case, onednn=False)).baseline
    other = replace(plain, calls=(replace(plain.calls[0], error=Error("Unimplemented", "No such fusion")),))
    assert kinds(Runs(lab, case, stand_in=plain), unknown="only oneDNN implements") == []
    assert kinds(Runs(lab, case, stand_in=other)) == ["error"]
