"""A user's command that says whether a graph is interesting, as llvm-reduce and C-Reduce take one."""

import contextlib
import hashlib
import math
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, Interrupted
from grapfuzz.oracles.lab import Lab
from grapfuzz.reduce.files import archive, first_feeds

_POLL_SECONDS = 0.05
# A test that takes this much longer than the first has hung.
_SLOWDOWN, _SLACK_SECONDS = 5, 10
_LAST_LINES = 5


class Command:
    """It is run without a shell, in the current folder, with the path of a GraphDef as its last argument."""

    def __init__(self, text: str) -> None:
        try:
            self._words = shlex.split(text)
        except ValueError as error:
            raise BadInput(f"--test {text!r}: {error}") from None
        if not self._words:
            raise BadInput("--test needs a command")
        self._limit = math.inf
        # By the digest of the files that it was given.
        self._answers: dict[bytes, bool] = {}
        # How its last run ended, with the last lines that it printed.
        self.last_words = ""

    def finds_interesting(self, lab: Lab, case: Case, *, as_text: bool) -> bool:
        graph, feeds = lab.graph_def(case, as_text=as_text), first_feeds(case)
        key = hashlib.blake2b(graph + repr(feeds).encode()).digest()
        if key not in self._answers:
            with lab.scratch_folder() as folder:
                path = Path(folder, "graph.pbtxt" if as_text else "graph.pb")
                path.write_bytes(graph)
                path.with_name("feeds.npz").write_bytes(archive(feeds))
                self._answers[key] = self.accepts(lab, path)
        return self._answers[key]

    def accepts(self, lab: Lab, path: Path) -> bool:
        start = time.monotonic()
        with tempfile.TemporaryFile() as log:
            try:
                process = subprocess.Popen(
                    [*self._words, path],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                hint = f", and a file here is ./{self._words[0]}" * Path(self._words[0]).is_file()
                raise BadInput(f"--test: cannot run {self._words[0]}: {error.strerror}{hint}") from None
            try:
                while process.poll() is None and time.monotonic() < start + self._limit:
                    if lab.interruption.wait(_POLL_SECONDS):
                        raise Interrupted
            finally:
                # What it has started is in its group, and ends with it.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                status = process.wait()
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines()[-_LAST_LINES:]
        self.last_words = "\n".join([f"its exit status is {status}", *lines])
        if status == 0 and math.isinf(self._limit):
            self._limit = _SLOWDOWN * (time.monotonic() - start) + _SLACK_SECONDS
        return status == 0
