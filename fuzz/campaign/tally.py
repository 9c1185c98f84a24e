"""A campaign's running figures."""

import time
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from grapfuzz.campaign.comparison import Comparison
from grapfuzz.campaign.messages import Harvest
from grapfuzz.campaign.stages import Stage
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.reports.account import Run, ShortCut
from grapfuzz.store.progress import Progress, Reached, Spans


@dataclass
class Tally:
    started: float = field(default_factory=time.monotonic)
    version: str = ""
    build: str = ""
    cases: int = 0
    valid: int = 0
    stages: Counter[Stage] = field(default_factory=Counter)
    short_cut: Counter[str] = field(default_factory=Counter)
    triages: int = 0
    failed_triages: int = 0
    blocks: set[int] = field(default_factory=set)
    pairs: set[Pair] = field(default_factory=set)
    spans: Spans = ()
    # Those that the folder had as the campaign began.
    earlier_blocks: set[int] = field(default_factory=set)
    kernel_bugs: int = 0
    untriaged: int = 0
    untriaged_serious: int = 0
    # Of those, what the base target does not show and no list accepts.
    untriaged_regressions: int = 0
    # By reason, the differences that could not be judged.
    inconclusive: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    comparison: Comparison | None = None
    _saved_cases: int = 0
    _saved_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def new_blocks(self) -> int:
        return len(self.blocks - self.earlier_blocks)

    @property
    def doubt(self) -> str:
        """Why the run must not pass for a clean one, whatever it has found."""
        if not self.version:
            return "nothing was fuzzed: the run ended before TensorFlow had started"
        if self.faults.total() > self.cases / 2 and self.cases:
            return "most cases ended in an internal error of grapfuzz: see faults.txt"
        if self.failed_triages > self.triages / 2:
            return "triage ended in an internal error of grapfuzz for most divergences: see faults.txt"
        if self.untriaged_regressions:
            return (
                "the time ran out during the triage of a serious "
                "divergence that the base target does not show: "
                "run again on this folder"
            )
        if self.comparison and self.comparison.unnamed_regressions:
            return (
                "a case goes wrong on the target but not on the base, and could "
                "not be turned into a finding: see inconclusive/"
            )
        return ""

    def by_stage(self) -> dict[Stage, float]:
        """CPU seconds. This process is the coordinator."""
        return {stage: self.stages[stage] for stage in Stage} | {Stage.COORDINATING: time.process_time()}

    def entered_in(self, run: Run) -> Run:
        return replace(
            run,
            tensorflow=self.version,
            seconds=round(self.seconds, 1),
            cases=self.cases,
            valid=self.valid,
            inconclusive=self.inconclusive.total(),
            untriaged=self.untriaged,
            faults=self.faults.total(),
            stages={stage.value: round(seconds, 1) for stage, seconds in self.by_stage().items()},
            short_cut=ShortCut(**self.short_cut),
            compared=self.comparison.record() if self.comparison else None,
        )

    def add(self, harvest: Harvest) -> None:
        self.cases += harvest.cases
        self.valid += harvest.valid
        self.stages.update(harvest.stages)
        self.short_cut.update(harvest.short_cut)
        self.triages += harvest.triages
        self.failed_triages += harvest.failed_triages
        self.blocks |= harvest.blocks
        self.pairs |= harvest.pairs
        self.kernel_bugs += len(harvest.kernel_bugs)
        self.inconclusive.update(each.reason for each in harvest.unjudged)
        self.faults.update(harvest.faults)
        if self.comparison:
            self.comparison.add(harvest)

    def added_to(self, stored: Progress, optimizer: str, findings: int) -> Progress:
        """The folder's progress, with what this campaign has done since it last asked."""
        now = self.seconds
        summed = replace(
            stored,
            cases=stored.cases + self.cases - self._saved_cases,
            seconds=stored.seconds + now - self._saved_seconds,
        )
        self._saved_cases, self._saved_seconds = self.cases, now
        reached = Reached(
            self.version, self.build, frozenset(self.blocks), spans=self.spans, time=time.time()
        )
        return summed.after_run(optimizer, reached, self.pairs).sampled(findings)
