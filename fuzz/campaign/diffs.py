"""What a change to TensorFlow's source touches: its functions, and the passes, rewrites and ops to aim at.

A hunk in a pass's file aims at the rewrite whose class or function holds it, or else at the pass. A hunk in
op_types.cc aims at the ops that it names in quotes, and at the op of a test such as `IsPad`. A hunk in
tf2xla/kernels/ aims at the ops that it names, and at those that its class or file is named after.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.op_traits import op_stem
from grapfuzz.corpus.optimizers import GRAPPLER, OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.record import Optimizer, Pass
from grapfuzz.generators.focus import focusable_ops

_FILE = re.compile(r"^--- (\S+).*\n\+\+\+ (\S+).*\n", re.MULTILINE)
# Git puts the first line of the enclosing class or function after the second "@@".
_HUNK = re.compile(r"^@@ .*? @@", re.MULTILINE)
# What begins at the margin is a class or a function, unless it is a macro.
_DEFINITION = re.compile(r"(?:class|struct) (\w+)|(?:[A-Za-z][^(=]*[ *&])?([\w:]*[a-z][\w:]*)\(")
_FOLDERS = {GRAPPLER.name: {"grappler"}, XLA.name: {"xla", "tf2xla", "jit"}}
# How op_types.cc and the lowerings in tf2xla/kernels name an op.
_OP_NAME = re.compile(r'"(\w+)"|\bIs(?:Any)?(\w+)\(|\b(\w+)Op\b')


@dataclass(frozen=True)
class Touched:
    # As `--focus` takes them. A hunk that names no rewrite stands for its file's pass.
    focus: tuple[str, ...] = ()
    # As the source spells them. A class stands for the methods that are defined inside it.
    functions: tuple[str, ...] = ()


def touched_by(diff: Path, optimizer: str) -> Touched:
    try:
        text = diff.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise BadInput(f"{diff}: {error.strerror}") from None
    _, *parts = _FILE.split(text)
    if text.strip() and not parts and "diff --git " not in text:
        raise BadInput(f"{diff}: it is not a unified diff, such as `git diff -U0` prints")
    focus, functions = set[str](), set[str]()
    for old, new, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path, hunks = PurePosixPath(old if new == "/dev/null" else new), _HUNK.split(rest)[1:]
        is_source = path.suffix in (".cc", ".h") and not path.stem.endswith("_test")
        if is_source and _FOLDERS[optimizer].intersection(path.parts):
            focus.update(_passes_in(path.stem, hunks, OPTIMIZERS[optimizer]), _ops_in(path, hunks))
            functions.update(name for hunk in hunks if new != "/dev/null" for name in _functions_in(hunk))
    return Touched(tuple(sorted(focus)), tuple(sorted(functions)))


def code_of(function: str, names: Iterable[str]) -> set[str]:
    """Of a build's functions, those that a name from the source stands for. Constructors do not count."""
    found = {each for each in names if f"::{function}::" in f"::{each}::"}
    return {each for each in found if not re.search(r"\b(\w+)::~?\1$", each)}


def _functions_in(hunk: str) -> Iterator[str]:
    """For each changed line, the last definition that began before it."""
    header, *lines = hunk.splitlines() or [""]
    current = _defined_by(header.strip())
    for line in lines:
        if line.startswith((" ", "+")):
            current = _defined_by(line[1:]) or current
        if current and line.startswith(("+", "-")) and line[1:].strip() and "//" not in line.split()[:2]:
            yield current
        if line[1:].startswith("}"):
            current = ""


def _defined_by(line: str) -> str:
    found = _DEFINITION.match(line)
    return found[1] or found[2] if found else ""


def _ops_in(path: PurePosixPath, hunks: list[str]) -> set[str]:
    is_lowering = path.parts[-3:-1] == ("tf2xla", "kernels")
    if not (is_lowering or path.stem == "op_types"):
        return set()
    words = {word for hunk in hunks for groups in _OP_NAME.findall(hunk) for word in groups}
    words |= {path.stem.removesuffix("_ops").removesuffix("_op")} if is_lowering else set()
    stems = set(map(_plain, words))
    return {op for op in focusable_ops() if {_plain(op), _plain(op_stem(op))} & stems}


def _passes_in(stem: str, hunks: list[str], optimizer: Optimizer) -> Iterator[str]:
    for each in optimizer.pipeline:
        if _plain(stem) in map(_plain, _spellings(each)):
            for hunk in hunks:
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
