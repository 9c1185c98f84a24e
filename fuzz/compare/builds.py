"""The filter of a comparison: a case is judged only if the two builds make something else of it.

Each build optimizes the case and calls it. That costs little more than to optimize it, and gives the graphs
that really ran. It also shows a kernel or a code generator that has changed under the same graph.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.compare.changes import Change
from grapfuzz.compare.imprints import Imprint, KeptImprints
from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.optimizers.record import OPTIMIZED, Side
from grapfuzz.corpus.target import missing_from
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import Judgement, judge
from grapfuzz.oracles.lab import Lab, Limits, Observation
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.search import first_guilty

# A case that needs more counts as a hang here, and gets the usual limits if the builds then differ.
_GLANCE = Limits(cpu_seconds=2)
# A pass that walks a hash table gives one of two graphs by chance, in one case of a hundred. So a change
# counts only if it comes out alike again, and the first ones many times. Among many, those few do not matter.
_ENCORES = (*[9] * 3, *[1] * 20)
# What can go wrong though the results and errors are those of the base.
_UNSEEN_IN_RESULTS = (Kind.LEAK, Kind.OOM, Kind.SLOW, Kind.KERNEL_GAP, Kind.INVALID_GRAPH)
_ENDS_A_RUN = (Kind.CRASH, Kind.HANG, Kind.ERROR)
_REGRESSED_RUNS = 3
_UNTRACED = "no single rewrite"


@dataclass(frozen=True)
class Compared:
    # The target's runs.
    runs: Runs
    # Only what the base does not have too. None if there is no base, and the oracles are yet to be asked.
    judgement: Judgement | None
    # Whether the graph or the outcome is another than the base's, if only by chance.
    differs: bool = False
    change: Change | None = None
    # Whether the target has dumped a graph of it.
    is_listed: bool = False


class Builds:
    """Both labs must be ones that list."""

    def __init__(self, base: Lab, target: Lab) -> None:
        self.base, self.target = base, target
        self._kept = KeptImprints(base.target)
        self._changes = 0
        self._rewrites: list[str] = []

    def compare(self, case: Case, *, is_stored: bool = False, judge_anyway: bool = False) -> Compared:
        """The base's imprint of a case that `is_stored` is kept for later comparisons."""
        if missing_from(self.base.target, case):
            return Compared(runs := Runs(self.target, case), judge(runs), differs=True)
        after, key = _seen(self.target, case), digest(case) if is_stored else ""
        runs, imprint = _runs(self.target, case, after), Imprint.of(after)
        before = None if self._kept.get(key) == imprint else _seen(self.base, case)
        theirs = Imprint.of(before) if before else imprint
        if key:
            self._kept.keep(key, theirs)
        differs = theirs != imprint
        if not (differs or (judge_anyway and not after.death)):
            judgement = Judgement(invalid="" if after.calls else "it runs on neither build")
            return Compared(runs, judgement, is_listed=bool(imprint.graph))
        has_one_graph = theirs.graph == imprint.graph
        kinds = _UNSEEN_IN_RESULTS if theirs.outcome == imprint.outcome and not judge_anyway else ()
        judgement = _news(runs, _runs(self.base, case, before), kinds, has_one_graph=has_one_graph)
        change = Change.between(case, before.listing, after.listing) if before and not has_one_graph else None
        return Compared(runs, judgement, differs, change, bool(imprint.graph))

    def is_steady(self, change: Change) -> bool:
        """Whether each build gives its graph again, so that the change is not one of chance."""
        is_steady = all(
            _seen(lab, change.case).listing.digest == first
            for _ in range(_ENCORES[self._changes] if self._changes < len(_ENCORES) else 0)
            for lab, first in zip((self.base, self.target), change.digests, strict=True)
        )
        self._changes += is_steady
        return is_steady

    def baselines_differ(self, ours: Runs) -> bool:
        return Imprint.of(ours.baseline) != Imprint.of(Runs(self.base, ours.case).baseline)

    def has_regressed(self, case: Case, kind: Kind) -> bool:
        """Whether the target does the case such harm again and again, and the base never."""
        ours = (
            Experiment.for_harm(kind).shows(Runs(self.target, case, limits=_GLANCE))
            for _ in range(_REGRESSED_RUNS)
        )
        never = Experiment.for_harm(kind, is_by_chance=True)
        return all(each is True for each in ours) and never.shows(Runs(self.base, case)) is False

    def rewrite_behind(self, case: Case) -> str:
        """The rewrite or pass that first makes the graphs differ, as all are switched on one by one."""

        def differs_without(off: Sequence[str]) -> Answer:
            side = OPTIMIZED.without(off)
            return _seen(self.base, case, side).listing != _seen(self.target, case, side).listing

        optimizer = optimizer_of(case)
        gated = self.base.switches.stubs.keys() & self.target.switches.stubs.keys()
        ours, theirs = (optimizer.switches(case, lab.target, gated) for lab in (self.target, self.base))
        switch = first_guilty([each for each in ours if each in theirs], differs_without, self._rewrites[-2:])
        if not isinstance(switch, str):
            return _UNTRACED
        self._rewrites = [*(each for each in self._rewrites if each != switch), switch]
        return f"{optimizer.pass_of[switch]} | {switch}" if switch in optimizer.rewrites else switch


def _seen(lab: Lab, case: Case, side: Side = OPTIMIZED) -> Observation:
    return lab.run(case, side, _GLANCE, listed=True)


def _runs(lab: Lab, case: Case, seen: Observation | None) -> Runs:
    is_cut_short = seen and seen.death and seen.death.cause == "hang"
    return Runs(lab, case, stand_in=None if is_cut_short else seen)


def _news(target: Runs, base: Runs, kinds: Sequence[Kind], *, has_one_graph: bool) -> Judgement:
    """The target's judgement, without what the base has too."""
    if (ours := judge(target, *kinds)) == Judgement():
        return ours
    theirs = judge(base, *kinds)
    places = set(map(_place, theirs.divergences))
    # What the base does not get to the end of may hold any bug that was there before.
    is_hidden = any(each.kind in _ENDS_A_RUN for each in theirs.divergences)
    divergences = [each for each in ours.divergences if not is_hidden and _place(each) not in places]
    if has_one_graph:
        divergences = [each for each in divergences if not _shows_by_chance(base, each)]
    doubts = [each for each in ours.unknown if each not in theirs.unknown]
    if ours.invalid and not theirs.invalid:
        doubts.append(Unknown("the base runs the case, and the target refuses it or fails on it anyway"))
    return dataclasses.replace(
        ours,
        divergences=tuple(divergences),
        kernel_bug="" if theirs.kernel_bug else ours.kernel_bug,
        unknown=tuple(doubts),
    )


def _place(divergence: Divergence) -> tuple[object, ...]:
    return divergence.kind, divergence.node


def _shows_by_chance(base: Runs, divergence: Divergence) -> bool:
    """Under the same graph, a divergence that the base has not shown yet is most likely a race of both."""
    return Experiment.for_harm(divergence.kind, is_by_chance=True).shows(base) is True
