"""Reading and writing the folder's records, so that a reader never sees half of one."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from grapfuzz.corpus.errors import BadInput, Fault

Record = TypeVar("Record")


def write(path: Path, content: str | bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise Fault(f"cannot write {path}: {error.strerror}") from None


def write_record(path: Path, record: object) -> None:
    write(path, msgspec.json.encode(record, order="deterministic"))


def read_record(path: Path, type_: type[Record]) -> Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=type_)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except msgspec.DecodeError as error:
        raise BadInput(f"{path}: it is damaged: {error}") from None
