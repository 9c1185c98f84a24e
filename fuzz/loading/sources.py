"""What a path on the command line stands for: one file to load, or all those in a folder."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from grapfuzz.corpus.case.file import MOST_BYTES
from grapfuzz.corpus.errors import BadInput
from grapfuzz.store.files import Damaged, read_record
from grapfuzz.store.folder import private_file

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
_GRAPH_SUFFIXES = (".pb", ".pbtxt", ".meta", *KERAS_SUFFIXES)
_HLO, _HLO_SUFFIXES = re.compile(r"(\s*//.*)*\s*HloModule\b"), (".hlo", ".hlo.pb", ".hlo.pbtxt")
_NO_GRAPHS = (".weights.h5", *_HLO_SUFFIXES)
_START_BYTES = 4096
# Of Grappler's dumps, these are the graphs that it was given. All the others are made from them.
_GIVEN_TO_GRAPPLER = re.compile(r"before_MetaOptimizer_(iteration_0_)?\d")


@dataclass(frozen=True)
class Source:
    label: str
    file: Path
    # After the colon: a function of a Python file, or one signature of a SavedModel.
    part: str = ""
    # In a folder, the feeds of NAME.pb are NAME.npz or NAME.json.
    feeds: Path | None = None

    @property
    def is_case(self) -> bool:
        return self.file.suffix.lower() == ".json"

    @property
    def is_a_finding(self) -> bool:
        return self.file.name == "case.json" and self.file.with_name("finding.json").is_file()


class _Record(msgspec.Struct):
    needs_private_values: bool = False


def case_file(source: Source) -> Path:
    """The case of a finding that needs its user's own values lies apart from the finding's folder."""
    record = source.file.with_name("finding.json")
    with contextlib.suppress(Damaged):
        if source.is_a_finding and read_record(record, _Record).needs_private_values:
            return private_file(source.file.resolve().parent)
    return source.file


def sources(spec: str, findings: Path | None = None) -> list[Source]:
    """`spec` may also be the id of a finding in the folder `findings`."""
    path, part = Path(spec), ""
    try:
        if not path.exists() and findings and (findings / spec).is_dir():
            path = findings / spec
        elif not path.exists() and ":" in spec:
            start, _, part = spec.rpartition(":")
            path = Path(start)
        if not path.exists():
            raise BadInput(f"{spec}: there is no such file, folder or finding")
        if path.suffix.lower() == ".py" and not part:
            raise BadInput(
                f"{spec}: name a function, as in {spec}:step; for a whole script, use `grapfuzz diagnose`"
            )
        if file := _file_of(path):
            _refuse_hlo([file])
            return [Source(spec, file, part)]
        if not (found := list(_in_folder(path))):
            _refuse_hlo(sorted(path.iterdir()))
    except OSError as error:
        raise BadInput(f"{spec}: {error.strerror}") from None
    if not found:
        raise BadInput(f"{spec}: the folder holds no model and no case")
    return found


def _refuse_hlo(paths: list[Path]) -> None:
    """Bug reports also bring what the compilers have made of a graph."""
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            start = file.read(_START_BYTES).decode("utf-8-sig", errors="replace")
        if _HLO.match(start) or path.name.lower().endswith(_HLO_SUFFIXES):
            raise BadInput(
                f"{path}: it is an HLO module, and grapfuzz takes TensorFlow's graphs. Pass the function "
                "that it was compiled from, as file.py:function, or reduce it with XLA's own hlo_bisect, "
                "in xla/tools/hlo_bisect of OpenXLA"
            )


def _file_of(path: Path) -> Path | None:
    """The file itself, or the one that makes a folder a SavedModel or a finding."""
    if not path.is_dir():
        return path
    files = (path / name for name in ("saved_model.pb", "saved_model.pbtxt", "case.json"))
    return next((each for each in files if each.is_file()), None)


def _in_folder(folder: Path) -> Iterator[Source]:
    is_ours = (folder / "grapfuzz.json").is_file()
    paths = sorted(folder.glob("findings/*") if is_ours else folder.iterdir())
    by_name = {(path.stem, path.suffix.lower()): path for path in paths}
    for path in [each for each in paths if _GIVEN_TO_GRAPPLER.match(each.name)] or paths:
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if file := _file_of(path):
                yield Source(str(path), file)
            elif not path.is_symlink():
                yield from _in_folder(path)
        elif path.suffix.lower() in _GRAPH_SUFFIXES and not path.name.lower().endswith(_NO_GRAPHS):
            beside = filter(None, (by_name.get((path.stem, suffix)) for suffix in (".npz", ".json")))
            yield Source(
                str(path),
                path,
                feeds=next((each for each in beside if each.is_file() and not _is_case(each)), None),
            )
        elif _is_case(path):
            yield Source(str(path), path)


def _is_case(path: Path) -> bool:
    """A damaged or huge one too, to be refused and not passed over. In UTF-16 every other byte is zero."""
    if path.suffix.lower() != ".json":
        return False
    return path.stat().st_size > MOST_BYTES or b'"format"' in path.read_bytes().replace(b"\0", b"")
