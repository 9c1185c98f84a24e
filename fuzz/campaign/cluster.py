"""Jobs on a dask.distributed cluster: one on each Dask worker, for as long as that worker lives."""

import concurrent.futures
import contextlib
import itertools
import pickle
import secrets
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import distributed

from grapfuzz.campaign.executor import Executor, end_job, work
from grapfuzz.campaign.messages import JobLost, Setup
from grapfuzz.corpus.errors import BadInput, Fault

_CONNECT_SECONDS = 10
_ROLL_CALL_SECONDS = 1.0
_CLOSING_SECONDS = 3.0
# A coordinator that is killed cannot close its jobs, so a job that is left alone closes itself.
_IDLE_SECONDS = 300.0


@dataclass
class _Post:
    """A job's place: a Dask worker, and the work that is under way there."""

    address: str
    name: str
    task: Any = None
    result: Future[Any] = field(default_factory=Future)

    def fail(self) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            self.result.set_exception(JobLost())


class ClusterJobs:
    def __init__(self, setup: Setup, client: Any, note: Callable[[str], None]) -> None:
        self._setup, self._client, self._note = setup, client, note
        # Two campaigns with one seed may share a worker, and must not share a job.
        self._numbers = itertools.count(secrets.randbits(48))
        self._posts: dict[int, _Post] = {}
        self._refused: set[str] = set()
        self._next_roll_call = 0.0

    def jobs(self) -> Collection[int]:
        if time.monotonic() >= self._next_roll_call:
            self._call_the_roll()
            self._next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
        return list(self._posts)

    def submit(self, job: int, method: str, *arguments: Any) -> Future[Any]:
        post = self._posts[job]
        result = post.result = Future()

        def relay(task: Any) -> None:
            with contextlib.suppress(concurrent.futures.InvalidStateError):
                try:
                    result.set_result(_unpacked(task.result()))
                except (JobLost, distributed.KilledWorker, concurrent.futures.CancelledError):
                    result.set_exception(JobLost())
                except Exception as error:  # One machine's trouble does not end the campaign.
                    self._refuse(post, f"{type(error).__name__}: {error}")
                    result.set_exception(JobLost())

        post.task = self._pinned(post, _work_here, _packed((self._setup, job, method, *arguments)))
        post.task.add_done_callback(relay)
        return result

    def dismiss(self, job: int, reason: str) -> None:
        post = self._posts.pop(job, None)
        if post is not None:
            # A worker that has only lost its job gets a new one.
            if post.result.exception() is None:
                self._refuse(post, reason)
            self._end(job, post)

    def close(self) -> None:
        """A job that is still at work is closed when that is done, even if we have left by then."""
        if self._client.status == "running":
            with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
                distributed.wait([self._end(*each) for each in self._posts.items()], _CLOSING_SECONDS)

    def _call_the_roll(self) -> None:
        try:
            workers = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=_CONNECT_SECONDS
            )["workers"]
        except (OSError, AttributeError):  # A client that has lost its scheduler has None in its place.
            raise Fault("the scheduler no longer answers") from None
        for job, post in list(self._posts.items()):
            if post.address not in workers:
                self._note(f"Worker {post.name} has left.")
                self._posts.pop(job).fail()
                if post.task is not None:
                    post.task.cancel()
        self._refused.intersection_update(workers)
        taken = self._refused | {post.address for post in self._posts.values()}
        for address in sorted(workers.keys() - taken):
            name = str(workers[address]["name"])
            post = _Post(address, name if name == address else f"{name} ({address})")
            self._posts[next(self._numbers)] = post
            self._note(f"Worker {post.name} has joined.")
        if not workers and not self._next_roll_call:
            self._note("The cluster has no worker yet. Waiting for one.")

    def _refuse(self, post: _Post, reason: str) -> None:
        self._refused.add(post.address)
        self._note(f"Worker {post.name} is refused: {reason}")

    def _end(self, job: int, post: _Post) -> Any:
        task = self._pinned(post, _end_here, _packed((self._setup, job)))
        distributed.fire_and_forget(task)
        return task

    def _pinned(self, post: _Post, function: Callable[[bytes], Any], message: bytes) -> Any:
        return self._client.submit(function, message, workers=[post.address], pure=False)


@contextlib.contextmanager
def cluster_jobs(setup: Setup, address: str, note: Callable[[str], None]) -> Iterator[Executor]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (ValueError, TypeError) as error:
        raise BadInput(f"--cluster {address}: {error}") from None
    except (OSError, RuntimeError) as error:
        raise Fault(f"no Dask scheduler answers at {address}: {error}") from None
    with contextlib.closing(client), contextlib.closing(ClusterJobs(setup, client, note)) as jobs:
        yield jobs


def _packed(message: object) -> bytes:
    """Dask would otherwise search every case for futures."""
    return zlib.compress(pickle.dumps(message), 1)


def _unpacked(message: bytes) -> Any:
    return pickle.loads(zlib.decompress(message))


# The rest runs on a Dask worker, which may have several threads.
_turn = threading.Lock()
_timers: dict[int, threading.Timer] = {}


def _work_here(message: bytes) -> bytes:
    setup, job, *call = _unpacked(message)
    with _turn:
        _stop_timer(job)
        try:
            return _packed(work(setup, job, *call))
        finally:
            _timers[job] = threading.Timer(_IDLE_SECONDS, _end_here, [_packed((setup, job))])
            _timers[job].daemon = True
            _timers[job].start()


def _end_here(message: bytes) -> None:
    setup, job = _unpacked(message)
    with _turn:
        _stop_timer(job)
        end_job(setup, job)


def _stop_timer(job: int) -> None:
    if timer := _timers.pop(job, None):
        timer.cancel()
