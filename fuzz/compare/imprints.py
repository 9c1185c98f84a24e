"""What a build makes of a case, in a few bytes. Those of a base are kept, so that it runs each case once."""

import contextlib
import hashlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

import platformdirs

from grapfuzz.corpus.optimizers import xla
from grapfuzz.corpus.target import Target
from grapfuzz.oracles.lab import Call, Observation, symbols
from grapfuzz.oracles.lab.cache import cached, key_of
from grapfuzz.oracles.lab.processes import WORKER_PROGRAM

_MOST_BUILDS = 16


class Imprint(NamedTuple):
    graph: str
    # Its results bit for bit, and how it ended. The words of an error are left out.
    outcome: str

    @staticmethod
    def of(seen: Observation) -> "Imprint":
        death = seen.death and seen.death.cause
        ending = death, bool(seen.rejected), bool(seen.pass_failure), [_told(each) for each in seen.calls]
        return Imprint(seen.listing.digest, hashlib.blake2b(repr(ending).encode(), digest_size=8).hexdigest())


def _told(call: Call) -> object:
    arrays = (*call.outputs, *call.variables.values())
    contents = (repr(each.tolist()).encode() if each.dtype == object else each.tobytes() for each in arrays)
    values = hashlib.blake2b(b"".join(contents)).digest()
    return call.error and call.error.code, [(each.dtype.name, each.shape) for each in arrays], values


class KeptImprints:
    """By the digest of a case. Each is a line of a file in the user's cache, to which all jobs append.

    An imprint only ever says that the base need not run. Where it differs from the target's, the base does.
    """

    def __init__(self, target: Target) -> None:
        self._imprints: dict[str, Imprint] = {}
        self._file: Path | None = None
        try:
            self._file = _file_of(target)
            rows = (line.split(",") for line in self._file.read_text(encoding="latin-1").splitlines())
            self._imprints = {row[0]: Imprint(row[1], row[2]) for row in rows if len(row) == 3}
        except (symbols.Unsupported, OSError) as reason:
            logging.getLogger(__name__).warning(f"The base's graphs are not cached: {reason}")

    def get(self, key: str) -> Imprint | None:
        return self._imprints.get(key)

    def keep(self, key: str, imprint: Imprint) -> None:
        if self._file and key not in self._imprints:
            with contextlib.suppress(OSError), self._file.open("a", encoding="latin-1") as file:
                file.write(",".join((key, *imprint)) + "\n")
        self._imprints[key] = imprint


def _file_of(target: Target) -> Path:
    """The cache file for this build, this worker and the user's XLA flags. The oldest files are deleted."""
    code = [
        *map(_hashed, symbols.libraries(target)),
        *map(Path.read_bytes, sorted(WORKER_PROGRAM.rglob("*.py"))),
        *map(os.fsencode, xla.users_flags()),
    ]
    folder = platformdirs.user_cache_path("grapfuzz") / "graphs"
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{hashlib.blake2b(b''.join(code), digest_size=12).hexdigest()}.csv"
    file.touch()
    for old in sorted(folder.glob("*.csv"), key=lambda each: each.stat().st_mtime)[:-_MOST_BUILDS]:
        old.unlink(missing_ok=True)
    return file


def _hashed(library: Path) -> bytes:
    """It takes a second, so it is remembered for as long as the file stays as it is."""

    def read() -> bytes:
        with library.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return cached("libraries", key_of([library]), bytes, read)
