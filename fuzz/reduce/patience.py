"""How long a run may take before it counts as a hang. A reduction waits that out at every step."""

import time
from dataclasses import dataclass, replace

from grapfuzz.checking.limits import for_case
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.oracles.lab import Limits

# CPU seconds that are ample for any small graph, and how much a second of them buys in a larger one.
_LEAST, _LEAST_UNDER_XLA = 0.4, 3.0
_NODES_PER_SECOND, _NODES_COMPILED_PER_SECOND, _ELEMENTS_PER_SECOND = 300, 20, 1_000_000
_SLOWDOWN = 5
# With Grappler a first run takes up to six times as long as without.
_OPTIMIZING = 12
# The first run and the last wait longer, if there is time.
_SHORT, _LONG, _SHARE_OF_THE_TIME = 3.0, 12.0, 1 / 8


@dataclass(frozen=True)
class Patience:
    # By `time.monotonic`.
    deadline: float
    # The program has turned out to be slow, so each run gets as long as `check` would give it.
    is_endless: bool = False

    def brisk(self, case: Case, good_seconds: float = 0.0) -> Limits:
        """`good_seconds` is what a run of it, or of a larger case, has taken that did not hang."""
        full = for_case(case)
        least, rate = (
            (_LEAST_UNDER_XLA, _NODES_COMPILED_PER_SECOND)
            if case.settings.xla
            else (_LEAST, _NODES_PER_SECOND)
        )
        elements = sum(each.size for each in tensors(case))
        seconds = least + case.size / rate + elements / _ELEMENTS_PER_SECOND + _SLOWDOWN * good_seconds
        limits = Limits(min(seconds, full.cpu_seconds), min(seconds, full.idle_seconds), full.resident_bytes)
        return full if self.is_endless else limits

    def after(self, case: Case, baseline_seconds: float) -> Limits:
        """For the optimized run of a case whose baseline has just been timed. XLA is not hurried."""
        brisk = self.brisk(case, baseline_seconds)
        if self.is_endless or case.settings.xla:
            return brisk
        return replace(brisk, cpu_seconds=min(brisk.cpu_seconds, _LEAST + _OPTIMIZING * baseline_seconds))

    def ample(self, case: Case, good_seconds: float = 0.0) -> Limits:
        """For the first run of a side. With no good run to go by, the program may simply be slow."""
        brisk, share = self.brisk(case, good_seconds), (self.deadline - time.monotonic()) * _SHARE_OF_THE_TIME
        seconds = max(min(_SHORT if good_seconds else _LONG, share), 2 * _LEAST, brisk.cpu_seconds)
        return replace(brisk, cpu_seconds=seconds, idle_seconds=min(seconds, for_case(case).idle_seconds))

    def utmost(self, case: Case, *, has_a_good_run: bool) -> Limits:
        """For the last run. With no good run to go by, it gets all that `check` would give it."""
        brisk, full = self.brisk(case), for_case(case)
        most = _LONG if has_a_good_run else full.cpu_seconds
        seconds = max(min(most, (self.deadline - time.monotonic()) / 2), 3 * brisk.cpu_seconds)
        return replace(brisk, cpu_seconds=seconds, idle_seconds=min(seconds, full.idle_seconds))
