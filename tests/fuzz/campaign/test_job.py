"""A job that cannot go on says so, and the coordinator starts another."""

import contextlib
import subprocess
import sys

import pytest

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, JobLost, Setup
from grapfuzz.oracles.lab.processes import ForkServer

pytestmark = pytest.mark.slow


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
        job.engine.scheduler.process.kill()
        with pytest.raises(JobLost):
            job.fuzz(Batch(0, 5, 60, {}))


KILLING_THE_FIRST_CHILD = """
import multiprocessing.util, os
from grapfuzz.campaign.executor import local_jobs
from grapfuzz.campaign.messages import Setup

def killed_at_once(*arguments):
    multiprocessing.util.spawnv_passfds = spawn
    pid = spawn(*arguments)
    os.kill(pid, 9)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return pid

spawn, multiprocessing.util.spawnv_passfds = multiprocessing.util.spawnv_passfds, killed_at_once
with local_jobs(Setup(0, "random"), 2) as executor:
    print(len(executor.jobs()))
"""


def test_jobs_start_though_pythons_resource_tracker_is_killed_as_it_starts():
    done = subprocess.run([sys.executable, "-c", KILLING_THE_FIRST_CHILD], capture_output=True, check=False)
    assert done.stdout == b"2\n", done.stderr
