"""What the coordinator and a job send each other. A job may be on another machine, so no path is shared."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from grapfuzz.campaign.stages import Stage
from grapfuzz.compare.changes import Change
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.engines.packing import Packed
from grapfuzz.findings import catalogue
from grapfuzz.findings.finding import Finding
from grapfuzz.store.progress import Spans
from grapfuzz.store.records import Entry
from grapfuzz.triage.sorting import Suspect, Unjudged


class JobLost(Exception):
    """A job's process has died, or one without which it cannot go on. Its work is undone."""


@dataclass(frozen=True)
class Setup:
    """What holds for a whole campaign."""

    seed: int
    engine: str
    focus: tuple[str, ...] = ()
    # As --target and --base-target take them.
    target: str | None = None
    base_target: str | None = None
    # False puts the baseline on both sides, to test the oracles.
    optimize: bool = True
    optimizer: str = "grappler"
    # Of the new cases, those that follow the focus.
    aimed_share: float = 1.0
    # Whether to measure coverage and keep what adds to it. A comparison that is to be quick does not.
    grows_corpus: bool = True
    # Those that a diff has changed.
    functions: tuple[str, ...] = ()
    # One use of the short cut in so many also gets the full experiments.
    audit_every: int = 20
    # A path on the job's own machine.
    debug_log: Path | None = None


@dataclass(frozen=True)
class Greeting:
    """A job's TensorFlow, and why there is no native coverage of it, if there is none."""

    version: str
    uninstrumented: str
    # Tells two builds of one version apart, where native coverage can.
    build: str = ""
    # The version and commit of the target, and of the base if there is one.
    title: str = ""
    base: str = ""
    # For each function that a diff has changed, the build's functions that hold its code.
    functions: dict[str, set[str]] = field(default_factory=dict)
    # Which pass each block belongs to.
    spans: Spans = ()


@dataclass(frozen=True)
class Batch:
    """Run the cases of `replay`, or else generate `cases` from `first_index` on, for `seconds` at most."""

    first_index: int
    cases: int
    seconds: float
    # By signature, the kinds of the findings so far.
    named: dict[str, Kind]
    replay: Packed[Case] | tuple[Case, ...] = ()
    # What the corpus has gained since this job's last batch.
    news: Packed[Entry] | tuple[Entry, ...] = ()


@dataclass
class Harvest:
    """What came of a piece of work."""

    cases: int = 0
    valid: int = 0
    stages: Counter[Stage] = field(default_factory=Counter)
    # By the names of the fields of `ShortCut`.
    short_cut: Counter[str] = field(default_factory=Counter)
    # How often a triage was begun, and how often it ended in a fault of ours.
    triages: int = 0
    failed_triages: int = 0
    entries: list[Entry] = field(default_factory=list)
    blocks: set[int] = field(default_factory=set)
    pairs: set[Pair] = field(default_factory=set)
    suspects: list[Suspect] = field(default_factory=list)
    # By signature, the sightings of findings, and of the catalogue's entries.
    repeats: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    # Stored findings that this TensorFlow no longer shows.
    gone: list[Finding] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    kernel_bugs: list[tuple[Case, str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # For so many cases at the end of the batch's `replay` there was no time.
    unplayed: int = 0
    # The changed functions that have been reached.
    functions: set[str] = field(default_factory=set)
    # The rest is a comparison's. The cases whose graphs could be read:
    listed: int = 0
    # How many graphs differ, those that do no harm, and the rewrites behind some.
    changed: int = 0
    harmless: list[Change] = field(default_factory=list)
    traced: list[tuple[Change, str]] = field(default_factory=list)
    # Cases among the `unjudged` that the target harms each time, and the base never.
    unnamed_regressions: int = 0
    # Entries of the catalogue that seem fixed, and the bugs that only the base is sure to show.
    cured: list[catalogue.Entry] = field(default_factory=list)
    fixes: list[Finding] = field(default_factory=list)
