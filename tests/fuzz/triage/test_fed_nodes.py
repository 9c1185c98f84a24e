"""A Session that is fed a value for a node inside the graph."""

import pytest
from judging import is_excused, kinds, suspects
from msgspec.structs import replace
from sketch import Sketch, tensor

from grapfuzz.checking.verdict import answer
from grapfuzz.corpus.analysis.state import unpredictable
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget


def chain(*ops, fed):
    s = Sketch()
    names = [s.input([1, 2])]
    for op in ops:
        names.append(s.op(op, names[-1]))
    s.feeds |= {names[1 + index]: tensor([5, 7]) for index in fed}
    return s.case(names[-1], runtime="session")


def test_the_readers_get_the_feed_and_a_pass_that_respects_it_is_not_blamed(lab):
    runs = Runs(lab, chain("Sin", "Square", fed=[0]))
    assert runs.baseline.calls[0].outputs[0].tolist() == [25, 49]
    assert kinds(runs) == []


def fed_square(*before):
    s = Sketch()
    x = s.input([1, 2])
    for op in before:
        x = s.op(op, x)
    product = s.op("Mul", x, x)
    s.feeds[product] = tensor([5, 7])
    return s.case(s.op("Lgamma", product), runtime="session")


def test_a_rewrite_that_replaces_a_fed_node_is_named_for_it(lab):
    (finding,) = answer(lab, fed_square("Cos"), Budget()).findings
    assert finding.signature == "arithmetic_optimizer | ReplaceMulWithSquare | preserved"
    assert len(finding.case.feeds[0]) == 2
    assert "def model" in finding.script
    (suspect,) = suspects(lab, fed_square("Exp", "Lgamma"))
    assert suspect.cause.signature == finding.signature


def test_a_feed_cuts_the_order_of_effects(lab):
    s = Sketch()
    variable = s.variable([1, 2])
    update = s.op("AssignAddVariableOp", variable, s.input([1, 1]), out=())
    gate = s.op("Neg", s.input([3, 4]), after=[update])
    waiting = s.op("Abs", gate)
    read = s.op("ReadVariableOp", variable, out=s.types[gate], after=[waiting])
    done = s.op("Abs", s.input([5, 6]), after=[update])
    assert not unpredictable(s.case(read, done, runtime="session"), lab.target)
    s.feeds[gate] = tensor([0, 0])
    case = s.case(read, done, runtime="session")
    assert case.graph.results[0] in unpredictable(case, lab.target)


def test_a_function_cannot_be_fed_inside():
    case = chain("Sin", "Square", fed=[0])
    with pytest.raises(BadInput, match="is not a placeholder"):
        validate(replace(case, settings=replace(case.settings, runtime="function")))


def test_work_that_only_a_fed_node_waits_for_is_not_owed(lab):
    s = Sketch()
    update = s.op("AssignAddVariableOp", s.variable([1, 2]), s.input([1, 1]), out=())
    gate = s.op("Neg", s.input([3, 4]), after=[update])
    s.feeds[gate] = tensor([0, 0])
    runs = Runs(lab, s.case(s.op("Exp", s.op("Abs", gate, after=[gate])), runtime="session"))
    assert is_excused(runs)
