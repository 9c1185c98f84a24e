"""What ships beside the catalogue: each entry's write-up, a corpus for each optimizer, and near misses."""

import functools
import json
import lzma
from collections.abc import Iterable
from pathlib import Path

import msgspec

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import dumps, loads
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import SHIPPED

# Each is a case that a rewrite must decline, and that goes wrong on a build that lacks one check.
NEAR_MISSES = "near-misses"
WRITE_UPS = "write-ups"


def starting_corpus(optimizer: str = GRAPPLER.name) -> tuple[Case, ...]:
    """Few cases that reach much of the optimizer, the most useful first."""
    return read_pack(optimizer)


def comparing_corpus(optimizer: str) -> tuple[Case, ...]:
    """All that ships for the optimizer. What is small and telling goes first, and what is slow last."""
    near_misses = read_pack(NEAR_MISSES) if optimizer == GRAPPLER.name else ()
    quick, slow = list[Case](), list[Case]()
    for entry in (each for each in catalogue() if each.cause.optimizer == optimizer):
        (slow if entry.kind in (Kind.HANG, Kind.OOM) else quick).extend(entry.bug.all_cases())
    return (*near_misses, *quick, *starting_corpus(optimizer), *slow)


@functools.cache
def write_ups() -> dict[str, Finding]:
    """By signature, the finding that each entry's case gave on the latest release, if it gave one."""
    lines = lzma.decompress(pack_file(WRITE_UPS).read_bytes())
    return {each.signature: each for each in msgspec.json.Decoder(Finding).decode_lines(lines)}


def pack_file(name: str) -> Path:
    """It has one record a line."""
    return SHIPPED.with_name("packs") / f"{name}.jsonl.xz"


def read_pack(name: str) -> tuple[Case, ...]:
    return tuple(map(loads, lzma.decompress(pack_file(name).read_bytes()).splitlines()))


def write_pack(name: str, cases: Iterable[Case]) -> None:
    lines = (json.dumps(json.loads(dumps(case)), separators=(",", ":")) for case in cases)
    pack_file(name).write_bytes(lzma.compress("\n".join(lines).encode(), preset=9))
