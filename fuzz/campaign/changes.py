"""The passes and rewrites that a change to TensorFlow's source touches."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.optimizers.record import Optimizer, Pass

_FILE = re.compile(r"^--- (\S+).*\n\+\+\+ (\S+).*\n", re.MULTILINE)
# Git puts the first line of the enclosing class or function after the second "@@".
_HUNK = re.compile(r"^@@ .*? @@", re.MULTILINE)


def touched_by(diff: Path, optimizer: str) -> list[str]:
    """As `--focus` takes them. A hunk that names no rewrite stands for its file's pass."""
    try:
        text = diff.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise BadInput(f"{diff}: {error.strerror}") from None
    _, *parts = _FILE.split(text)
    if text.strip() and not parts and "diff --git " not in text:
        raise BadInput(f"{diff}: it is no unified diff, such as `git diff -U0` prints")
    names = set[str]()
    for old, new, hunks in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = PurePosixPath(old if new == "/dev/null" else new)
        if optimizer in path.parts and path.suffix in (".cc", ".h"):
            names.update(_touched_in(path.stem, hunks, OPTIMIZERS[optimizer]))
    return sorted(names)


def _touched_in(stem: str, hunks: str, optimizer: Optimizer) -> Iterator[str]:
    for each in optimizer.pipeline:
        if _plain(stem) in map(_plain, _spellings(each)):
            for hunk in _HUNK.split(hunks)[1:]:
                words = set(re.findall(r"\w+", hunk))
                named = [one.name for one in each.rewrites if words & {one.name, one.gate}]
                yield from named or [each.name]


def _spellings(each: Pass) -> Iterator[str]:
    """A source file is named after its pass, or after the pass's class."""
    yield from (each.name, f"{each.name}_optimizer", each.only_rewrite)
    for rewrite in each.rewrites:
        yield from (part.removesuffix("Visitor") for part in rewrite.gate.split("::")[:-1])


def _plain(name: str) -> str:
    return re.sub(r"[_-]", "", name).lower()
