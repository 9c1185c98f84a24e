import pytest
import reference
from judging import divergences, is_excused, kinds
from sketch import with_settings

from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.symptom import same_outcome

INVALID = {
    "legal_bad_inner_reshape": {"invalid": "Input to reshape"},
    "legal_size_ratio": {"invalid": "division by zero"},
    "legal_unused_result": {"invalid": "5 is not in"},
    "slice_past_the_end": {"invalid": "Expected size[0] in"},
}
RAISING = {
    "assert_on_negation": {"raises": "assertion failed"},
    "shuffle_repeat_zero": {"raises": "End of sequence"},
}


@pytest.mark.parametrize("runtime", ["function", "session"])
@pytest.mark.parametrize("name", reference.LIVE)
def test_a_live_bug_gets_its_kind(lab, name, runtime):
    (divergence,) = divergences(Runs(lab, with_settings(reference.load(name), runtime=runtime)))
    assert divergence.kind in reference.LIVE[name][0]


@pytest.mark.parametrize("name", reference.HARMLESS)
def test_a_legal_difference_is_never_serious(lab, name):
    for runtime in lab.target.runtimes:
        runs = Runs(lab, with_settings(reference.load(name), runtime=runtime))
        assert [each for each in kinds(runs, **INVALID.get(name, {})) if each.serious] == []
        # The others are mostly bugs that are fixed, on which the sides agree.
        assert not (name.startswith("legal_") and same_outcome(runs.baseline, runs.optimized))


@pytest.mark.parametrize(
    "name", ["legal_log_softmax", "legal_log1p", "legal_divide_by_constant", "legal_unused_result"]
)
def test_better_accuracy_rounding_and_unused_errors_are_not_even_minor(lab, name):
    assert is_excused(Runs(lab, reference.load(name)), **INVALID.get(name, {}))


def test_a_hidden_error_of_an_invalid_program_is_minor(lab):
    (divergence,) = divergences(Runs(lab, reference.load("legal_bad_inner_reshape")), invalid="reshape")
    assert (divergence.kind, divergence.kind.serious) == ("lost-error", False)


@pytest.mark.parametrize("name", reference.LIVE)
def test_the_baseline_agrees_with_itself(lab, name):
    assert kinds(Runs(lab, reference.load(name), side=BASELINE), **RAISING.get(name, {})) == []
