"""A known bug keeps its name where its circumstance comes about in an unusual way."""

import pytest
from sketch import Sketch, body
from triaging import cause_of

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.case.marks import AS_V1
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.catalogue import entry_named
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage import plainer

INT, BOOL = Type("int32"), Type("bool")


@pytest.mark.parametrize("is_v1", [True, False])
def test_an_invariant_is_a_control_edge_in_a_v1_loop_and_a_later_output_in_another(is_v1):
    s = Sketch()
    bodies = {
        "cond": body(lambda b, count, step: b.op("Less", count, step, out=BOOL), INT, INT),
        "body": body(lambda b, count, step: (b.op("AddV2", count, b.op("Abs", step)), step), INT, INT),
    }
    marks = {AS_V1: True} if is_v1 else {}
    case = s.case(s.op("While", s.input(0, "int32"), s.input(2, "int32"), out=[INT] * 2, **bodies, **marks))

    def is_screened(edited):
        nodes = {node.name: node for node in edited.walk()}
        return any(nodes[node.inputs[0]].op != "Placeholder" for node in edited.walk() if node.op == "Abs")

    assert any(map(is_screened, plainer.unordered(case))) is is_v1
    assert is_screened(plainer.with_first_outputs(case)) is not is_v1


def test_a_quantized_type_is_a_less_usual_dtype(lab):
    s = Sketch()
    quantized = s.op("Bitcast", s.input(1, "int32"), out=Type("quint16", (2,)))
    stacked = s.op("Pack", quantized, quantized, out=Type("quint16", (2, 2)))
    case = s.case(s.op("Bitcast", stacked, out=Type("int32", (2,))))
    assert cause_of(Runs(lab, case), Kind.ERROR) == entry_named("pack-with-tile-reshape-dtype").cause


def test_a_hallmark_overrules_the_blame_of_a_bystander(lab, monkeypatch):
    """The pruner revives a dead input of a Merge, and constant folding merely lets that one come first."""
    entry = entry_named("model-pruner-model-pruner")
    *_, case = entry.bug.all_cases()
    assert cause_of(Runs(lab, case), Kind.WRONG_VALUE) == entry.cause
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", tuple)
    assert cause_of(Runs(lab, case), Kind.WRONG_VALUE).guilty == "constant_folding"


def test_a_known_mix_up_of_ports_keeps_its_name_where_a_screen_ends_the_match(lab):
    s = Sketch()
    switch = s.op("Switch", s.input(0, "int32"), s.input(True, "bool"), out=[INT] * 2)
    doubled = s.op("AddN", f"{switch}:1", f"{switch}:1")
    case = s.case(s.op("Identity", s.input(1, "int32"), after=[doubled]))
    assert cause_of(Runs(lab, case), Kind.WRONG_VALUE).circumstances == ("later output",)
