"""What the script has done so far, kept on disk so that it outlasts a crash."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

_MOST_MESSAGE = 20_000


class Journal:
    """One JSON object, with the fields of `grapfuzz.diagnose.outcome.Journal`."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT)
        self._fields: dict[str, Any] = {}
        self._size = 0
        self._lock = threading.Lock()
        self._owner = os.getpid()
        self.note(running=None)

    def note(self, **fields: Any) -> None:
        # The journal is not for the processes that the script forks.
        if os.getpid() != self._owner or fields.items() <= self._fields.items():
            return
        with self._lock:
            self._fields.update(fields)
            # One write, padded, so that the file is whole whenever the process dies.
            text = json.dumps(self._fields).ljust(self._size)
            self._size = os.pwrite(self._file, text.encode(), 0)


def described(error: Exception) -> dict[str, str]:
    name = type(error).__name__
    is_tensorflows = hasattr(error, "error_code") and hasattr(error, "node_def")
    message = str(getattr(error, "message", error))[:_MOST_MESSAGE]
    return {
        "code": name[: -len("Error")] if is_tensorflows else name,
        "message": message.encode(errors="replace").decode(),
    }
