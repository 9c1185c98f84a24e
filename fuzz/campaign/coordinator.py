"""The loop that keeps every job busy. It alone owns the corpus, the findings and the folder."""

import concurrent.futures
import math
import threading
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

from msgspec.structs import replace

from grapfuzz.campaign.agenda import Agenda
from grapfuzz.campaign.backlog import Backlog, is_regression
from grapfuzz.campaign.comparison import Comparison
from grapfuzz.campaign.executor import Executor
from grapfuzz.campaign.messages import Batch, Greeting, Harvest, JobLost
from grapfuzz.campaign.tally import Tally
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.errors import Fault
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.engines.packing import Packed
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known, labelled
from grapfuzz.findings.shipped_cases import write_ups
from grapfuzz.reports.account import Run
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.progress import Progress
from grapfuzz.store.pruning import is_outdated, level_off
from grapfuzz.store.records import Card, Entry
from grapfuzz.triage.sorting import Suspect, Unjudged

_BATCH_SECONDS = 2.0
_BATCH_CASES = 400
_REPLAYED_PER_BATCH = 100
_NEWS_PER_BATCH = 500
_GRACE_SECONDS = 15.0
_GRACE_AFTER_SIGNAL = 3.0
_SAVE_EVERY_SECONDS = 10.0
# Once a graph has changed, one batch in so many breeds from it while stored cases still wait.
_BATCHES_PER_BROOD = 4
# What is left of a comparison's time goes first to writing up its fixes and changes.
_LATE = 0.85
_LEAST_REDUCTION_SECONDS, _WRITING_SECONDS = 3.0, 25.0
_MINOR_SHARE = 0.03
_MOST_LOST_AT_START = 5
_MOST_LOST_ON_A_CASE = 3


@dataclass(frozen=True)
class Plan:
    seconds: float = math.inf
    cases: float = math.inf
    # Use no stored case, finding or suspect.
    fresh: bool = False
    # Cases to run after those of the folder, and before any is generated.
    seeds: tuple[Case, ...] = ()
    # Run the stored corpus, and the stored findings, again even if TensorFlow is the same as last time.
    replay: bool = False
    recheck: bool = False
    # Whether cases that add coverage are kept, with the counts. If not, the corpus is only read.
    grows_corpus: bool = True
    # Minor findings fail the run too.
    strict: bool = False
    # The TensorFlow that jobs must have. With none, the first job's.
    version: str = ""
    # What is known of the run as it starts. With a focus, new cases take turns with the stored ones.
    run: Run = field(default_factory=Run)

    def covers(self, case: Case) -> bool:
        return optimizer_of(case).name == self.run.optimizer


class Audience(Protocol):
    def note(self, text: str) -> None: ...
    def found(self, finding: Finding) -> None: ...
    def progress(self, tally: Tally, findings: list[Finding]) -> None: ...


@dataclass
class _Work:
    job: int
    batch: Batch | None = None
    suspect: Suspect | None = None
    recheck: Finding | None = None
    is_a_fix: bool = False


@dataclass
class Campaign:
    plan: Plan
    executor: Executor
    folder: Folder
    known: Known
    audience: Audience
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.tally, self._backlog, self._agenda = Tally(), Backlog(), Agenda(self.folder)
        self._ledger: Ledger | None = None
        self._running: dict[Future[Any], _Work] = {}
        # The names of the corpus's entries, oldest first; and how many each greeted job has seen.
        self._corpus: list[str] = []
        self._told: dict[int, int] = {}
        self._to_recheck: list[Finding] = []
        # By the digest of a case, the jobs that have died in its triage or recheck.
        self._deaths: Counter[str] = Counter()
        self._next_index = self._lost = self._batches = 0
        self._saved_at = self._minor_seconds = 0.0

    @property
    def ledger(self) -> Ledger:
        assert self._ledger is not None, "no job has said which TensorFlow it runs"
        return self._ledger

    def run(self) -> list[Finding]:
        """What the campaign saw. All of it is on disk, however the campaign ends."""
        try:
            while not self.stop.is_set() and self.tally.seconds < self.plan.seconds and self._dispatch():
                self._collect()
            end = self.tally.seconds + _GRACE_SECONDS
            # What has been seen is still triaged, as far as this lasts.
            while self.tally.seconds < end and self._ledger and self._dispatch() and self._running:
                end = min(end, self.tally.seconds + _GRACE_AFTER_SIGNAL) if self.stop.is_set() else end
                self._collect()
        finally:
            if self._ledger is not None:
                self._save()
                level_off(self.folder)
        return self.ledger.seen() if self._ledger else []

    def _dispatch(self) -> bool:
        """Give each idle job its next work. False once there is none, and none is under way."""
        jobs, busy = self.executor.jobs(), {work.job for work in self._running.values()}
        for job in jobs:
            if job not in busy:
                self._assign(job)
        return bool(self._running) or not jobs

    def _assign(self, job: int) -> None:
        left = self.plan.seconds - self.tally.seconds
        promised = sum(work.batch.cases for work in self._running.values() if work.batch)
        cases = min(self.plan.cases - self.tally.cases - promised, _BATCH_CASES)
        comparison, is_late = (
            self.tally.comparison,
            cases <= 0 or self.tally.seconds > self.plan.seconds * _LATE,
        )
        is_replaying = bool(comparison and self._agenda.waiting and not is_late)
        if self.stop.is_set():
            return
        if job not in self._told and left > 0:
            self._running[self.executor.submit(job, "greet")] = _Work(job)
        elif job not in self._told:
            return
        elif self._to_recheck and left > 0:
            finding = self._to_recheck.pop()
            future = self.executor.submit(job, "recheck", finding, self.ledger.kinds())
            self._running[future] = _Work(job, recheck=finding)
        elif suspect := self._next_suspect(only_serious=is_replaying or self._minor_ones_must_wait()):
            # A regression that is written up before it is minimal still fails the run.
            seconds = (
                max(left - _WRITING_SECONDS, _LEAST_REDUCTION_SECONDS) if is_regression(suspect) else math.inf
            )
            future = self.executor.submit(job, "triage", suspect, self.ledger.kinds(), seconds)
            self._running[future] = _Work(job, suspect=suspect)
        elif comparison and not is_replaying and (entry := comparison.take_cured()):
            self._running[self.executor.submit(job, "confirm_fix", entry)] = _Work(job, is_a_fix=True)
        elif comparison and is_late and (example := comparison.take_untraced()):
            self._running[self.executor.submit(job, "trace", example)] = _Work(job)
        elif cases > 0 and left > 0:
            self._start_batch(job, int(cases), min(_BATCH_SECONDS, left))

    def _minor_ones_must_wait(self) -> bool:
        """What cannot fail the run gets a share of its time. A run that counts cases leaves nothing over."""
        is_hunt = not (self.plan.strict or self.tally.comparison or math.isfinite(self.plan.cases))
        return is_hunt and self._minor_seconds > self.tally.stages.total() * _MINOR_SHARE

    def _next_suspect(self, *, only_serious: bool) -> Suspect | None:
        # A stored finding may turn out to have the suspect's cause.
        if any(work.recheck for work in self._running.values()):
            return None
        under_way = [work.suspect.cause for work in self._running.values() if work.suspect]
        return self._backlog.take(under_way, only_serious=only_serious)

    def _start_batch(self, job: int, cases: int, seconds: float) -> None:
        self._batches += 1
        if comparison := self.tally.comparison:
            is_aimed = (
                bool(comparison.changed or self.plan.run.focus) and self._batches % _BATCHES_PER_BROOD == 0
            )
        else:
            is_aimed = bool(self.plan.run.focus) and self._batches % 2 == 0
        replay = () if is_aimed else self._agenda.take(job, min(cases, _REPLAYED_PER_BATCH))
        # With --cases no index may be skipped, so batches are small and run to their end.
        if math.isfinite(self.plan.cases):
            cases, seconds = min(cases, 20), min(self.plan.seconds - self.tally.seconds, 3600)
        untold = self._corpus[self._told[job] :][:_NEWS_PER_BATCH]
        self._told[job] += len(untold)
        news = Packed(Entry, self.folder.entries(untold))
        batch = Batch(self._next_index, len(replay) or cases, seconds, self.ledger.kinds(), replay, news)
        self._next_index += 0 if replay else cases
        self._running[self.executor.submit(job, "fuzz", batch)] = _Work(job, batch=batch)

    def _collect(self) -> None:
        if not self._running:
            self.stop.wait(0.2)
        done, _ = concurrent.futures.wait(self._running, 0.2, concurrent.futures.FIRST_COMPLETED)
        for future in done:
            work = self._running.pop(future)
            try:
                result = future.result()
            except JobLost:
                self._lose(work)
                continue
            if isinstance(result, Greeting):
                self._welcome(work.job, result)
            else:
                self._absorb(result)
                self._agenda.settle(work.job, result.unplayed)
                if comparison := self.tally.comparison:
                    if work.batch and work.batch.replay:
                        comparison.replayed += result.cases
                    # Some need an op or an option that the target lacks, and are not counted.
                    comparison.stored = comparison.replayed + len(self._agenda)
                    comparison.confirming -= work.is_a_fix
                if work.suspect and not work.suspect.divergence.kind.serious:
                    self._minor_seconds += result.stages.total()
                if work.suspect and work.suspect not in result.suspects:
                    self.folder.remove_suspect(work.suspect)
        if self._ledger is not None:
            self.audience.progress(self.tally, self.ledger.seen())
            if self.tally.seconds - self._saved_at > _SAVE_EVERY_SECONDS:
                self._save()

    def _lose(self, work: _Work) -> None:
        self._lost += 1
        if self._ledger is None and self._lost > _MOST_LOST_AT_START:
            raise Fault("every job dies as it starts")
        self.tally.faults["a job's process died"] += 1
        self._told.pop(work.job, None)
        self.executor.dismiss(work.job, "it died")
        self._agenda.put_back(work.job)
        if not (subject := work.suspect or work.recheck):
            return
        self._deaths[digest(subject.case)] += 1
        if self._deaths[digest(subject.case)] >= _MOST_LOST_ON_A_CASE:
            self._absorb(Harvest(unjudged=[Unjudged(subject.case, "each job that takes it up dies")]))
            if work.suspect:
                self.folder.remove_suspect(work.suspect)
        elif isinstance(subject, Suspect):
            self._backlog.add([subject])
        else:
            self._to_recheck.append(subject)

    def _welcome(self, job: int, greeting: Greeting) -> None:
        wanted = self.tally.version or self.plan.version or greeting.version
        if self._ledger is None and greeting.version == wanted:
            self.tally.version, self.tally.build = greeting.version, greeting.build
            self.tally.spans = greeting.spans
            before = self.folder.progress().of(self.plan.run.optimizer)
            self.tally.earlier_blocks.update(before.blocks if before.build == greeting.build else ())
            self._resume(greeting.version)
            if greeting.base:
                self._begin_comparison(greeting)
            else:
                self._agenda.add_seeds(self.plan.seeds)
                self.audience.note(f"Fuzzing TensorFlow {greeting.version}.")
            if greeting.uninstrumented:
                self.audience.note(
                    f"C++ coverage is unavailable, so the fuzzer is guided only by which rewrites fire: "
                    f"{greeting.uninstrumented}"
                )
        if greeting.version != wanted:
            self.executor.dismiss(job, f"it has TensorFlow {greeting.version}, not {wanted}")
        elif greeting.build != self.tally.build:
            self.executor.dismiss(job, f"it has another build of TensorFlow {wanted} than the first job")
        else:
            self._told[job] = 0

    def _begin_comparison(self, greeting: Greeting) -> None:
        """The user's own cases go first, and the shipped ones before those that earlier runs have kept."""
        kept = [] if self.plan.fresh else self._cards()
        users = [each for each in kept if each.is_users]
        self._agenda.put_first([*users, *self.plan.seeds, *kept], ops=self.plan.run.focus)
        code = {name for names in greeting.functions.values() for name in names}
        unmapped = tuple(name for name, names in greeting.functions.items() if not names)
        self.tally.comparison = Comparison(
            greeting.base, greeting.title, dict.fromkeys(code, False), unmapped, len(self._agenda)
        )
        self.audience.note(f"Comparing TensorFlow {greeting.title} with its base, {greeting.base}.")

    def _resume(self, version: str) -> None:
        self._ledger = Ledger(self.folder, self.known, version, fresh=self.plan.fresh)
        if self.plan.fresh:
            return
        self.ledger.relabel()
        last_rechecked = self.folder.progress().rechecked.get(self.plan.run.optimizer)
        recheck_all = self.plan.recheck or last_rechecked != self.tally.build
        self._to_recheck = [
            each
            for each in (labelled(stored, self.known) for stored in self.folder.findings())
            if self.plan.covers(each.case)
            if recheck_all or version not in each.releases
        ]
        # What a hunt has left waiting is not for a quick comparison to take up.
        waiting = filter(None if self.plan.grows_corpus else is_regression, self.folder.each_suspect())
        self._backlog.add(each for each in waiting if self.plan.covers(each.case))
        for card in sorted(
            self._cards() if self.plan.grows_corpus else (), key=lambda each: not each.is_users
        ):
            if card.build == self.tally.build:
                self._keep(card)
            if card.build != self.tally.build or self.plan.replay:
                self._agenda.add_entry(card, is_outdated=is_outdated(card, version, self.tally.build))

    def _cards(self) -> list[Card]:
        return [each for each in self.folder.cards() if each.optimizer == self.plan.run.optimizer]

    def _keep(self, entry: Entry | Card) -> None:
        self._corpus.append(entry.name)
        self.tally.blocks.update(entry.blocks)
        self.tally.pairs.update(entry.pairs)

    def _absorb(self, harvest: Harvest) -> None:
        self.folder.add_suspects(harvest.suspects)
        for entry in harvest.entries:
            if not (entry.blocks <= self.tally.blocks and entry.pairs <= self.tally.pairs):
                self.folder.add_to_corpus(entry)
                self._keep(entry)
        self.tally.add(harvest)
        for finding in harvest.findings:
            self._add(finding)
        for signature, times in harvest.repeats.items():
            # A known bug is not written up anew: its entry has a case, a script and a draft.
            if is_first := signature not in self.ledger.named and signature in write_ups():
                now = datetime.now(UTC)
                self._add(replace(write_ups()[signature], first_seen=now, last_seen=now))
            self.ledger.count(signature, times - is_first)
        for finding in harvest.gone:
            self.ledger.mark_fixed(finding)
            if not finding.fixed:
                self.audience.note(f"Fixed in {self.tally.version}: {finding.id}")
        for finding in map(self.ledger.add_fix, harvest.fixes):
            if self.tally.comparison and self.tally.comparison.add_fix(finding):
                self.audience.note(f"Fixed in {self.tally.version}: {finding.id}")
        for case, what in harvest.kernel_bugs:
            self.folder.keep_kernel_bug(case, what)
        for each in harvest.unjudged:
            self.folder.keep_inconclusive(each.case, each.reason)
        self._backlog.add(harvest.suspects)
        for repeat in self._backlog.take_repeats(self.ledger.kinds()):
            self.ledger.count(repeat.cause.signature if repeat.cause else "")
            self.folder.remove_suspect(repeat)

    def _add(self, finding: Finding) -> None:
        before = self.ledger.kinds().get(finding.signature)
        releases = finding.releases | {self.tally.version: "shows"}
        stored = self.ledger.add(replace(finding, found_after=self.tally.seconds, releases=releases))
        if self.ledger.sightings[stored.signature] == 1 or stored.kind is not (before or stored.kind):
            self.audience.found(stored)

    def _save(self) -> None:
        self._saved_at = self.tally.seconds
        self._count_untriaged()
        self.ledger.save()
        if self.plan.grows_corpus:
            self.folder.update_progress(self._added_to)
        self.folder.record_runs(self.tally.entered_in(self.plan.run))

    def _added_to(self, stored: Progress) -> Progress:
        is_due = self.plan.fresh or self._to_recheck or any(work.recheck for work in self._running.values())
        return replace(
            self.tally.added_to(stored, self.plan.run.optimizer, self.folder.finding_count()),
            seeds_run=stored.seeds_run | self._agenda.seeds_run,
            rechecked=stored.rechecked | ({} if is_due else {self.plan.run.optimizer: self.tally.build}),
        )

    def _count_untriaged(self) -> None:
        waiting = self._backlog.outlines + [work.suspect for work in self._running.values() if work.suspect]
        serious = [each for each in waiting if each.divergence.kind.serious]
        self.tally.untriaged, self.tally.untriaged_serious = len(waiting), len(serious)
        self.tally.untriaged_regressions = sum(
            is_regression(each) and each.cause.signature.lower() not in self.known
            for each in serious
            if each.cause
        )
