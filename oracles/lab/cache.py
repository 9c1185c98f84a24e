"""What is slow to learn about a build of TensorFlow is kept in the user's cache."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
from filelock import FileLock

Record = TypeVar("Record")


def key_of(files: Iterable[Path], *rest: object) -> str:
    """It changes with any of the files, and with the rest."""
    stamps = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    return hashlib.blake2b(repr((stamps, *rest)).encode(), digest_size=12).hexdigest()


def cached(folder: str, key: str, type_: type[Record], make: Callable[[], Record]) -> Record:
    """One process makes it while the others wait. If `make` raises, nothing is kept.

    A cache that cannot be written costs time, and changes no answer.
    """
    file = platformdirs.user_cache_path("grapfuzz") / folder / f"{key}.msgpack"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(file.with_suffix(".lock")))
        try:
            return msgspec.msgpack.decode(file.read_bytes(), type=type_)
        except (OSError, msgspec.DecodeError):
            record = make()
        try:
            draft = file.with_suffix(".draft")
            draft.write_bytes(msgspec.msgpack.encode(record))
            draft.replace(file)
        except OSError as error:
            _say_once(f"Working without a cache: {file.parent.parent}: {error.strerror}")
        return record


@functools.cache
def _say_once(warning: str) -> None:
    logging.getLogger(__name__).warning(warning)
