"""Reading and writing the folder's records, so that a reader never sees half of one."""

import contextlib
import os
import secrets
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from grapfuzz.corpus.errors import BadInput, Fault

Record = TypeVar("Record")

# A younger partial file may be one that another run is writing.
_ABANDONED_AFTER_SECONDS = 600


class Damaged(BadInput):
    """The file is there, but holds no record of its kind."""


def write(path: Path, content: str | bytes, *, durable: bool = True, is_private: bool = False) -> None:
    """A `durable` file is whole after a power cut too, which costs a wait for the disk.

    Only its owner can read a private file, and git ignores all in its folder.
    """
    if is_private and not (ignore := path.with_name(".gitignore")).exists():
        write(ignore, "*\n", durable=False)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            if is_private:
                partial.chmod(0o600)
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise cannot_write(path, error) from None


def cannot_write(path: Path, error: OSError) -> Fault:
    return Fault(f"cannot write {path}: {error.strerror}. What was stored before is unharmed.")


def write_record(path: Path, record: object, *, durable: bool = True) -> None:
    write(path, msgspec.json.encode(record, order="deterministic"), durable=durable)


def read_record(path: Path, type_: type[Record]) -> Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=type_)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Damaged(f"{path}: it is damaged: {error}") from None


def sweep(paths: Iterable[Path]) -> None:
    """Remove what writers that were killed have left in these folders."""
    for partial in (each for path in paths for each in path.glob(".*.partial")):
        with contextlib.suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                partial.unlink()
