import msgspec
import numpy as np
import pytest
from ml_dtypes import bfloat16

from grapfuzz.corpus.kinds import Kind
from grapfuzz.diagnose.outcome import GraphCall, Result, Value
from grapfuzz.diagnose.results import gap
from grapfuzz.diagnose.shim.folding import change, folded

CALL = GraphCall("step", 1)
LARGE = np.random.default_rng(0).random((1000, 1000), np.float32)


def returning(value):
    return Result(CALL, outputs=(msgspec.convert(folded(value), Value),))


def updating(before, after):
    return Result(CALL, updates={"w": msgspec.convert(change(folded(before), folded(after)), Value)})


def edited(array, edits):
    array = array.copy()
    for index, value in edits.items():
        array[index] = value
    return array


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (np.float32([1, 2]), np.float32([1, 2.01])),
        (np.float32([1e6, 0.505]), np.float32([1e6, 0.5])),
        (np.float32([1, 2]), np.float32([[1, 2]])),
        (np.int64([2**62]), np.int64([2**62 + 1])),
        (np.complex64([1j]), np.complex64([-1j])),
        (np.array([b"a"], object), np.array([b"b"], object)),
        (b"a", b"b"),
        (LARGE, edited(LARGE, {(777, 3): 2})),
        (LARGE, LARGE[::-1]),
        (LARGE.astype(bfloat16), (LARGE * 2).astype(bfloat16)),
        (LARGE > 0.5, LARGE > 0.5001),
        (edited(LARGE, {5: -np.inf, 6: -np.inf}), edited(LARGE, {5: -np.inf, 6: -np.inf, (777, 3): 2})),
    ],
)
def test_one_wrong_element_is_a_sign_at_any_size(expected, actual):
    found = gap(returning(expected), returning(actual))
    assert (found.is_sign, found.difference.kind) == (True, Kind.WRONG_VALUE)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (np.float32([1, 0]), np.float32([1.000001, 0])),
        (np.float16([1, 2]), np.float16([1.002, 2])),
        (LARGE, np.nextafter(LARGE, np.float32(2))),
    ],
)
def test_rounding_is_a_gap_and_no_sign(expected, actual):
    assert not gap(returning(expected), returning(actual)).is_sign


def test_the_same_is_no_gap():
    assert gap(returning(np.float32([np.nan])), returning(np.float32([np.nan]))) is None


def test_a_new_nan_is_serious_and_shown_with_its_place():
    found = gap(returning(np.ones((2, 3))), returning(edited(np.ones((2, 3)), {(1, 2): np.nan})))
    assert found.difference.kind is Kind.WRONG_VALUE
    assert (
        gap(returning(np.float32([np.inf])), returning(np.float32([np.nan]))).difference.kind
        is Kind.SPECIAL_VALUE
    )
    assert found.difference.actual == "output 0, float64[2,3], has nan at [1, 2]"


def test_a_small_step_is_measured_against_itself_and_not_against_the_weights():
    weights = np.float32([1, 2, 3])
    right = updating(weights, weights + np.float32(1e-5))
    assert gap(right, updating(weights, weights - np.float32(1e-5))).is_sign
    assert gap(right, Result(CALL)).is_sign
    assert not gap(right, updating(weights, np.nextafter(weights + np.float32(1e-5), np.float32(9)))).is_sign
