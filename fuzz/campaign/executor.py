"""Where jobs run. The coordinator knows only this protocol; local processes are one way to keep it."""

import contextlib
import itertools
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Protocol

from grapfuzz.campaign.comparing import ComparingJob
from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import JobLost, Setup
from grapfuzz.corpus.words import one_line


class Executor(Protocol):
    def jobs(self) -> Collection[int]:
        """The jobs that live now. A number is never used twice."""

    def submit(self, job: int, method: str, *arguments: Any) -> Future[Any]:
        """Call a method of that job's `Job`. The future raises JobLost if the job dies."""

    def dismiss(self, job: int, reason: str) -> None:
        """Give this job no more work."""


_jobs: dict[tuple[Setup, int], Job] = {}


def work(setup: Setup, number: int, method: str, *arguments: Any) -> Any:
    """The one function that an executor runs in a job's process."""
    if (setup, number) not in _jobs:
        _jobs[setup, number] = (Job if setup.base_target is None else ComparingJob)(setup, number)
    return getattr(_jobs[setup, number], method)(*arguments)


def end_job(setup: Setup, number: int) -> None:
    """For a process that outlives its job."""
    if job := _jobs.pop((setup, number), None):
        job.close()


class LocalJobs:
    """One process for each job, in a pool of its own, so that one's death takes no other along."""

    def __init__(self, setup: Setup, count: int) -> None:
        self._setup, self._count = setup, count
        self._numbers = itertools.count()
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def jobs(self) -> Collection[int]:
        while len(self._pools) < self._count:
            # Python's resource tracker may have been killed. The next try starts another.
            with contextlib.suppress(BrokenPipeError):
                self._pools[next(self._numbers)] = ProcessPoolExecutor(
                    1, multiprocessing.get_context("spawn"), _prepare_process
                )
        return list(self._pools)

    def submit(self, job: int, method: str, *arguments: Any) -> Future[Any]:
        result: Future[Any] = Future()

        def relay(done: Future[Any]) -> None:
            error = done.exception()
            if error is None:
                result.set_result(done.result())
            else:
                result.set_exception(JobLost() if isinstance(error, BrokenProcessPool) else error)

        try:
            self._pools[job].submit(work, self._setup, job, method, *arguments).add_done_callback(relay)
        except (BrokenProcessPool, BrokenPipeError):
            result.set_exception(JobLost())
        return result

    def dismiss(self, job: int, reason: str) -> None:
        """End its process, whatever it is doing; its workers follow. Another job takes its place."""
        pool = self._pools.pop(job)
        for process in list(pool._processes.values()):
            process.kill()
        pool.shutdown()


@contextlib.contextmanager
def local_jobs(setup: Setup, count: int) -> Iterator[Executor]:
    jobs = LocalJobs(setup, count)
    try:
        yield jobs
    finally:
        for job in list(jobs._pools):
            jobs.dismiss(job, "the campaign is over")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(one_line(record.getMessage()), file=sys.stderr)


def _prepare_process() -> None:
    logging.getLogger("grapfuzz").addHandler(_Warnings(logging.WARNING))
    _follow_parent()


def _follow_parent() -> None:
    """Leave Ctrl-C to the coordinator, and end when it does, even by `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
