"""Keep what the script's graphs return, and what they do to its variables, for comparing two runs."""

from __future__ import annotations

import os
import pickle
from typing import Any

from .folding import change

_CALLS_IN_A_ROW = 4096
_MOST_BYTES = 32 << 20


class Results:
    """A file of pickles, each with the fields of `grapfuzz.diagnose.outcome.Result`."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._path, self._owner, self._size = path, os.getpid(), 0

    def wants(self, turn: int) -> bool:
        """`turn` counts the calls of one graph."""
        if os.getpid() != self._owner:
            # Forks run in any order, so their calls cannot be paired. The driver must know that some ran.
            open(f"{self._path}.forked", "w").close()
            return False
        return (turn <= _CALLS_IN_A_ROW and self._size < _MOST_BYTES) or self.wants_variables(turn)

    @staticmethod
    def wants_variables(turn: int) -> bool:
        return turn & (turn - 1) == 0

    def keep(self, call: dict[str, Any], **fields: Any) -> None:
        record = dict(fields, call=call, logged=os.fstat(2).st_size)
        self._size += os.write(self._file, pickle.dumps(record, protocol=4))


def updates(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {name: change(before[name], new) for name, new in after.items() if before.get(name, new) != new}
