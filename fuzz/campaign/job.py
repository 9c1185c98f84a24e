"""The work that a job does. Its process keeps a Lab and an engine from one piece of work to the next."""

import contextlib
import functools
import time
import traceback
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from grapfuzz.campaign.messages import Batch, Greeting, Harvest, JobLost, Setup
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import Killed
from grapfuzz.corpus.validate import missing_from
from grapfuzz.coverage.blocks import BlockMap, NoCoverage, block_map
from grapfuzz.engines import open_engine
from grapfuzz.engines.reach import Reach, features_of, fired_in, pairs_of, sites_among
from grapfuzz.finding import Finding, Profile
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.store.records import Entry, Pair
from grapfuzz.targets import interpreter
from grapfuzz.triage.pipeline import Dismissed, Unfinished, triage
from grapfuzz.triage.presence import presence
from grapfuzz.triage.recognize import Suspect, sort_out

# Children inherit what made their parent slow, and a few such families can take most of the time.
_SLOW_SECONDS = 0.25


class Job:
    def __init__(self, setup: Setup, number: int) -> None:
        self.setup = setup
        self.lab = Lab(interpreter(setup.target, lambda _: None))
        self.lab.warm_up(onednn=False)
        self.lab.warm_up(onednn=True)
        try:
            target = self.lab.target
        except Killed:
            self.lab.close()
            raise JobLost from None
        self.blocks: set[int] = set()
        self.pairs: set[Pair] = set()
        self.map: BlockMap | None = None
        try:
            self.map = block_map(target)
            self.lab.breakpoints = self.map.plan()
        except NoCoverage as reason:
            self.lab.uninstrumented = str(reason)
        self.build = self.map.key if self.map else target.version
        self.engine = open_engine(
            setup.engine,
            target,
            seed=setup.seed,
            number=number,
            focus=setup.focus,
            differentiate=self.lab.differentiate,
        )
        self._cpu_reported = 0.0

    @functools.cached_property
    def base(self) -> Lab | None:
        return (
            None
            if self.setup.base_target is None
            else Lab(interpreter(self.setup.base_target, lambda _: None))
        )

    def greet(self) -> Greeting:
        return Greeting(self.lab.target.version, self.lab.uninstrumented, self.build)

    def fuzz(self, batch: Batch) -> Harvest:
        with self._harvest() as harvest:
            deadline, replay = time.monotonic() + batch.seconds, list(batch.replay)
            self._catch_up(batch.news)
            while (replay or harvest.cases < batch.cases) and time.monotonic() < deadline:
                harvest.cases += 1
                with _faults_into(harvest):
                    if replay:
                        self._replay(replay.pop(0), batch, harvest)
                    else:
                        case = self._next_case(batch.first_index + harvest.cases - 1)
                        reach, wasted = Reach(), True
                        try:
                            reach, wasted = self._run(case, batch, harvest)
                        finally:
                            self.engine.feedback(reach, wasted=wasted)
            harvest.unplayed = tuple(replay)
        return harvest

    def triage(self, suspect: Suspect, profiles: tuple[Profile, ...], seconds: float) -> Harvest:
        with self._harvest(is_triage=True) as harvest, _faults_into(harvest):
            # Its bug may have got a name while it waited.
            sorted_out = sort_out(Runs(self.lab, suspect.case), [suspect.divergence], profiles)
            harvest.repeats.update(sorted_out.repeats)
            if sorted_out.repeats:
                harvest.suspects += sorted_out.suspects
                return harvest
            named = {each.signature for each in profiles}
            outcome = triage(
                self.lab, suspect.case, suspect.divergence, seconds=seconds, named=named, hunting=True
            )
            if isinstance(outcome, Dismissed):
                harvest.dismissed.append(outcome.reason)
            elif isinstance(outcome, Unfinished):
                harvest.suspects.append(replace(suspect, case=outcome.case, divergence=outcome.divergence))
            elif isinstance(outcome, Profile):
                harvest.profiles.append(outcome)
            else:
                harvest.findings.append(self._against_base(outcome))
        return harvest

    def recheck(self, finding: Finding) -> Harvest:
        with self._harvest() as harvest, _faults_into(harvest):
            state = presence(self.lab, finding)
            if state == "absent":
                harvest.gone.append(finding)
            elif state == "shows":
                shown = replace(finding, releases=finding.releases | {self.lab.target.version: state})
                harvest.findings.append(self._against_base(shown))
        return harvest

    def close(self) -> None:
        self.engine.close()
        self.lab.close()
        if self.__dict__.get("base"):
            self.__dict__["base"].close()

    def _next_case(self, index: int) -> Case:
        try:
            return self.engine.next_case(index)
        except Killed:  # libFuzzer takes its corpus along, and only a new job is told all of it again.
            raise JobLost from None

    def _replay(self, case: Case, batch: Batch, harvest: Harvest) -> None:
        if missing_from(self.lab.target, case) is None:
            self.engine.adopt(case, self._run(case, batch, harvest)[0])

    def _run(self, case: Case, batch: Batch, harvest: Harvest) -> tuple[Reach, bool]:
        """Judge a case. Gives its reach, and whether it was wasted: invalid, slow, or a repeat."""
        runs = Runs(self.lab, case, optimize=self.setup.optimize)
        start = time.monotonic()
        judgement = judge(runs)
        is_slow = time.monotonic() - start > _SLOW_SECONDS
        harvest.valid += not judgement.invalid
        if judgement.kernel_bug:
            harvest.kernel_bugs.append((case, judgement.kernel_bug))
        fired = fired_in(runs)
        pairs, sites = pairs_of(case, fired), sites_among(case, fired)
        blocks = self._new_blocks(harvest)
        if blocks or not pairs <= self.pairs:
            harvest.entries.append(
                Entry(case, self.lab.target.version, frozenset(blocks), frozenset(pairs), self.build, sites)
            )
            harvest.pairs |= pairs - self.pairs
            self.pairs |= pairs
        start = time.monotonic()
        sorted_out = sort_out(runs, judgement.divergences, batch.profiles)
        harvest.triage_seconds += time.monotonic() - start
        harvest.repeats.update(sorted_out.repeats)
        harvest.suspects += sorted_out.suspects
        return Reach(features_of(blocks, pairs), pairs, sites), bool(
            judgement.invalid or sorted_out.repeats or is_slow
        )

    def _new_blocks(self, harvest: Harvest) -> set[int]:
        blocks = self.lab.reached - self.blocks
        self.lab.reached.clear()
        self.blocks |= blocks
        harvest.blocks |= blocks
        return blocks

    def _catch_up(self, news: Collection[Entry]) -> None:
        for entry in news:
            self.blocks |= entry.blocks
            self.pairs |= entry.pairs
            self.engine.adopt(
                entry.case, Reach(features_of(entry.blocks, entry.pairs), entry.pairs, entry.sites)
            )
        if self.map and self.lab.breakpoints:
            self.lab.breakpoints = self.map.plan(skip=self.blocks)

    def _against_base(self, finding: Finding) -> Finding:
        if self.base is None:
            return replace(finding, inherited=False)
        return replace(finding, inherited=presence(self.base, finding) == "shows")

    @contextlib.contextmanager
    def _harvest(self, *, is_triage: bool = False) -> Iterator[Harvest]:
        harvest, start = Harvest(), time.monotonic()
        yield harvest
        self._new_blocks(harvest)
        if self.map:
            harvest.passes = self.map.by_pass(self.blocks)
        harvest.seconds = time.monotonic() - start
        harvest.triage_seconds = harvest.seconds if is_triage else harvest.triage_seconds
        total = time.process_time() + self.lab.cpu_seconds() + self.engine.cpu_seconds()
        harvest.cpu_seconds, self._cpu_reported = max(total - self._cpu_reported, 0), total


@contextlib.contextmanager
def _faults_into(harvest: Harvest) -> Iterator[None]:
    """A failure of ours on one case is counted, and does not end the night's fuzzing."""
    try:
        yield
    except JobLost:
        raise
    except Exception:
        harvest.faults.append(traceback.format_exc())
