"""What was fuzzed to get a report's findings. No report is green unless this says that all went well."""

from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec import Struct, field

from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.words import counted

_NOTHING = "nothing was fuzzed"


class Group(Struct, frozen=True):
    """Graphs that one rewrite has changed without harm, with the lines that differ in the smallest."""

    rewrite: str
    count: int
    nodes: int
    before: tuple[str, ...]
    after: tuple[str, ...]

    @property
    def example(self) -> str:
        lines = [*(f"- {each}" for each in self.before), *(f"+ {each}" for each in self.after)]
        return "\n".join(lines) or "The same instructions are wired in another way."


class Compared(Struct, frozen=True, kw_only=True):
    """What a run with a base has learnt beside its findings."""

    # Each build's version and commit.
    base: str
    target: str
    # The stored and shipped cases that there were to run, and those that ran.
    stored: int
    replayed: int
    # The cases of which the target has dumped a graph.
    listed: int
    # The cases whose graphs differ, with harm or without. Their children are not counted.
    changed: int
    groups: tuple[Group, ...]
    # The title of each by its id; and how many more bugs seemed fixed when the time was up.
    fixes: dict[str, str]
    unconfirmed_fixes: int
    # The functions of the diff that no case ran, and those of which that cannot be told.
    unreached: tuple[str, ...]
    unmapped: tuple[str, ...]

    @property
    def gaps(self) -> list[str]:
        """In sentences, what a green result does not cover."""
        sentences = (
            self.replayed < self.stored
            and f"The replay was cut short: {self.replayed:,} of {self.stored:,} stored cases ran.",
            self.replayed
            and not self.listed
            and "The target dumps no graphs, so only the results were compared.",
            self.unconfirmed_fixes
            and f"There was no time to confirm {counted(self.unconfirmed_fixes, 'more bug')} as fixed.",
            self.unreached and f"No case reached these changed functions: {', '.join(self.unreached)}.",
            self.unmapped
            and "Coverage is unknown for these changed functions, which are inlined or outside "
            f"the optimizer's code: {', '.join(self.unmapped)}.",
        )
        return [each for each in sentences if isinstance(each, str)]


class ShortCut(Struct, frozen=True):
    """Counts of the cases that matched a known bug and skipped triage, and of the sample triaged anyway."""

    used: int = 0
    audited: int = 0
    # The full experiments found another cause; or none, as where rounding may also explain the difference.
    wrong: int = 0
    unconfirmed: int = 0
    # New cases that were not run, as a known bug that keeps coming back would most likely have struck.
    avoided: int = 0

    def __str__(self) -> str:
        settled = f"{counted(self.used, 'case')} matched a known bug, and skipped triage."
        audit = (
            f"A spot check triaged {self.audited:,} of them in full: {self.wrong:,} had another cause, "
            f"and {self.unconfirmed:,} could not be confirmed as that bug."
        )
        return f"{settled} {audit}" if self.audited else settled


class Run(Struct, frozen=True, kw_only=True):
    """One `run` or `compare`. It is on disk from its start, so that one that is killed shows as such."""

    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    optimizer: str = "grappler"
    focus: tuple[str, ...] = ()
    seed: int | None = None
    tensorflow: str = ""
    seconds: float = 0.0
    cases: int = 0
    # The cases whose two sides were compared.
    valid: int = 0
    inconclusive: int = 0
    untriaged: int = 0
    faults: int = 0
    # CPU seconds, by stage.
    stages: dict[str, float] = {}
    short_cut: ShortCut = ShortCut()
    # Why its word does not hold, if it does not.
    failure: str = "it has not ended: it was killed, or is still running"
    # A signal ended it early, in good order.
    stopped: bool = False
    # The name of the folder from which it was merged.
    shard: str = ""
    compared: Compared | None = None

    @property
    def name(self) -> str:
        return self.shard or "campaign"

    @property
    def label(self) -> str:
        return f"Last run of {self.shard}" if self.shard else "Last run"

    @property
    def problem(self) -> str:
        return self.failure or ("" if self.valid else f"{_NOTHING}: no case was judged")

    def __str__(self) -> str:
        if self.seed is None:  # It stands in for a run that there should have been.
            return "0 cases"
        builds = f"{self.compared.target} against {self.compared.base}" if self.compared else self.tensorflow
        parts = (
            f"{counted(self.cases, 'case')} ({self.valid:,} valid) of {self.optimizer}"
            + (f" on TensorFlow {builds}" if builds else ""),
            f"seed {self.seed}",
            f"aimed at {' and '.join(self.focus)}" if self.focus else "",
            f"{self.seconds:,.0f} s from {self.started:%Y-%m-%d %H:%M %Z}",
            "stopped by a signal" if self.stopped else "",
        )
        doubts = f"{self.inconclusive:,} inconclusive, {self.untriaged:,} untriaged"
        return f"{', '.join(filter(None, parts))}; {doubts}, {counted(self.faults, 'fault')}"


class Covered(Struct, frozen=True):
    """What all runs on a folder have reached of one optimizer. The blocks are those of its last build."""

    optimizer: str
    tensorflow: str
    blocks: int
    pairs: int

    def __str__(self) -> str:
        blocks = f"{counted(self.blocks, 'block')} on TensorFlow {self.tensorflow}, and " * bool(self.blocks)
        pairs = counted(self.pairs, "rewrite-hazard pair")
        return f"{OPTIMIZERS[self.optimizer].title} coverage: {blocks}{pairs}"


class Totals(Struct, frozen=True):
    """A whole folder's figures. Every command adds findings, but only `run` adds to the rest."""

    findings: int
    cases: int
    seconds: float
    covered: tuple[Covered, ...]

    def __str__(self) -> str:
        fuzzed = f", and {counted(self.cases, 'case')} fuzzed in {self.seconds / 60:,.1f} minutes"
        counts = counted(self.findings, "finding") + fuzzed * bool(self.cases)
        return f"Whole folder: {'. '.join((counts, *map(str, self.covered)))}."


@dataclass(frozen=True)
class Account:
    # The folder's last run, or the last of each shard that was merged into it.
    runs: tuple[Run, ...] = ()
    # The files that have been set aside since they began.
    damaged: tuple[str, ...] = ()
    totals: Totals | None = None

    @property
    def problems(self) -> list[str]:
        if not self.runs:
            return [f"{_NOTHING}: no run is on record"]
        return [f"{each.shard}: {each.problem}".removeprefix(": ") for each in self.runs if each.problem]

    @property
    def trouble(self) -> str:
        """The problems in a few words; empty if there are none."""
        failed = sum(bool(each.problem) for each in self.runs)
        if not any(each.valid for each in self.runs):
            return _NOTHING
        if failed and len(self.runs) > 1:
            return f"{failed} of {len(self.runs)} shards failed"
        return "the run failed" if failed else ""
