"""A model's large tensors go to the workers in a file, written once, and not through every request.

The file has no name, so it does not outlive the command, even after `kill -9`.
"""

import os
import tempfile
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Tensor
from grapfuzz.corpus.case.edits import map_tensors, tensors
from grapfuzz.corpus.errors import Fault

_LEAST_BYTES = 1 << 18
_LEAST_HEAVY_BYTES = 16 << 20
# The file starts anew once it holds this many times the largest case.
_MOST_CASES = 2


def is_heavy(case: Case) -> bool:
    return sum(map(len, _large(case))) >= _LEAST_HEAVY_BYTES


class Spill:
    """The file has no name, so nothing is left of it however its owner ends. The workers inherit it."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        # By the id of the bytes, which are kept so that the id stays theirs.
        self._offsets: dict[int, tuple[bytes, int]] = {}
        self._largest_case = 0

    def of(self, case: Case) -> Case:
        """For a request alone: each large tensor has its place in the file in the place of its values."""
        large = {id(each): each for each in _large(case)}
        if not large:
            return case
        self._largest_case = max(self._largest_case, sum(map(len, large.values())))
        try:
            if self.file.seek(0, os.SEEK_END) > _MOST_CASES * self._largest_case:
                self.file.truncate(self.file.seek(0))
                self._offsets.clear()
            for key in large.keys() - self._offsets.keys():
                self._offsets[key] = large[key], self.file.tell()
                self.file.write(large[key])
            self.file.flush()
        except OSError as error:
            self._offsets.clear()
            raise Fault(f"cannot write to {tempfile.gettempdir()}: {error.strerror}") from None
        return map_tensors(case, self._spilled)

    def _spilled(self, tensor: Tensor) -> Tensor:
        if id(tensor.values) not in self._offsets:
            return tensor
        content, offset = self._offsets[id(tensor.values)]
        place: Any = f"{self.file.fileno()} {offset} {len(content)}"
        return replace(tensor, values=place)


def _large(case: Case) -> list[bytes]:
    stored = (each.values for each in tensors(case))
    return [each for each in stored if isinstance(each, bytes) and len(each) >= _LEAST_BYTES]
