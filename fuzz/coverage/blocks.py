"""The basic blocks of an optimizer's machine code in a stock wheel, by function and by pass.

The totals include blocks that no case can run: clean-up after C++ exceptions, and code behind a test for a
GPU or behind an option that nothing sets. docs/generators.md lists the rewrites that never fire.
"""

import csv
import hashlib
import importlib.util
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from elftools.common.exceptions import ELFError
from msgspec import Struct
from msgspec.structs import asdict

from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.corpus.optimizers.record import Optimizer
from grapfuzz.corpus.target import Target
from grapfuzz.coverage.attribution import of_grappler, of_xla
from grapfuzz.oracles.lab.cache import cached
from grapfuzz.oracles.lab.symbols import Unsupported, libraries

# Raise it when a change to the scan or the attribution makes cached maps stale.
_FORMAT = 2
# Where each optimizer's blocks are numbered from, so that one output folder can hold those of both.
_FIRST_BLOCK = {GRAPPLER: 0, XLA: 1 << 17}


class Function(Struct, frozen=True, array_like=True):
    """Overloads, lambdas and the compiler's clones each have their own, under one name."""

    name: str
    pass_name: str
    blocks: int


class Library(Struct, frozen=True):
    """Columns with a row per breakpoint: its offset from the load address (ascending, as int64), the
    byte that stands there, and its block (as int32)."""

    name: str
    offsets: bytes
    first_bytes: bytes
    blocks: bytes


class Layout(Struct, frozen=True):
    libraries: tuple[Library, ...]
    # In the order of their blocks.
    functions: tuple[Function, ...]


class BlockMap:
    """A block is one of `numbers`. Two maps have one `key` only if no number means two things in them."""

    def __init__(self, package: Path, layout: Layout, key: str, first: int) -> None:
        self.key = key
        self._package, self._libraries = package, layout.libraries
        self._owners = [function for function in layout.functions for _ in range(function.blocks)]
        self.numbers = range(first, first + len(self._owners))

    def __len__(self) -> int:
        return len(self._owners)

    @property
    def function_names(self) -> set[str]:
        return {owner.name for owner in self._owners}

    def function_of(self, block: int) -> str:
        return self._owners[block - self.numbers.start].name

    def pass_of(self, block: int) -> str:
        """As in the optimizer's record, if the pass has a switch; XLA's begin with "xla/"."""
        return self._owners[block - self.numbers.start].pass_name

    def by_pass(self, covered: Iterable[int]) -> dict[str, tuple[int, int]]:
        """The covered and the total blocks of each pass, the largest pass first."""
        return _tally(map(self.pass_of, self._own(covered)), self._pass_sizes)

    def by_function(self, covered: Iterable[int], pass_name: str) -> dict[str, tuple[int, int]]:
        """The covered and the total blocks of each function of one pass, the largest function first."""

        def names(blocks: Iterable[int]) -> Iterable[str]:
            return (self.function_of(block) for block in blocks if self.pass_of(block) == pass_name)

        return _tally(names(self._own(covered)), Counter(names(self.numbers)))

    def plan(self, skip: Collection[int] = (), *, rearms: bool = False) -> dict[str, Any]:
        """What the worker's Breakpoints needs to arm all blocks but those in `skip`, as plain data.

        If it `rearms`, each run tells all blocks that it reaches, and takes three times as long.
        """
        from grapfuzz.coverage.handler import machine_code  # It needs iced-x86.

        armed = np.ones(self.numbers.stop, bool)
        armed[list(self._own(skip))] = False
        libraries = [asdict(each) | {"path": str(self._package / each.name)} for each in self._libraries]
        return {"handler": machine_code(), "libraries": libraries, "armed": armed.tobytes(), "rearms": rearms}

    def _own(self, blocks: Iterable[int]) -> set[int]:
        return {block for block in blocks if block in self.numbers}

    @cached_property
    def _pass_sizes(self) -> Counter[str]:
        return Counter(owner.pass_name for owner in self._owners)


def block_map(target: Target, optimizer: Optimizer = GRAPPLER) -> BlockMap:
    """The first call for a build of TensorFlow scans it, which takes some seconds. Raises Unsupported."""
    paths = libraries(target)
    if importlib.util.find_spec("iced_x86") is None:
        raise Unsupported("the package iced-x86 is not installed")
    try:
        key = _key(paths)
        return BlockMap(
            Path(target.package), _cached_layout(paths, key, optimizer), key, _FIRST_BLOCK[optimizer]
        )
    except (OSError, ELFError) as error:
        raise Unsupported(f"cannot map the code of TensorFlow {target.version}: {error}") from None


def _tally(covered: Iterable[str], totals: Counter[str]) -> dict[str, tuple[int, int]]:
    counts = Counter(covered)
    return {name: (counts[name], total) for name, total in totals.most_common()}


def _key(paths: list[Path]) -> str:
    """From the installer's hashes: recent libraries have no build id, and hashing them takes seconds."""
    site = paths[0].parent.parent
    names = {path.relative_to(site).as_posix() for path in paths}
    rows = sorted(
        row
        for pattern in ("tensorflow*.dist-info/RECORD", "tf_nightly*.dist-info/RECORD")
        for record in site.glob(pattern)
        for row in csv.reader(record.read_text(encoding="utf-8").splitlines())
        if row and row[0] in names
    )
    if not rows:
        raise Unsupported(f"{paths[0].parent} was not installed from a wheel")
    sizes = [path.stat().st_size for path in paths]
    return hashlib.blake2b(repr((_FORMAT, rows, sizes)).encode(), digest_size=12).hexdigest()


def _cached_layout(paths: list[Path], key: str, optimizer: Optimizer) -> Layout:
    def scanned() -> Layout:
        layout = _layout(paths, optimizer)
        if not layout.functions:
            raise Unsupported(f"{paths[0]} is stripped of {optimizer.title}'s symbols")
        return layout

    return cached("blocks", key if optimizer is GRAPPLER else f"{key}-{optimizer.name}", Layout, scanned)


def _layout(paths: list[Path], optimizer: Optimizer) -> Layout:
    from grapfuzz.coverage.scan import scan  # It needs iced-x86.

    # Some releases link the passes into both libraries. The copies of a function share their blocks.
    numbered: dict[tuple[str, Function], range] = {}
    libraries, count = [], _FIRST_BLOCK[optimizer]
    for path in paths:
        found = list((of_xla if optimizer is XLA else of_grappler)(path))
        starts = scan(path, (symbol for symbol, _, _ in found))
        blocks: list[int] = []
        for (symbol, name, pass_name), own in zip(found, starts, strict=True):
            identity = symbol.mangled, Function(name, pass_name, len(own))
            if identity not in numbered:
                numbered[identity] = range(count, count := count + len(own))
            blocks += numbered[identity]
        offsets = np.array([offset for own in starts for offset in own], np.int64)
        first_bytes = bytes(byte for own in starts for byte in own.values())
        libraries.append(
            Library(
                str(path.relative_to(paths[0].parent)),
                offsets.tobytes(),
                first_bytes,
                np.array(blocks, np.int32).tobytes(),
            )
        )
    return Layout(tuple(libraries), tuple(function for _, function in numbered))
