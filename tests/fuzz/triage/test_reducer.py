import pytest
from sketch import Sketch, body

from grapfuzz.corpus.case import Type
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.reduce.passes import reduce
from grapfuzz.triage.reduce.shapes import tells_a_false_shape


@pytest.mark.parametrize(("told", "is_false"), [((2,), False), ((-1,), False), ((3,), True), ((2, 1), True)])
def test_a_body_that_is_told_another_shape_than_it_gets(told, is_false):
    s = Sketch()
    negation = body(lambda inner, x: inner.op("Neg", x), Type("float32", told))
    assert tells_a_false_shape(s.case(s.op("PartitionedCall", s.input([1, 2]), f=negation))) is is_false


def test_no_step_of_a_reduction_tells_a_false_shape(lab):
    s, pair = Sketch(), Type("float32", (2,))
    row = s.op("Sum", s.input([[1, 2], [3, 4]]), s.const(0, "int32"), out=pair)
    case = s.case(s.op("PartitionedCall", row, f=body(lambda inner, x: inner.op("Neg", x), pair)))
    offered = []

    def holds(candidate):
        offered.append(candidate)
        return False

    assert reduce(Runs(lab, case), holds, lambda: False) is case
    assert offered
    assert not any(map(tells_a_false_shape, offered))


def test_ballast_is_never_cut_into_a_literal(lab):
    s = Sketch()
    case = s.case(s.op("Neg", s.input(1), after=[s.ballast([])]))
    sizes = []

    def holds(candidate):
        sizes.extend(value.size for value in candidate.feeds[0].values())
        return False

    reduce(Runs(lab, case), holds, lambda: False, polish=False)
    assert max(sizes) == 1
