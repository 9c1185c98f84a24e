"""What could not be told is read neither as yes nor as no."""

import contextlib
import json

import pytest
import reference
from sketch import VARIANT, Sketch
from typer.testing import CliRunner

import grapfuzz
from grapfuzz import api
from grapfuzz.cli import app, options
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Tensor, Type
from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Observation
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.presence import presence_of
from grapfuzz.triage.sorting import Context, Suspect, sort_out
from grapfuzz.triage.symptom import Symptom

WRONG = "stack_of_second_output"


@pytest.fixture
def failing_probe(monkeypatch):
    monkeypatch.setattr("grapfuzz.oracles.rounding.conditioning.probe", lambda *_, **__: None)


@pytest.fixture
def shared(lab, monkeypatch):
    monkeypatch.setattr(api, "_lab", lambda _: lab)
    monkeypatch.setattr(api, "_found", {})
    monkeypatch.setattr(options, "open_lab", lambda _: contextlib.nullcontext(lab))


def test_it_has_no_truth_value():
    with pytest.raises(TypeError, match="the probe died"):
        bool(Unknown("the probe died"))


def test_a_failed_probe_is_no_agreement(lab, failing_probe):
    judgement = judge(Runs(lab, reference.load(WRONG)))
    assert (judgement.divergences, len(judgement.unknown)) == ((), 1)
    assert (
        presence_of(lab, reference.load(WRONG), Kind.WRONG_VALUE, ["arithmetic_optimizer"]) == "inconclusive"
    )


def test_a_failed_probe_is_no_cure(lab, failing_probe):
    exact = Experiment(Symptom(Kind.WRONG_VALUE, (Kind.WRONG_VALUE,)))
    assert isinstance(exact.shows(Runs(lab, reference.load(WRONG))), Unknown)


def test_an_answer_is_remembered_for_its_case_and_side(lab):
    runs, harm = Runs(lab, reference.load(WRONG)), Experiment.for_harm(Kind.WRONG_VALUE)
    sides = [(), ("ReplacePackWithTileReshape",)]
    assert [harm.shows(runs.without(each)) for each in sides] == [True, False]
    before = lab.runs
    assert ([harm.shows(runs.without(each)) for each in sides], lab.runs) == ([True, False], before)
    assert (harm.shows_again(runs), lab.runs) == (True, before + 1)


def test_a_bug_that_another_may_hide_is_not_called_absent(lab):
    assert presence_of(lab, reference.load(WRONG), Kind.WRONG_VALUE, ["remapper"]) == "inconclusive"
    assert presence_of(lab, reference.load("legal_log1p"), Kind.WRONG_VALUE, ["remapper"]) == "absent"


def test_an_experiment_that_gives_nothing_names_no_cause(lab, monkeypatch):
    runs = Runs(lab, reference.load(WRONG))
    divergences = judge(runs).divergences
    monkeypatch.setattr(lab, "run", lambda *_, **__: Observation(rejected="refused"))
    sorted_out = sort_out(runs, divergences, Context())
    assert (sorted_out.suspects, [each.kind for each in sorted_out.unjudged]) == ([], [Kind.WRONG_VALUE])


def test_check_says_so_with_its_reasons(shared, failing_probe, tmp_path):
    (tmp_path / "case.json").write_text(dumps(reference.load(WRONG)))
    done = CliRunner().invoke(
        app, ["check", str(tmp_path / "case.json"), "--out", str(tmp_path / "out"), "--json"]
    )
    result = json.loads(done.stdout)
    assert (done.exit_code, result["verdict"]) == (3, "inconclusive")
    assert "rounding could not be measured" in result["reasons"][0]


def test_a_difference_that_triage_cannot_confirm_fails_the_assertion(shared, monkeypatch):
    hits = Experiment.hits
    monkeypatch.setattr(Experiment, "hits", lambda self, runs: ([], 1) if runs.fresh else hits(self, runs))
    with pytest.raises(grapfuzz.Inconclusive, match="does not show in a fresh process"):
        grapfuzz.assert_equivalent(reference.load(WRONG))


def test_what_any_rewrite_of_a_pipeline_brings_on_is_blamed_on_none(lab):
    """The first version of this reader cannot be serialized, which tf.data does before it rewrites."""
    s, p, line = Sketch(), Sketch(), Type("string")
    sizes = [p.const(each, "int64") for each in (0, 16, 0, 16)]
    names = p.op("Const", out=Type("string", (0,)), value=Tensor("string", (0,), ()))
    reader = p.op("FixedLengthRecordDataset", names, *sizes, out=VARIANT)
    case = s.case(s.next_of(p.graph(p.stage("TakeDataset", reader, sizes[1], element=line)), line))
    runs = Runs(lab, case)
    (divergence,) = judge(runs).divergences
    outcome = triage(lab, Suspect(case, divergence), Context(), Budget(runs=100))
    assert outcome.bug is None
    assert ["serialized" in each.reason for each in outcome.rest.unjudged] == [True]
