import founding
import pytest
from judging import divergences, kinds

from grapfuzz.oracles.runs import Runs


def test_a_step_cut_short_by_the_end_of_a_dataset_leaks(lab):
    assert set(kinds(Runs(lab, founding.leak()))) == {"leak"}


@pytest.mark.parametrize(
    "control", [{"ballast": False}, {"add_n": False}, {"steps": ("call", "call", "restart", "call", "call")}]
)
def test_the_controls_of_the_leak_are_clean(lab, control):
    assert kinds(Runs(lab, founding.leak(**control))) == []


def test_parallel_iterations_no_longer_collide(lab):
    runs = Runs(lab, founding.collision())
    assert kinds(runs) == []
    assert "TemporaryVariable" in {node.op for node in runs.graph}


@pytest.mark.parametrize("runtime", ["function", "session"])
def test_the_memory_optimizer_inserts_an_op_that_xla_lacks(lab, runtime):
    assert kinds(Runs(lab, founding.kernel_gap(runtime))) == ["kernel-gap"]


def test_a_running_sum_peaks_far_higher(lab):
    # How far the baseline runs ahead depends on the scheduler, so it gets several chances to stay low.
    runs = (divergences(Runs(lab, founding.running_sum(rounds=48))) for _ in range(20))
    (divergence,) = next(filter(None, runs))
    assert divergence.kind == "oom"
    assert (
        divergence.memory[0][0] < divergence.variant.settings.memory_cap_mib << 20 < divergence.memory[1][0]
    )


def test_a_short_running_sum_is_no_finding(lab):
    runs = Runs(lab, founding.running_sum(rounds=3))
    assert kinds(runs) == []
    assert "AddN" in {node.op for node in runs.graph}


@pytest.mark.parametrize(
    ("case", "code"),
    [
        (founding.too_large_either_way(), "ResourceExhausted"),
        (founding.uninitialized_variable(), "FailedPrecondition"),
    ],
)
def test_a_failure_on_both_sides_is_no_finding(lab, case, code):
    assert kinds(Runs(lab, case), invalid=code) == []
