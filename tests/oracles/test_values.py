"""The rules for floats, tried on outcomes that are put in the optimized run's place."""

import dataclasses

import numpy as np
import pytest
import reference
from judging import is_excused, kinds, succeeding
from sketch import BOOL, Sketch, loop, with_settings

from grapfuzz.corpus.case import Type
from grapfuzz.oracles.checks.devices import by_device
from grapfuzz.oracles.checks.outcomes import same_values
from grapfuzz.oracles.checks.values import values
from grapfuzz.oracles.runs import Runs


def verdict(lab, case, output, is_users=False):
    """The kinds that the case gets if the optimized side returns this."""
    runs = Runs(lab, case, is_users=is_users)
    (call,) = runs.baseline.calls
    claimed = dataclasses.replace(call, outputs=(np.array(output, call.outputs[0].dtype),))
    assert not same_values(call, claimed), "the baseline gives just that"
    return kinds(runs.against(dataclasses.replace(runs.baseline, calls=(claimed,))))


def arg_min_of(op, numbers):
    s = Sketch()
    return s.case(s.op("ArgMin", s.op(op, s.input(numbers)), s.const(0, "int32"), out=Type("int64")))


def test_a_tie_between_exact_values_has_one_right_answer(lab):
    assert verdict(lab, arg_min_of("Relu", [3, -1, -2]), 2) == ["wrong-value"]
    assert verdict(lab, arg_min_of("Floor", [1.5, 1.25, 3]), 1) == ["wrong-value"]


def test_a_tie_that_rounding_made_has_several(lab):
    assert verdict(lab, arg_min_of("Tanh", [-20, -30, 0]), 1) == []


def test_a_clear_minimum_after_rounding_has_one(lab):
    assert verdict(lab, arg_min_of("Tanh", [-1, 1, 0]), 1) == ["wrong-value"]


@pytest.mark.parametrize(("output", "expected"), [(1, []), (1e6, ["wrong-value"])])
def test_cancellation_excuses_as_much_as_it_can_cause(lab, output, expected):
    s = Sketch()
    assert verdict(lab, s.case(s.op("AddN", s.input(1e8), s.input(1), s.input(-1e8))), output) == expected


def test_a_small_error_in_a_well_conditioned_result_is_wrong(lab):
    s = Sketch()
    assert verdict(lab, s.case(s.op("Mul", s.input(3), s.input(5))), 15.01) == ["wrong-value"]


@pytest.mark.parametrize(("output", "expected"), [([1, 2, 4], []), ([2, 3, 4.5], ["wrong-value"])])
def test_in_a_users_program_an_element_on_a_step_excuses_no_other(lab, output, expected):
    s = Sketch()
    case = s.case(s.op("Floor", s.op("Mul", s.input([1, 1.5, 2.25]), s.const(2))))
    assert verdict(lab, case, output, is_users=True) == expected


def test_in_a_users_program_no_tensor_is_too_large_to_probe(lab):
    s, many = Sketch(), np.linspace(1, 2, 300_000, dtype="f")
    case = s.case(s.op("Mul", s.input(many), s.const(3)))
    off_in_one_place = np.concatenate([[3.01], many[1:] * 3])
    assert verdict(lab, case, off_in_one_place, is_users=True) == ["wrong-value"]
    assert verdict(lab, case, np.nextafter(many * 3, np.float32(9)), is_users=True) == []


def test_a_flipped_decision_excuses_what_follows_even_if_no_nudge_reaches_the_result(lab):
    s, many = Sketch(), np.arange(1, 41)
    thirds = s.op("Mul", s.op("RealDiv", s.input(many), s.const(41)), s.const(41))
    equal = s.op("Equal", thirds, s.input(many), out=Type("bool", (40,)))
    case = s.case(s.op("All", equal, s.const(0, "int32"), out=BOOL))
    (call,) = succeeding(lab, case).calls
    assert verdict(lab, case, not call.outputs[0]) == []


def test_a_decision_inside_a_loop_is_watched_too(lab):
    s = Sketch()
    case = s.case(loop(s, 2, lambda b, x: b.op("Floor", b.op("RealDiv", x, b.const(3))), s.input(9)))
    assert verdict(lab, case, 0) == []


@pytest.mark.parametrize(
    ("output", "expected"), [([0, 4], ["special-value"]), ([np.nan, 5], ["wrong-value"])]
)
def test_a_nan_excuses_only_the_elements_that_it_touches(lab, output, expected):
    s = Sketch()
    assert verdict(lab, s.case(s.op("Mul", s.input([np.nan, 2]), s.input([0, 2]))), output) == expected


def test_a_finite_result_of_a_zeros_sign_is_special(lab):
    s = Sketch()
    angle = s.op("Atan2", s.op("Sub", s.input(0), s.input(0)), s.input(-1))
    assert verdict(lab, s.case(angle), -np.pi) == ["special-value"]


def test_a_number_for_an_underflow_is_no_finding_even_if_float64_underflows_too(lab):
    s = Sketch()
    runs = Runs(lab, s.case(s.op("Log", s.op("Softmax", s.input([0, 1e6])))))
    assert runs.optimized.calls[0].outputs[0].tolist() == [-1e6, 0]
    assert is_excused(runs)


def test_another_shape_is_wrong(lab):
    s = Sketch()
    assert verdict(lab, s.case(s.op("Sin", s.input([0]))), [[0]]) == ["wrong-value"]


def test_a_value_that_is_wrong_only_where_the_case_places_it_is_a_device_finding(lab):
    s = Sketch()
    runs = Runs(lab, with_settings(s.case(s.op("Neg", s.input(1))), device="CPU:1"))
    (call,) = runs.baseline.calls
    wrong = dataclasses.replace(
        runs.baseline, calls=(dataclasses.replace(call, outputs=(np.float32([5])[0],)),)
    )
    assert [each.kind for each in by_device(runs, list(values(runs.against(wrong))))] == ["device"]
    assert kinds(runs) == []


def test_a_value_that_is_wrong_everywhere_is_no_device_finding(lab):
    case = with_settings(reference.load("stack_of_second_output"), device="CPU:1")
    assert kinds(Runs(lab, case)) == ["wrong-value"]
