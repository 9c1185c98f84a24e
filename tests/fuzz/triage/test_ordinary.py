"""A finding comes in the form that a user would meet, with its worst symptom and the fewest settings."""

import pytest
from judging import divergences
from sketch import Sketch

from grapfuzz.corpus.case import Type, fed_intermediates
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.catalogue import entry_named
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.naming import name
from grapfuzz.triage.ordinary import at_its_worst, most_ordinary
from grapfuzz.triage.sorting import Context
from grapfuzz.triage.symptom import Symptom
from grapfuzz.triage.write_up import reproduce


def named(lab, case):
    runs = Runs(lab, case)
    return name(runs, Experiment(Symptom.of(divergences(runs)[0])), Context())


def test_an_error_of_shapes_is_reported_as_the_wrong_value_that_equal_lengths_give(lab):
    s = Sketch()
    image, kernel = s.const([[[[1, 2]]]]), s.input([[[[1, 2, 3], [4, 5, 6]]]])
    convolved = s.op(
        "Conv2D", image, kernel, out=Type("float32", (1, 1, 1, 3)), strides=(1, 1, 1, 1), padding="VALID"
    )
    loud = named(lab, s.case(s.op("Mul", convolved, s.const([1, 10, 100]))))
    silent = at_its_worst(loud, Context(), lambda runs, _: runs)
    assert (loud.kind, silent.kind) == (Kind.ERROR, Kind.WRONG_VALUE)
    assert silent.cause == loud.cause


def test_a_raw_op_gives_way_to_a_public_one_unless_the_bug_needs_it(lab):
    s = Sketch()
    moved = s.op("ConjugateTranspose", s.op("Inv", s.input([[1, 2]])), s.const([0, 1], "int32"))
    plain = most_ordinary(named(lab, s.case(moved)), Context())
    assert {"Reciprocal", "ConjugateTranspose"} <= {node.op for node in plain.runs.case.walk()}


def test_an_inner_node_is_fetched_and_not_fed_if_that_does_the_same_harm(lab):
    s = Sketch()
    x = s.input([1, -2])
    gate = s.op("Sigmoid", x)
    s.feeds[gate] = next(iter(s.feeds.values()))
    fed = named(lab, s.case(s.op("Mul", x, gate), runtime="session", onednn=True))
    fetched = most_ordinary(fed, Context())
    assert fed_intermediates(fed.runs.case) and not fed_intermediates(fetched.runs.case)
    assert fetched.cause == fed.cause


@pytest.mark.parametrize(
    ("entry", "needs"),
    [
        ("arithmetic-convert-pow-stage", ()),
        ("remapper-find-mul-and-maximum", ("oneDNN",)),
        ("arithmetic-remove-negation-stage-preserved", ("a Session", "a fed inner node")),
        (
            "arithmetic-simplify-aggregation-preserved",
            ("a Session", "a fed inner node", "min_graph_nodes = -1"),
        ),
    ],
)
def test_a_script_sets_what_its_bug_needs_and_nothing_else(lab, entry, needs):
    finding = reproduce(lab, entry_named(entry))
    assert finding.needs == needs
    assert ("ONEDNN" in finding.script) == ("oneDNN" in needs)
    assert finding.tests.fails and "Not compiled" in finding.tests.cpp
