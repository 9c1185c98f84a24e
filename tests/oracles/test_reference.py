import pytest
import reference
from sketch import with_settings

from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs


@pytest.mark.parametrize("runtime", ["function", "session"])
@pytest.mark.parametrize("name", reference.LIVE)
def test_a_live_bug_gets_its_kind(lab, name, runtime):
    (divergence,) = judge(Runs(lab, with_settings(reference.load(name), runtime=runtime))).divergences
    assert divergence.kind in reference.LIVE[name][0]


@pytest.mark.parametrize("name", reference.HARMLESS)
def test_a_legal_difference_is_never_serious(lab, name):
    for runtime in lab.target.runtimes:
        judgement = judge(Runs(lab, with_settings(reference.load(name), runtime=runtime)))
        assert [each.kind for each in judgement.divergences if each.kind.serious] == []


@pytest.mark.parametrize(
    "name", ["legal_log_softmax", "legal_log1p", "legal_divide_by_constant", "legal_unused_result"]
)
def test_better_accuracy_rounding_and_unused_errors_are_not_even_minor(lab, name):
    runs = Runs(lab, reference.load(name))
    assert repr(runs.baseline.calls[0].outputs) != repr(runs.optimized.calls[0].outputs)
    assert judge(runs).divergences == ()


def test_a_hidden_error_of_an_invalid_program_is_minor(lab):
    (divergence,) = judge(Runs(lab, reference.load("legal_bad_inner_reshape"))).divergences
    assert (divergence.kind, divergence.kind.serious) == ("lost-error", False)


@pytest.mark.parametrize("name", reference.LIVE)
def test_the_baseline_agrees_with_itself(lab, name):
    assert judge(Runs(lab, reference.load(name), side=BASELINE)).divergences == ()
