import pytest
from sketch import BOOL, Sketch, body

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab import Limits
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.reduce.loops import runs_on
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

    def holds(runs):
        candidate = runs.case
        offered.append(candidate)
        return False

    assert reduce(Runs(lab, case), holds, lambda: False) is case
    assert offered
    assert not any(map(tells_a_false_shape, offered))


def test_ballast_is_never_cut_into_a_literal(lab):
    s = Sketch()
    case = s.case(s.op("Neg", s.input(1), after=[s.ballast([])]))
    sizes = []

    def holds(runs):
        candidate = runs.case
        sizes.extend(value.size for value in candidate.feeds[0].values())
        return False

    reduce(Runs(lab, case), holds, lambda: False, polish=False)
    assert max(sizes) == 1


def test_no_step_of_a_reduction_waits_for_a_loop_that_it_has_made_endless(lab):
    s, count = Sketch(), Type("int32")
    ends = body(lambda inner, i: inner.op("NotEqual", i, inner.const(6, "int32"), out=BOOL), count)
    steps = body(lambda inner, i: inner.op("Add", i, inner.const(2, "int32")), count)
    case, deaths = s.case(s.op("While", s.const(0, "int32"), cond=ends, body=steps)), []

    def holds(runs):
        candidate = runs.case
        deaths.append(lab.run(candidate, BASELINE).death)
        return False

    assert not runs_on(lab, case, Limits())
    reduce(Runs(lab, case), holds, lambda: False)
    assert deaths
    assert not any(deaths)


def test_a_function_keeps_only_the_attributes_and_twins_that_the_bug_needs(lab):
    s, needed = Sketch(), {"api_preferred_device": "CPU"}
    fields = {
        "attrs": {"api_implements": "a", "_nospecialize": True},
        "twins": ({"_implements": "b"}, needed),
    }
    negation = body(lambda inner, x: inner.op("Neg", x), Type("float32"), noinline=True, **fields)
    case = s.case(s.op("PartitionedCall", s.input(1), f=negation, _as_op=True))

    def functions(candidate):
        return [(node.attrs, each) for node in candidate.walk() for each in node.bodies()]

    def holds(runs):
        candidate = runs.case
        return any(
            "api_implements" in each.attrs and needed in each.twins for _, each in functions(candidate)
        )

    ((attrs, function),) = functions(reduce(Runs(lab, case), holds, lambda: False))
    assert list(attrs) == ["f"]
    assert (function.noinline, function.attrs, function.twins) == (False, {"api_implements": "a"}, (needed,))
