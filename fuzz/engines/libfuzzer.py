"""libFuzzer as a scheduler that one can call: it proposes what to breed, and hears what that covered."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from multiprocessing import Pipe
from pathlib import Path

import psutil

from grapfuzz.corpus.errors import Fault, Killed
from grapfuzz.engines.reach import FEATURES
from grapfuzz.engines.scheduling import Proposal
from grapfuzz.oracles.lab.processes import FROM_OUTSIDE

_PROGRAM = Path(__file__).with_name("libfuzzer_child.py")


class LibFuzzer:
    """The child process ends when our end of its pipe closes."""

    def __init__(self, seed: int) -> None:
        self._channel, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._spent = 0.0
        self._open: Proposal | None = None
        with theirs:
            # Its seed has 32 bits, and 0 would mean the clock.
            arguments = (theirs.fileno(), FEATURES, seed % ((1 << 31) - 1) + 1)
            self.process = subprocess.Popen(
                [sys.executable, "-P", _PROGRAM, *map(str, arguments)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,  # Ctrl-C is for the coordinator to handle.
            )

    def propose(self) -> Proposal:
        try:
            self._open = self._open or Proposal(*self._channel.recv())
            return self._open
        except (EOFError, OSError):
            status = self.process.wait()
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            fault = Killed if status in FROM_OUTSIDE else Fault
            raise fault(
                f"libFuzzer ended with status {status}: {last_line or 'it printed nothing'}"
            ) from None

    def report(self, features: Iterable[int]) -> None:
        self._open = None
        with contextlib.suppress(OSError):  # The next proposal will be missing, and say why.
            self._channel.send(list(features))

    def cpu_seconds(self) -> float:
        with contextlib.suppress(psutil.Error):
            self._spent = sum(psutil.Process(self.process.pid).cpu_times()[:2])
        return self._spent

    def close(self) -> None:
        self._channel.close()
        self.process.kill()
        self.process.wait()
        self._log.close()
