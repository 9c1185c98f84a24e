"""One run of a user's script under the shim, within limits, leaving no process behind."""

import contextlib
import ctypes
import os
import pickle
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import psutil

from grapfuzz.corpus.case.file import MOST_HANDWRITTEN_BYTES, check_size
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.diagnose.outcome import Complaint, GraphCall, Journal, Outcome, Result
from grapfuzz.diagnose.switches import AS_WRITTEN, Switches
from grapfuzz.oracles import worker
from grapfuzz.oracles.lab import Death, machine
from grapfuzz.oracles.lab.observation import PASS_FAILURE
from grapfuzz.oracles.lab.scratch import scratch_folder

_SHIM = Path(__file__).with_name("shim")
_POLL_SECONDS = 0.1
_SHARE_OF_FREE_MEMORY = 0.9
_PRINTED_BYTES = 4 << 20
_LOG_BYTES = 1 << 16
_PR_SET_CHILD_SUBREAPER = 36
_ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
# With TensorFloat-32, or with kernels that sum in any order, two right runs would differ.
_ON_A_GPU = {"NVIDIA_TF32_OVERRIDE": "0", "TF_DETERMINISTIC_OPS": "1"}


@dataclass(frozen=True)
class Script:
    python: Path
    path: Path
    arguments: tuple[str, ...] = ()
    uses_a_gpu: bool = False

    def run(self, switches: Switches, seconds: float, draw: int = 0) -> Outcome:
        """Runs of the same `draw` get the same random numbers."""
        outcome, _ = self._run(
            self._orders(switches) | {"draw": draw, "capture": None}, str(switches), seconds
        )
        if fault := outcome.journal.fault:
            raise Fault(f"cannot override the optimizer settings of the TensorFlow in {self.python}: {fault}")
        return outcome

    def capture(
        self, calls: Sequence[GraphCall], fatal: GraphCall | None, seconds: float, draw: int
    ) -> tuple[Outcome, list[dict[str, Any]]]:
        """Run it as written until it has saved these calls. It does not make the `fatal` one."""
        capture = {"calls": [each.key for each in calls], "fatal": fatal and fatal.key}
        return self._run(self._orders(AS_WRITTEN) | {"draw": draw, "capture": capture}, "capturing", seconds)

    def run_untouched(self, seconds: float) -> Outcome:
        """As Python alone would run it: nothing is overruled, seeded or watched."""
        return self._run({}, "untouched", seconds)[0]

    def _orders(self, switches: Switches) -> dict[str, Any]:
        orders = switches.orders()
        return orders | {
            "environment": orders["environment"] | (_ON_A_GPU if self.uses_a_gpu else _ON_THE_CPU)
        }

    def _run(
        self, orders: dict[str, Any], words: str, seconds: float
    ) -> tuple[Outcome, list[dict[str, Any]]]:
        with scratch_folder() as folder, _lifeline() as lifeline:
            start, family = time.monotonic(), Family()
            places = {
                "folder": str(folder),
                "lifeline": lifeline,
                "worker": str(Path(worker.__file__).parent),
            }
            (folder / "orders").write_bytes(pickle.dumps(orders | places, protocol=4))
            with self._started(folder, lifeline) as process:
                limit = _passed_limit(process, start + seconds, family)
            log, status = _tail(folder / "log", _LOG_BYTES), process.returncode
            if not (limit or (folder / "journal").exists()):
                raise Fault(f"{self.python} cannot run a script: {log.strip().rpartition(chr(10))[2]}")
            death = None
            if limit:
                death = Death(limit, "", log)
            elif status < 0:
                death = Death("crash", signal.Signals(-status).name, log)
            (folder / "journal").touch()
            outcome = Outcome(
                words,
                status,
                death,
                msgspec.json.decode((folder / "journal").read_bytes() or b"{}", type=Journal),
                _tail(folder / "printed", _PRINTED_BYTES),
                log,
                time.monotonic() - start,
                msgspec.convert(list(_records(folder / "results")), tuple[Result, ...]),
                tuple(_complaints(folder / "log")),
                family.has_forks,
                tuple(family.programs),
                (folder / "results.forked").exists(),
            )
            return outcome, list(_records(folder / "captured"))

    @contextlib.contextmanager
    def _started(self, folder: Path, lifeline: int) -> Iterator[subprocess.Popen[bytes]]:
        with (folder / "printed").open("wb") as printed, (folder / "log").open("wb") as log, _ending_strays():
            try:
                process = subprocess.Popen(
                    [self.python, _SHIM, folder / "orders", self.path, *self.arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=log,
                    pass_fds=[lifeline],
                    # The order of a set would otherwise differ from run to run, and with it the graph.
                    env={"PYTHONHASHSEED": "0", **os.environ},
                    start_new_session=True,
                )
            except OSError as error:
                raise Fault(f"cannot start {self.python}: {error.strerror}") from None
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


@dataclass
class Family:
    """The script's descendants that have TensorFlow loaded."""

    has_forks: bool = False
    # The command lines of those that are new programs, and so run without the shim.
    programs: dict[str, None] = field(default_factory=dict)

    def look_at(self, script: psutil.Process) -> None:
        for child in script.children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):
                command = child.cmdline()  # First, as a fork may be about to become another program.
                if b"libtensorflow" not in Path(f"/proc/{child.pid}/maps").read_bytes():
                    continue
                if command == script.cmdline():
                    self.has_forks = True
                else:
                    self.programs[shlex.join(command)] = None


def _passed_limit(
    process: subprocess.Popen[bytes], deadline: float, family: Family
) -> Literal["hang", "memory"] | None:
    """Wait for the process to end, or to pass a limit."""
    most_bytes = machine.memory() * _SHARE_OF_FREE_MEMORY
    while time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return None
        with contextlib.suppress(psutil.Error):
            script = psutil.Process(process.pid)
            if script.memory_info().rss > most_bytes:
                return "memory"
            family.look_at(script)
    return "hang"


@contextlib.contextmanager
def _lifeline() -> Iterator[int]:
    """A pipe that closes when we die, however we die. The shim then ends the script's process group."""
    theirs, ours = os.pipe()
    with open(theirs, "rb"), open(ours, "wb"):
        yield theirs


@contextlib.contextmanager
def _ending_strays() -> Iterator[None]:
    """Adopt the script's descendants that left its process group, such as a daemon, and end them."""
    us = psutil.Process()
    earlier = set(us.children())
    _adopt_orphans(True)
    try:
        yield
    finally:
        while strays := set(us.children()) - earlier:
            for stray in strays:
                with contextlib.suppress(psutil.NoSuchProcess):
                    stray.kill()
            psutil.wait_procs(strays)
        _adopt_orphans(False)


def _adopt_orphans(is_on: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(is_on), 0, 0, 0)


def _tail(path: Path, size: int) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read().decode(errors="replace")


def _records(path: Path) -> Iterator[dict[str, Any]]:
    """The script could write these, but it has had the run of the machine already."""
    # A crash may cut the last one short.
    with contextlib.suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
        while True:
            yield pickle.load(file)


def _complaints(log: Path) -> Iterator[Complaint]:
    position = 0
    with log.open("rb") as file:
        for line in file:
            if failure := PASS_FAILURE.search(line.decode(errors="replace")):
                yield Complaint((failure[1] or failure[2]).strip(), position)
            position += len(line)


def check_script(path: Path) -> None:
    try:
        check_size(path, MOST_HANDWRITTEN_BYTES)
        source = path.read_bytes()
    except BadInput as error:
        raise BadInput(f"{path}: {error}; for a saved model, use `grapfuzz check`") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if not source.strip():
        raise BadInput(f"{path}: it is empty")
    if b"\0" in source:
        raise BadInput(f"{path}: it is not a Python script; for a saved model, use `grapfuzz check`")
