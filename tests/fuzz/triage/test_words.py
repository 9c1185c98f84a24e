import pytest

from grapfuzz.bisecting.releases import history
from grapfuzz.findings.cause import Cause
from grapfuzz.triage.experiment import repeats
from grapfuzz.triage.symptom import normalized


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "InvalidArgument: bias must be 1-dimensional[1,2]",
            "InvalidArgument: Incompatible shapes: [2,3] vs. [3,2]",
        ),
        (
            "InvalidArgument: bias must be 1-dimensional[1,2]",
            "InvalidArgument: bias must be 1-dimensional[1,1,17]",
        ),
        ("InvalidArgument: Cannot bitcast from 6 to 3", "InvalidArgument: Cannot bitcast from 5 to 23"),
        (
            "InvalidArgument: Value for attr 'T' of uint8 is not in the list of allowed values: half, float",
            "InvalidArgument: Value for attr 'T' of uint64 is not in the list of allowed values: half, float",
        ),
        (
            "AlreadyExists: Resource __per_step_0/n7/tmp_var/frame:0/iter:0/N10tensorflow6TmpVarE",
            "AlreadyExists: Resource __per_step_3/ArithmeticOptimizer/AddOpsRewrite_n18/tmp_var/N10",
        ),
    ],
)
def test_one_message_in_two_cases_is_normalized_alike(first, second):
    assert normalized(first) == normalized(second) != first.partition(":")[0]


def test_two_messages_stay_apart():
    fusions = [f"Unimplemented: Fusion is not implemented: [BiasAdd,{op}]" for op in ("Add", "Tanh")]
    assert normalized(fusions[0]) != normalized(fusions[1])


def test_an_id_is_a_safe_file_name():
    assert Cause.parse("remapper | Add>../x | '\"<b>").id == "remapper-add-x-b"


@pytest.mark.parametrize("hits", range(1, 13))
def test_a_race_is_looped_until_it_fails_95_times_in_100(hits):
    assert (1 - hits / 12) ** repeats(hits, 12) < 0.05


def test_a_release_that_cannot_run_the_case_is_no_fix():
    releases = {
        "1.13.1": "cannot-run",
        "2.14.1": "shows",
        "2.18.1": "cannot-run",
        "2.21.0": "absent",
        "2.22.0": "shows",
    }
    assert list(history(releases)) == [
        "Already in 2.14.1, the oldest release tried that can run it.",
        "Fixed after 2.14.1, by 2.21.0.",
        "Introduced after 2.21.0, by 2.22.0.",
        "Still live in 2.22.0.",
    ]
