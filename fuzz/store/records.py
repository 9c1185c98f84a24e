"""What the folder keeps beside its findings."""

from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.reports.figures import Sample

# A rewrite, and a hazard that was present at it; with no hazard, that the rewrite fired at all.
Pair = tuple[str, str]


class Entry(Struct, frozen=True):
    """A case of the corpus, and what it was kept for: the coverage that it was the first to reach."""

    case: Case
    # Block numbers hold for one build of TensorFlow alone.
    version: str = ""
    blocks: frozenset[int] = frozenset()
    pairs: frozenset[Pair] = frozenset()


class Progress(Struct, frozen=True):
    """The sums of all campaigns on the folder. Blocks are those of the last TensorFlow."""

    version: str = ""
    cases: int = 0
    seconds: float = 0.0
    blocks: frozenset[int] = frozenset()
    pairs: frozenset[Pair] = frozenset()
    # Covered and total blocks.
    passes: dict[str, tuple[int, int]] = {}
    timeline: tuple[Sample, ...] = ()
