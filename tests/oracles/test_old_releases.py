"""The worker on Python 3.7 and TensorFlow 1. The first run installs the release into grapfuzz's cache."""

import os
import platform

import founding
import pytest
import reference
from generating import complaint
from judging import divergences, is_excused
from sketch import with_settings
from triaging import cause_of

from grapfuzz.corpus.errors import Fault
from grapfuzz.corpus.kinds import Kind
from grapfuzz.generators.generate import case_at
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.targets.environments import interpreter

pytestmark = pytest.mark.tensorflow


@pytest.fixture
def lab_of(monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")

    def lab_of(release):
        try:
            return Lab(interpreter(release, print))
        except Fault as fault:
            is_out_of_reach = "needs Python 3.7" in str(fault) or platform.machine() != "x86_64"
            if not is_out_of_reach or os.environ.get("REQUIRE_OLD_RELEASES"):
                raise
        pytest.skip(f"TensorFlow {release} needs Python 3.7 on x86-64")

    return lab_of


def test_the_oldest_release_runs_generated_cases_and_tells_a_bug_from_rounding(lab_of):
    def runs(name):
        return Runs(lab, with_settings(reference.load(name), runtime="session"))

    with lab_of("1.13.1") as lab:
        assert (lab.target.version, lab.target.python[:4]) == ("1.13.1", "3.7.")
        assert [complaint(lab, case_at(0, index, lab.target)) for index in range(10)] == [None] * 10
        assert is_excused(runs("legal_divide_by_constant"))
        assert cause_of(runs("bitcast_narrow_twice"), Kind.WRONG_VALUE).rewrite == (
            "RemoveRedundantBitcastStage"
        )


@pytest.mark.slow
def test_parallel_iterations_collide_on_release_1(lab_of):
    with lab_of("1.15.5") as lab:
        # Whether two rounds overlap is up to the scheduler.
        seen = (each for _ in range(30) for each in divergences(Runs(lab, founding.collision())))
        assert any("AlreadyExists" in each.message for each in seen)
