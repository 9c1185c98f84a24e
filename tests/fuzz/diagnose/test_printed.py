import pytest

from grapfuzz.corpus.kinds import Kind
from grapfuzz.diagnose.printed import Reference


def difference(baseline, optimized):
    return Reference([baseline, baseline]).difference(optimized)


@pytest.mark.parametrize(
    ("baseline", "optimized"),
    [
        ("loss 0.6931472", "loss 0.6931471"),
        ("loss 0.12", "loss 0.13"),
        ("[1. 1. 1.]", "[0.99999994 0.99999994\n 0.99999994]"),
        ("residual 0.0", "residual -3.1e-08"),
        ("2/2 - 1s - 30ms/step - loss: 0.5", "2/2 - 0s - 12ms/step - loss: 0.5"),
        ("took 0.52 for it, peak 104 MiB", "took 0.31 for it, peak 20 MiB"),
        ("1/9\r9/9 done", "1/9\r4/9\r9/9 done"),
        ("step 1 loss 0.51234\nstep 2 loss 0.4", "step 1 loss 0.51235\nstep 2 loss 0.3"),
    ],
)
def test_rounding_and_costs_are_no_difference(baseline, optimized):
    assert difference(baseline, optimized) is None


@pytest.mark.parametrize(
    ("baseline", "optimized"),
    [
        ("[3. 4.]", "[2. 3.]"),
        ("index 100000", "index 100001"),
        ("[ True False]", "[False False]"),
        ("[1 2]", "[1 2 3]"),
        ("sum 0.5", "sum -0.5"),
        ("[0.99999994 5.]", "[1. 7.]"),
        ("mean 0.51234\nbest 3", "mean 0.51235\nbest 4"),
    ],
)
def test_other_values_are_a_difference(baseline, optimized):
    assert difference(baseline, optimized).kind is Kind.WRONG_VALUE


def test_a_new_nan_is_serious_and_shown_with_its_line():
    found = difference("start\nloss 0.5", "start\nloss nan")
    assert (found.kind, found.expected, found.actual) == (
        Kind.WRONG_VALUE,
        "it prints loss 0.5",
        "it prints loss nan",
    )


def test_only_lines_that_repeat_are_compared():
    reference = Reference(["drew 17\nsum 3", "drew 52\nsum 3"])
    assert reference.difference("drew 99\nsum 3") is None
    assert reference.difference("drew 99\nsum 4").actual == "it prints sum 4"
    assert Reference(["a b\nsum 3", "a\nsum 3"]).difference("a b\nsum 4") is None
