"""A campaign's running figures."""

import time
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from grapfuzz.campaign.messages import Harvest
from grapfuzz.reports.figures import Sample
from grapfuzz.store.records import Pair, Progress

_MOST_SAMPLES = 600


@dataclass
class Tally:
    started: float = field(default_factory=time.monotonic)
    version: str = ""
    cases: int = 0
    valid: int = 0
    cpu_seconds: float = 0.0
    job_seconds: float = 0.0
    triage_seconds: float = 0.0
    blocks: set[int] = field(default_factory=set)
    pairs: set[Pair] = field(default_factory=set)
    passes: dict[str, tuple[int, int]] = field(default_factory=dict)
    kernel_bugs: int = 0
    untriaged: int = 0
    dismissed: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    _saved_cases: int = 0
    _saved_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def add(self, harvest: Harvest) -> None:
        self.cases += harvest.cases
        self.valid += harvest.valid
        self.cpu_seconds += harvest.cpu_seconds
        self.job_seconds += harvest.seconds
        self.triage_seconds += harvest.triage_seconds
        self.blocks |= harvest.blocks
        self.pairs |= harvest.pairs
        self.passes |= {
            name: max(counts, self.passes.get(name, counts)) for name, counts in harvest.passes.items()
        }
        self.kernel_bugs += len(harvest.kernel_bugs)
        self.dismissed.update(harvest.dismissed)
        self.faults.update(harvest.faults)

    def added_to(self, stored: Progress, findings: int) -> Progress:
        """The folder's progress, with what this campaign has done since it last asked."""
        now = self.seconds
        same = stored if stored.version == self.version else Progress()
        progress = Progress(
            version=self.version,
            cases=stored.cases + self.cases - self._saved_cases,
            seconds=stored.seconds + now - self._saved_seconds,
            blocks=same.blocks | self.blocks,
            pairs=stored.pairs | self.pairs,
            passes=same.passes
            | {name: max(counts, same.passes.get(name, counts)) for name, counts in self.passes.items()},
        )
        self._saved_cases, self._saved_seconds = self.cases, now
        sample = Sample(progress.seconds, progress.cases, len(progress.blocks), len(progress.pairs), findings)
        earlier = stored.timeline if len(stored.timeline) < _MOST_SAMPLES else stored.timeline[::2]
        return replace(progress, timeline=(*earlier, sample))
