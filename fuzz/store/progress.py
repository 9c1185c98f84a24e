"""The sums of all runs on a folder, and the code of each optimizer that they have reached."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.coverage.rewrites import LOWERED, Pair
from grapfuzz.reports.figures import Sample

# Where each run of one pass's blocks begins, in order. The last has no name, and only marks the end.
Spans = tuple[tuple[int, str], ...]

_MOST_SAMPLES = 600


class Reached(Struct, frozen=True):
    """One optimizer's blocks, on the build on which it was last fuzzed. The numbers hold for no other."""

    version: str = ""
    build: str = ""
    blocks: frozenset[int] = frozenset()
    # Covered and total blocks.
    passes: dict[str, tuple[int, int]] = {}
    spans: Spans = ()
    # When it was last fuzzed, in seconds since the epoch.
    time: float = 0.0

    def then(self, later: "Reached") -> "Reached":
        same = self if self.build == later.build else Reached()
        blocks, spans = same.blocks | later.blocks, later.spans or same.spans
        if spans:
            passes = _by_pass(blocks, spans)
        else:  # An earlier grapfuzz stored only the counts.
            passes = dict(sorted((*same.passes.items(), *later.passes.items())))
        return replace(later, blocks=blocks, passes=passes, spans=spans)


class Progress(Struct, frozen=True):
    # That of the TensorFlow that was fuzzed last.
    version: str = ""
    cases: int = 0
    seconds: float = 0.0
    # By optimizer.
    reached: dict[str, Reached] = {}
    pairs: frozenset[Pair] = frozenset()
    timeline: tuple[Sample, ...] = ()
    # The digests of the shipped cases that have run.
    seeds_run: frozenset[str] = frozenset()
    # By optimizer, the build on which all of its findings were last run again.
    rechecked: dict[str, str] = {}

    @property
    def build(self) -> str:
        return _last(self.reached).build

    @property
    def blocks(self) -> frozenset[int]:
        """No two optimizers share a number."""
        return frozenset(block for each in self.reached.values() for block in each.blocks)

    @property
    def passes(self) -> dict[str, tuple[int, int]]:
        return {name: counts for each in self.reached.values() for name, counts in each.passes.items()}

    def of(self, optimizer: str) -> "Progress":
        """With that optimizer's coverage alone."""
        reached = {name: each for name, each in self.reached.items() if name == optimizer}
        pairs = frozenset(each for each in self.pairs if optimizer_of_pair(each) == optimizer)
        return replace(self, version=_last(reached).version, reached=reached, pairs=pairs)

    def after_run(self, optimizer: str, reached: Reached, pairs: Iterable[Pair]) -> "Progress":
        both = self.reached.get(optimizer, Reached()).then(reached)
        return replace(
            self,
            version=both.version,
            reached=self.reached | {optimizer: both},
            pairs=self.pairs.union(pairs),
        )

    def with_coverage_of(self, other: "Progress") -> "Progress":
        """Of two builds of one optimizer, the blocks of the one that was fuzzed later stay, if it has any."""
        reached = dict(self.reached)
        for name, theirs in other.reached.items():
            both = reached.get(name, Reached()), theirs
            earlier, later = sorted(both, key=lambda each: (bool(each.blocks), each.time))
            reached[name] = earlier.then(later)
        return replace(
            self,
            version=_last(reached).version,
            reached=reached,
            pairs=self.pairs | other.pairs,
            seeds_run=self.seeds_run | other.seeds_run,
            rechecked=self.rechecked | other.rechecked,
        )

    def sample(self, findings: int) -> Sample:
        return Sample(self.seconds, self.cases, len(self.blocks), count_pairs(self.pairs), findings)

    def sampled(self, findings: int) -> "Progress":
        """With its present totals at the end of its timeline."""
        earlier = self.timeline if len(self.timeline) < _MOST_SAMPLES else self.timeline[::2]
        return replace(self, timeline=(*earlier, self.sample(findings)))


def count_pairs(pairs: Iterable[Pair]) -> int:
    """Each rewrite that has fired is also recorded without a hazard. That is no pair, and is not counted."""
    return sum(1 for _, hazard in pairs if hazard)


def optimizer_of_pair(pair: Pair) -> str:
    return XLA.name if pair[0].endswith(LOWERED) else GRAPPLER.name


def _last(reached: dict[str, Reached]) -> Reached:
    return max(reached.values(), key=lambda each: each.time, default=Reached())


def _by_pass(blocks: Iterable[int], spans: Spans) -> dict[str, tuple[int, int]]:
    starts, totals = [start for start, _ in spans], Counter[str]()
    covered = Counter(spans[bisect_right(starts, block) - 1][1] for block in blocks)
    for (start, name), (stop, _) in pairwise(spans):
        totals[name] += stop - start
    return {name: (covered[name], total) for name, total in totals.items()}
