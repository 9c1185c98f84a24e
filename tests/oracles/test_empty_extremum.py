import pytest
from judging import kinds
from sketch import Sketch

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.runs import Runs


@pytest.mark.parametrize("declared", [(0,), (-1,)])
def test_a_number_for_the_maximum_of_nothing_is_no_overflow_avoided(lab, declared):
    s = Sketch()
    powers = s.op("Exp", s.input([]), out=Type("float32", declared))
    case = s.case(s.op("Max", powers, s.const(0, "int32"), out=Type("float32")))
    assert kinds(Runs(lab, case)) == [Kind.SPECIAL_VALUE]
