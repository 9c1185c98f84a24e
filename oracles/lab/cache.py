"""What is slow to learn about a build of TensorFlow is kept in the user's cache."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
import platformdirs
from filelock import FileLock

Record = TypeVar("Record")


def cached(folder: str, key: str, type_: type[Record], make: Callable[[], Record]) -> Record:
    """One process makes it while the others wait. If `make` raises, nothing is kept."""
    file = platformdirs.user_cache_path("grapfuzz") / folder / f"{key}.msgpack"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        try:
            return msgspec.msgpack.decode(file.read_bytes(), type=type_)
        except (FileNotFoundError, msgspec.DecodeError):
            record = make()
        draft = file.with_suffix(".draft")
        draft.write_bytes(msgspec.msgpack.encode(record))
        draft.replace(file)
        return record
