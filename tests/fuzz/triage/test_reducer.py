import numpy as np
import pytest
import tensorflow as tf
from loading import cases_from
from sketch import BOOL, Sketch, body
from tensorflow.python.ops import control_flow_ops

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.case.edits import renumber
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
        offered.append(runs.case)
        return False

    assert reduce(Runs(lab, case), holds, lambda: False) is case
    assert offered
    assert not any(map(tells_a_false_shape, offered))


def test_ballast_is_never_cut_into_a_literal(lab):
    s = Sketch()
    case = s.case(s.op("Neg", s.input(1), after=[s.ballast([])]))
    sizes = []

    def holds(runs):
        sizes.extend(value.size for value in runs.case.feeds[0].values())
        return False

    reduce(Runs(lab, case), holds, lambda: False, polish=False)
    assert max(sizes) == 1


def test_no_step_of_a_reduction_waits_for_a_loop_that_it_has_made_endless(lab):
    s, count = Sketch(), Type("int32")
    ends = body(lambda inner, i: inner.op("NotEqual", i, inner.const(6, "int32"), out=BOOL), count)
    steps = body(lambda inner, i: inner.op("Add", i, inner.const(2, "int32")), count)
    case, deaths = s.case(s.op("While", s.const(0, "int32"), cond=ends, body=steps)), []

    def holds(runs):
        deaths.append(lab.run(runs.case, BASELINE).death)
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
        return any(
            "api_implements" in each.attrs and needed in each.twins for _, each in functions(runs.case)
        )

    ((attrs, function),) = functions(reduce(Runs(lab, case), holds, lambda: False))
    assert list(attrs) == ["f"]
    assert (function.noinline, function.attrs, function.twins) == (False, {"api_implements": "a"}, (needed,))


def input_shapes(lab, case, needs):
    """Of the smallest case that runs, and whose result `needs` accepts."""

    def holds(runs):
        calls = runs.baseline.calls
        has_its_op = [each.op for each in runs.case.walk()].count(case.graph.nodes[-2].op) == 1
        return has_its_op and bool(calls) and not calls[0].error and needs(runs.case, calls[0].outputs[0])

    smallest = reduce(Runs(lab, case), holds, lambda: False)
    return sorted(each.shape for each in smallest.feeds[0].values())


def test_axes_go_with_the_numbers_that_name_them(lab):
    s = Sketch()
    x = s.input(np.arange(32).reshape([2] * 5))
    case = s.case(s.op("Transpose", x, s.const([0, 4, 2, 3, 1], "int32")))

    def moves_a_value(case, result):
        (fed,) = case.feeds[0].values()
        return not np.array_equal(result.ravel(), fed.array().ravel())

    assert input_shapes(lab, case, moves_a_value) == [(2, 2)]


def test_each_length_shrinks_to_the_least_that_will_do(lab):
    s = Sketch()
    case = s.case(s.op("Neg", s.input(np.ones((40, 40)))))
    assert input_shapes(lab, case, lambda _, result: result.ndim == 2 and result.shape[1] >= 13) == [(1, 13)]


def test_one_of_two_inputs_of_one_shape_loses_its_axis(lab):
    s = Sketch()
    case = s.case(s.op("GatherV2", s.input([5]), s.input([0], "int32"), s.const(0, "int32")))
    assert input_shapes(lab, case, lambda *_: True) == [(), (1,)]


def test_no_step_of_a_reduction_takes_a_part_of_a_raw_loop_away(lab, tmp_path):
    with tf.Graph().as_default() as graph:
        start = tf.compat.v1.placeholder(tf.int32, [])
        context = control_flow_ops.WhileContext()
        tf.identity(context.BuildLoop(lambda i: i < 3, lambda i: i + 1, [start], None, False))
    tf.io.write_graph(graph, str(tmp_path), "loop.pb", as_text=False)
    ((_, case),) = cases_from(lab, tmp_path / "loop.pb")
    smallest = reduce(
        Runs(lab, renumber(case)), lambda runs: "NextIteration" in ops_of(runs.case), lambda: False
    )
    assert {"Enter", "Merge", "LoopCond", "Switch", "Exit"} <= ops_of(smallest)


def ops_of(case):
    return {node.op for node in case.walk()}
