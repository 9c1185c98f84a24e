"""The records of the corpus."""

import sys
import zlib

from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.coverage.rewrites import Pair


class Entry(Struct, frozen=True):
    """A case of the corpus, and what it was kept for: the coverage that it was the first to reach."""

    case: Case
    version: str = ""
    blocks: frozenset[int] = frozenset()
    pairs: frozenset[Pair] = frozenset()
    # Block numbers hold for one build of TensorFlow alone, and two builds may have one version.
    build: str = ""
    # By the name of a node, the rewrite that fired at it.
    sites: dict[str, str] = {}

    @property
    def is_users(self) -> bool:
        """Whether `corpus add` made it. Such an entry is never pruned."""
        return not self.version

    @property
    def size(self) -> int:
        return self.case.size

    @property
    def name(self) -> str:
        return (
            digest(self.case)
            if self.is_users
            else f"{digest(self.case)}-{zlib.crc32(self.build.encode()):08x}"
        )


class Card(Struct, frozen=True):
    """All that sorting and pruning need of an entry, in about a hundredth of its memory."""

    # That of the entry's file.
    name: str
    digest: str
    optimizer: str
    size: int
    ops: tuple[str, ...]
    version: str
    build: str
    blocks: tuple[int, ...]
    pairs: tuple[Pair, ...]

    @staticmethod
    def of(entry: Entry, name: str, shared: dict[Pair, Pair]) -> "Card":
        """Cards that are made with one `shared` hold each pair once between them."""
        ops = [sys.intern(node.op) for node in entry.case.walk()]
        return Card(
            name,
            digest(entry.case),
            optimizer_of(entry.case).name,
            len(ops),
            tuple(sorted(set(ops))),
            entry.version,
            entry.build,
            tuple(entry.blocks),
            tuple(shared.setdefault(pair, pair) for pair in entry.pairs),
        )

    @property
    def is_users(self) -> bool:
        return not self.version
