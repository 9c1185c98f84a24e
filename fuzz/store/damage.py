"""A file that cannot be read is moved to damaged/TIME/, and named, so that it stops no later command."""

import contextlib
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from grapfuzz.corpus.errors import BadInput
from grapfuzz.store.files import Damaged, read_record

Record = TypeVar("Record")

_MOST_KEPT = 200


class Damage:
    def __init__(self, folder: Path) -> None:
        self._folder, self._home = folder, folder / "damaged"

    def read(self, path: Path, reader: Callable[[Path], Record]) -> Record | None:
        """None if it is damaged or not there: another run may just have removed it."""
        try:
            return reader(path)
        except Damaged as error:
            self._set_aside(path, error)
        except BadInput:
            if path.exists():
                raise
        return None

    def record(self, path: Path, type_: type[Record]) -> Record | None:
        return self.read(path, partial(read_record, type_=type_))

    def records(self, paths: Iterable[Path], type_: type[Record]) -> Iterator[tuple[Path, Record]]:
        for path in sorted(paths):
            if (record := self.record(path, type_)) is not None:
                yield path, record

    def names(self, since: datetime | None = None) -> list[str]:
        """Where they were in the folder."""
        first = f"{int(since.timestamp() * 1e9)}" if since else ""
        names = (
            str(path.relative_to(moment))
            for moment in self._moments()
            if moment.name >= first
            for path in moment.rglob("*")
            if path.is_file()
        )
        return list(dict.fromkeys(names))

    def adopt(self, other: "Damage") -> None:
        for moment in other._moments():
            with contextlib.suppress(OSError):
                shutil.copytree(moment, self._home / moment.name)

    def trim(self) -> None:
        for moment in self._moments()[:-_MOST_KEPT]:
            shutil.rmtree(moment, ignore_errors=True)

    def _moments(self) -> list[Path]:
        return sorted(self._home.glob("*/"))

    def _set_aside(self, path: Path, error: Damaged) -> None:
        place = self._home / str(time.time_ns()) / path.relative_to(self._folder)
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            path.rename(place)
            fate = f"It was moved to {place}"
        except OSError:
            fate = "It was skipped"
        logging.getLogger("grapfuzz").warning("%s. %s", error, fate)
