"""The driver's end of the worker: the fork server, and the processes that it forks."""

import contextlib
import logging
import math
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, replace
from itertools import chain
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, Literal

import psutil

from grapfuzz.corpus.errors import Fault, Interrupted, Killed, MachineFault
from grapfuzz.oracles.lab import machine, stacks
from grapfuzz.oracles.lab.observation import Death

WORKER_PROGRAM = Path(__file__).parent.with_name("worker")
IMPORT_SECONDS = 300
# An import takes a few seconds. A longer one is mentioned this often, so that nobody waits in silence.
_REMINDER_SECONDS = 30
# Exit codes by signals that no process of ours sends itself.
FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM)
_POLL_SECONDS = 0.04
# A sleeping process uses less than this, though some of TensorFlow's threads wake on a timer.
_PROGRESS_SECONDS = 0.05
_LOG_LINES = 12
_STACK_TRACE = "*** Check failure stack trace: ***"
_FAILING_THREAD = re.compile(r"^F\d{4} [\d:.]+ +(\d+) ", re.MULTILINE)
_POLLS_FOR_A_STACK = 50
_FRAME = re.compile(r'^(Traceback \(most recent.*|  File ".*(\n    .*)*)', re.MULTILINE)
_LOG_BYTES = 1 << 16
# Inherited, these would change what a run does behind the case's back.
_OURS_TO_SET = (
    *("XLA_FLAGS", "TF_XLA_FLAGS", "TF_CPU_", "TF_NUM_", "TF_CPP_", "TF_DUMP_"),
    *("PYTHONPATH", "PYTHONHOME"),
)
_KILLED = "was killed from outside, as the kernel does when memory is short"
# Grappler dumps its result at this level of logging, which is read at import. The log itself is not wanted.
_DUMPING = {"TF_CPP_VMODULE": "meta_optimizer=1", "TF_CPP_MIN_LOG_LEVEL": "1", "TF_DUMP_GRAPH_FMT": "BIN"}


@dataclass(frozen=True)
class Limits:
    """On one request to a worker. None is wall time, so a busy machine gives the same answer, later."""

    cpu_seconds: float = 10.0
    # For this long all of its threads may sleep. One that waits for a core is not asleep.
    idle_seconds: float = 1.0
    resident_bytes: int = 4 << 30

    def times(self, factor: float) -> "Limits":
        """For a request that does so much more work."""
        return replace(self, cpu_seconds=self.cpu_seconds * factor)


class Died(Exception):
    def __init__(self, death: Death) -> None:
        super().__init__(f"{death.cause} {death.signal}\n{death.log}")
        self.death = death


class ForkServer:
    """One import of TensorFlow, in one oneDNN mode. It ends, with its workers, when our socket closes.

    Its workers make their temporary files in `scratch`, and can read the open file `shared`. Given a
    folder for `dumps`, Grappler writes each graph that it has optimized there.
    """

    def __init__(
        self,
        python: Path,
        scratch: Path,
        shared: int,
        interruption: threading.Event,
        *,
        onednn: bool,
        dumps: Path | None,
    ) -> None:
        self._socket, theirs = socket.socketpair()
        self._control: Connection[Any, Any] = Connection(os.dup(self._socket.fileno()))
        self._log = _log_file()
        self._python, self._is_ready, self.interruption = python, False, interruption
        # The CPU seconds of its workers, living and dead.
        self.spent = 0.0
        self._own_seconds, self._has_worked = 0.0, True
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_OURS_TO_SET)}
        environment |= {"TF_ENABLE_ONEDNN_OPTS": str(int(onednn)), "OPENBLAS_NUM_THREADS": "1"}
        environment["TMPDIR"] = str(scratch)
        environment |= _DUMPING | {"TF_DUMP_GRAPH_PREFIX": str(dumps)} if dumps else {}
        # Left to itself the first worker that opens a GPU takes all its memory.
        environment["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [python, WORKER_PROGRAM, str(theirs.fileno())],
                    pass_fds=[theirs.fileno(), shared],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    env=environment,
                    start_new_session=True,  # Ctrl-C is for the coordinator to handle.
                )
        except OSError as error:
            raise Fault(f"cannot start {python}: {error.strerror}") from None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def fork(self, channel: int, log: int) -> int:
        if not self._is_ready:
            self._await_import()
        machine.require_room(self._process.pid)
        with contextlib.suppress(OSError):  # The reply will be missing, and say why.
            _send(self._control, ("fork",))
            # From Python 3.14 on, multiprocessing's `sendfds` awaits an answer that no older one gives.
            socket.send_fds(self._socket, [b"."], [channel, log])
        return int(self._receive())

    def end(self, pid: int) -> tuple[int, float]:
        """Kill a worker if it still lives, and give its wait status and its CPU seconds."""
        with contextlib.suppress(OSError):
            _send(self._control, ("end", pid))
        status, seconds = self._receive()
        return status, seconds

    def cpu_seconds(self) -> float:
        """Of the server and of all its workers. It is asked often, and the server is mostly idle."""
        if self._has_worked:
            with contextlib.suppress(psutil.Error):
                self._own_seconds = sum(psutil.Process(self._process.pid).cpu_times()[:2])
        self._has_worked = not self._is_ready
        return self.spent + self._own_seconds

    def close(self) -> None:
        self._control.close()
        self._socket.close()
        if not self._is_ready:  # It is still importing, and has no workers.
            self._process.kill()
        self._process.wait()
        self._log.close()

    def _await_import(self) -> None:
        waited = 0
        while not self._control.poll(1):
            waited += 1
            if self.interruption.is_set():
                raise Interrupted
            if waited >= IMPORT_SECONDS:
                raise Fault(f"{self._python} cannot import TensorFlow: the import timed out after {waited} s")
            if waited % _REMINDER_SECONDS == 0:
                logging.getLogger(__name__).warning(
                    f"{self._python} is still importing TensorFlow, after {waited} s of {IMPORT_SECONDS}."
                )
        self._receive()
        self._is_ready = True

    def _receive(self) -> Any:
        self._has_worked = True
        with contextlib.suppress(EOFError, OSError):
            if self._control.poll(IMPORT_SECONDS):
                return self._control.recv()
        cause = _without_frames(_take_log(self._log)) or "it ended without a message"
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._process.wait(1) in FROM_OUTSIDE:
                raise Killed(f"the fork server {_KILLED}")
        if self._is_ready:
            raise Fault(f"the fork server died: {cause}")
        within = f" within this machine's limit of {limit}" if (limit := machine.address_limit()) else ""
        raise Fault(f"{self._python} cannot import TensorFlow{within}: {cause}")


class Worker:
    def __init__(self, server: ForkServer) -> None:
        ours, theirs = socket.socketpair()
        self._server, self._log = server, _log_file()
        self._channel: Connection[Any, Any] = Connection(ours.detach())
        with theirs:
            self.pid = server.fork(theirs.fileno(), self._log.fileno())
        self.requests = 0
        # What TensorFlow logged during the last request, and the CPU seconds that the request took.
        self.log, self.cpu_seconds = "", 0.0
        self._clock = 0.0
        # How far its resident memory rose during the last request, as far as the polls have seen.
        self.grown_bytes = 0
        # How much address space it had left at the last poll.
        self._room = math.inf

    @property
    def is_alive(self) -> bool:
        return not self._channel.closed

    def ask(self, limits: Limits, name: str, **arguments: Any) -> Any:
        """Raises Died if the worker crashes or passes a limit, and Fault if our own code in it fails."""
        self.requests += 1
        self._heed_an_interruption()
        try:
            _send(self._channel, (name, arguments))
            # A script's own children share its log, and it may be waiting for one of them to abort.
            self._await_reply(limits, watch_log=name != "script")
            status, reply, clock = self._channel.recv()
        except (EOFError, OSError, psutil.Error):
            raise self._died("crash") from None
        self.log = _take_log(self._log)
        self._note_clock(clock)
        if status == "fault":
            raise Fault(f"the worker failed on a {name!r} request:\n{reply}")
        return reply

    def close(self) -> None:
        if self.is_alive:
            self._channel.close()
            self._log.close()
            with contextlib.suppress(Fault):
                self._end()

    def _await_reply(self, limits: Limits, *, watch_log: bool) -> None:
        # Polls are counted, not timed: while the whole machine stalls, there are none.
        idle_polls, last_progress, least_resident, self.grown_bytes = 0, self._clock, math.inf, 0
        while not self._channel.poll(_POLL_SECONDS):
            self._heed_an_interruption()
            process = psutil.Process(self.pid)
            resident = process.memory_info().rss
            # A process that has died maps nothing.
            self._room = machine.room_of(process) if resident else self._room
            least_resident = min(least_resident, resident)
            self.grown_bytes = max(self.grown_bytes, int(resident - least_resident))
            if resident > limits.resident_bytes:
                raise self._died("memory")
            # Left alone, TensorFlow would spend a second on symbols before it aborts, or lock up in its heap.
            log = self._end_of_log() if watch_log else ""
            if _STACK_TRACE in log or stacks.BEGIN in log:
                raise self._died("crash")
            clock = sum(process.cpu_times()[:2])
            if clock > last_progress + _PROGRESS_SECONDS:
                idle_polls, last_progress = 0, clock
            elif _is_asleep(process):
                idle_polls += 1
            is_asleep = idle_polls * _POLL_SECONDS > limits.idle_seconds
            if is_asleep or clock > self._clock + limits.cpu_seconds:
                raise self._died("hang", is_asleep=is_asleep)

    def _heed_an_interruption(self) -> None:
        if self._server.interruption.is_set():
            self.close()
            raise Interrupted

    def _note_clock(self, clock: float) -> None:
        self.cpu_seconds, self._clock = clock - self._clock, clock
        self._server.spent += self.cpu_seconds

    def _end(self) -> int:
        status, clock = self._server.end(self.pid)
        self._note_clock(clock)
        return status

    def _end_of_log(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), _LOG_BYTES, max(size - _LOG_BYTES, 0)).decode(errors="replace")

    def _died(self, cause: Literal["crash", "hang", "memory"], *, is_asleep: bool = False) -> Died | Fault:
        self._await_stack(cause)
        self._channel.close()
        with self._log:
            status, whole = self._end(), _take_log(self._log)
        lines = whole.partition(stacks.BEGIN)[0].partition(_STACK_TRACE)[0].splitlines()
        log, stack = "\n".join(lines[-_LOG_LINES:]), stacks.stack_in(whole)
        if fault := machine.fault_behind(log, self._room):
            return MachineFault(fault)
        if cause != "crash":
            return Died(Death(cause, "", log, stack, self.cpu_seconds, is_asleep))
        received = signal.SIGABRT if _STACK_TRACE in whole else stacks.received_signal(whole)
        code = -received or os.waitstatus_to_exitcode(status)
        if code in FROM_OUTSIDE:
            return Killed(f"a worker {_KILLED}")
        ending = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        return Died(Death(cause, ending, log, stack, self.cpu_seconds))

    def _await_stack(self, cause: str) -> None:
        """A worker that has not received a signal yet gets one, on the thread whose stack is wanted."""
        log = self._end_of_log()
        if stacks.BEGIN not in log:
            if sys.platform != "linux" or (cause == "crash" and _STACK_TRACE not in log):
                return
            with contextlib.suppress(OSError, psutil.Error):
                # Linux hands a signal to the thread whose id it was sent to.
                os.kill(_thread_at_fault(psutil.Process(self.pid), log), signal.SIGABRT)
        for _ in range(_POLLS_FOR_A_STACK):
            if stacks.END in self._end_of_log() or self._channel.poll(_POLL_SECONDS):
                return


def _thread_at_fault(process: psutil.Process, log: str) -> int:
    """The one whose CHECK has failed, or else the busiest that runs, or else the one that made the call."""
    threads = sorted(process.threads(), key=lambda each: -each.user_time)
    failing = set(map(int, _FAILING_THREAD.findall(log)))
    running = (each.id for each in threads if psutil.Process(each.id).status() == psutil.STATUS_RUNNING)
    return int(next(chain((each.id for each in threads if each.id in failing), running), process.pid))


def _is_asleep(process: psutil.Process) -> bool:
    """Whether no thread runs, waits for a core or the disk, or is stopped."""
    try:
        # Only Linux gives each thread's state, under the thread's id.
        threads = [each.id for each in process.threads()] if sys.platform == "linux" else [process.pid]
        return all(psutil.Process(each).status() == psutil.STATUS_SLEEPING for each in threads)
    except psutil.NoSuchProcess:  # A thread has just ended.
        return False


def _send(channel: "Connection[Any, Any]", message: object) -> None:
    channel.send_bytes(pickle.dumps(message, protocol=4))  # The newest that Python 3.7 reads.


def _log_file() -> IO[bytes]:
    return tempfile.TemporaryFile(buffering=0)


def _without_frames(log: str) -> str:
    """Its last lines. Of a failed import TensorFlow gives the cause first, and then lines of advice."""
    lines = _FRAME.sub("", log).splitlines()
    return "\n".join([line for line in lines if line.strip()][-_LOG_LINES:])


def _take_log(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    if not size:
        return ""
    file.seek(max(size - _LOG_BYTES, 0))
    text = file.read().decode(errors="replace")
    file.truncate(file.seek(0))  # The writer shares this offset.
    return text
