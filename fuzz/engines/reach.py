"""What a case covered, as the engines hear it."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from grapfuzz.corpus.analysis.feeds import as_run
from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.case import Case, producer
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.kinds import Kind
from grapfuzz.coverage.rewrites import Pair, lowerings, rewrites
from grapfuzz.findings.cause import Cause
from grapfuzz.generators import hazards
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.runs import Runs

# Features are integers below this: native blocks in the lower half, rewrite-by-hazard pairs in the upper.
FEATURES = 1 << 18
_FIRST_PAIR = FEATURES // 2


@dataclass(frozen=True)
class Sighting:
    cause: Cause
    # Where it showed, if that is known.
    node: str = ""
    kind: Kind | None = None


@dataclass(frozen=True)
class Reach:
    features: Collection[int] = ()
    # By the name of a node, the rewrite that fired at it, if that is worth breeding from.
    sites: Mapping[str, str] = field(default_factory=dict)
    # The nodes at which any rewrite fired; and by node, how many pairs it was the first to cover.
    fired: Collection[str] = ()
    news: Mapping[str, int] = field(default_factory=dict)
    sightings: Collection[Sighting] = ()
    # How many of the optimizer's blocks it was the first to reach.
    new_blocks: int = 0


def fired_in(runs: Runs) -> dict[str, str]:
    """The rewrites by node name. What only a fed node reads is gone too, but by the Session's doing."""
    graph = as_run(runs.case)
    needed = graph.ancestors([*map(producer, graph.results), *graph.effects])
    unrun = {each.name for node in graph.nodes if node.name not in needed for each in node.walk()}
    if not runs.baseline.calls or refusal(runs):
        return {}
    fired = lowerings(runs.case) if runs.case.settings.xla else rewrites(runs.case, runs.optimized.graph)
    return {name: fate for name, fate in fired.items() if name not in unrun}


def pairs_of(case: Case, fired: Mapping[str, str]) -> dict[Pair, str]:
    """Each with a node that has it."""
    present = hazards.present(case) if fired else {}
    return {(fate, hazard): name for name, fate in fired.items() for hazard in ("", *present.get(name, ()))}


def features_of(blocks: Collection[int], pairs: Collection[Pair]) -> frozenset[int]:
    hashed = (_FIRST_PAIR + zlib.crc32(" ".join(pair).encode()) % _FIRST_PAIR for pair in pairs)
    # XLA's blocks are numbered after Grappler's, and a campaign reaches only one optimizer's.
    return frozenset((*(block % _FIRST_PAIR for block in blocks), *hashed))


def sites_among(case: Case, fired: Mapping[str, str]) -> dict[str, str]:
    """Those worth breeding from. Any op is folded if it reads only constants, so that tells nothing."""
    varying = set[str]()
    for graph in graphs(case):
        varying |= descendants(graph, [node.name for node in graph.nodes if node.op == "Placeholder"])
    return {name: fate for name, fate in fired.items() if name in varying}
