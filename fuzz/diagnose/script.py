"""One run of a user's script under the shim, within limits, leaving no process behind."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import psutil

from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.diagnose.outcome import Journal, Outcome
from grapfuzz.oracles import worker
from grapfuzz.oracles.lab import Death

_SHIM = Path(__file__).with_name("shim")
_POLL_SECONDS = 0.1
_SHARE_OF_FREE_MEMORY = 0.9
_PRINTED_BYTES = 4 << 20
_LOG_BYTES = 1 << 16
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Switches:
    """What to overrule: fields of ConfigProto, and of tf.data's OptimizationOptions."""

    words: str
    config: dict[str, Any]
    data: dict[str, bool]


def without(names: Iterable[str]) -> Switches:
    passes = [PASSES[name] for name in names]
    rewriter = {each.field: each.off for each in passes if not each.data}
    words = (
        f"{passes[0].name if len(passes) == 1 else f'{len(passes)} passes'} off" if passes else "as written"
    )
    return Switches(
        words,
        {"graph_options": {"rewrite_options": rewriter}},
        {each.field: False for each in passes if each.data},
    )


BASELINE = Switches(
    "optimizer off",
    {
        "graph_options": {
            "rewrite_options": {"disable_meta_optimizer": True},
            "optimizer_options": {"opt_level": "L0"},
        }
    },
    without(PASSES).data | {"apply_default_optimizations": False},
)


@dataclass(frozen=True)
class Script:
    python: Path
    path: Path
    arguments: tuple[str, ...] = ()

    def run(self, switches: Switches, seconds: float, capture: dict[str, Any] | None = None) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="grapfuzz-") as name, _lifeline() as lifeline:
            folder, start = Path(name), time.monotonic()
            orders = {
                "switches": vars(switches),
                "capture": capture,
                "journal": str(folder / "journal"),
                "lifeline": lifeline,
                "worker": str(Path(worker.__file__).parent),
            }
            (folder / "orders").write_text(json.dumps(orders))
            with self._started(folder, lifeline) as process:
                limit = _passed_limit(process, start + seconds)
            log, status = _tail(folder / "log", _LOG_BYTES), process.returncode
            if not (limit or (folder / "journal").exists()):
                raise Fault(f"{self.python} cannot run a script: {log.strip().rpartition(chr(10))[2]}")
            death = None
            if limit:
                death = Death(limit, "", log)
            elif status < 0:
                death = Death("crash", signal.Signals(-status).name, log)
            (folder / "journal").touch()
            journal = msgspec.json.decode((folder / "journal").read_bytes() or b"{}", type=Journal)
            printed = _tail(folder / "printed", _PRINTED_BYTES)
            return Outcome(switches.words, status, death, journal, printed, log, time.monotonic() - start)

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


def _passed_limit(process: subprocess.Popen[bytes], deadline: float) -> Literal["hang", "memory"] | None:
    """Wait for the process to end, or to pass a limit."""
    most_bytes = psutil.virtual_memory().available * _SHARE_OF_FREE_MEMORY
    while time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return None
        with contextlib.suppress(psutil.Error):
            if psutil.Process(process.pid).memory_info().rss > most_bytes:
                return "memory"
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


def check_script(path: Path) -> None:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if not source.strip():
        raise BadInput(f"{path}: it is empty")
    if b"\0" in source:
        raise BadInput(f"{path}: it is no Python script; for a saved model, use `grapfuzz check`")
