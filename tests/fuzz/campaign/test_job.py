"""A job that cannot go on says so, and the coordinator starts another."""

import contextlib

import pytest

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, JobLost, Setup
from grapfuzz.oracles.processes import ForkServer


def test_a_job_is_lost_if_its_import_of_tensorflow_is_killed(monkeypatch):
    start = ForkServer.__init__

    def killed_at_once(server, *arguments, **options):
        start(server, *arguments, **options)
        server._process.kill()

    monkeypatch.setattr(ForkServer, "__init__", killed_at_once)
    with pytest.raises(JobLost):
        Job(Setup(0, "random"), 0)


def test_a_job_is_lost_with_its_libfuzzer():
    pytest.importorskip("atheris")
    with contextlib.closing(Job(Setup(0, "atheris"), 0)) as job:
        job.engine.libfuzzer.process.kill()
        with pytest.raises(JobLost):
            job.fuzz(Batch(0, 5, 60, ()))
