"""A model's large tensors go to the workers as files, written once, and not through every request."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Tensor
from grapfuzz.corpus.case.edits import map_tensors, tensors

_LEAST_BYTES = 1 << 18
_LEAST_HEAVY_BYTES = 16 << 20


def is_heavy(case: Case) -> bool:
    return sum(map(len, _large(case))) >= _LEAST_HEAVY_BYTES


class Spill:
    """It holds the files of the last case that it was given, in a folder that only this user can read."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._numbers = itertools.count()
        # By the id of the bytes, which are kept so that the id stays theirs.
        self._files: dict[int, tuple[bytes, Path]] = {}

    def of(self, case: Case) -> Case:
        """For a request alone: each large tensor has the path of its file in the place of its values."""
        large = {id(each): each for each in _large(case)}
        for key in self._files.keys() - large.keys():
            self._files.pop(key)[1].unlink()
        for key in large.keys() - self._files.keys():
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="grapfuzz-")
            path = Path(self._folder.name, str(next(self._numbers)))
            path.write_bytes(large[key])
            self._files[key] = large[key], path
        return map_tensors(case, self._spilled) if large else case

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder, self._files = None, {}

    def _spilled(self, tensor: Tensor) -> Tensor:
        values: Any = (
            str(self._files[id(tensor.values)][1]) if id(tensor.values) in self._files else tensor.values
        )
        return replace(tensor, values=values)


def _large(case: Case) -> list[bytes]:
    stored = (each.values for each in tensors(case))
    return [each for each in stored if isinstance(each, bytes) and len(each) >= _LEAST_BYTES]
