"""The work that a job does. Its process keeps a Lab and an engine from one piece of work to the next."""

import contextlib
import functools
import time
import traceback
from collections import Counter
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from grapfuzz.campaign.backlog import is_regression
from grapfuzz.campaign.messages import Batch, Greeting, Harvest, JobLost, Setup
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, Killed
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.corpus.target import missing_from
from grapfuzz.coverage.blocks import BlockMap, block_map
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.engines import open_engine
from grapfuzz.engines.reach import Reach, Sighting, features_of, fired_in, pairs_of, sites_among
from grapfuzz.findings.catalogue import entry_for
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import shipped_causes
from grapfuzz.generators.focus import Focus
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.symbols import Unsupported
from grapfuzz.oracles.runs import Runs
from grapfuzz.store.records import Entry
from grapfuzz.survey.survey import surveyed
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.blame import Hunches
from grapfuzz.triage.naming import cause_of
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.presence import presence
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.shipped import reproduce
from grapfuzz.triage.sorting import Context, Sorted, Suspect, Unjudged, is_among, sort_out

# Children inherit what made their parent slow, and a few such families can take most of the time.
_SLOW_RUNS = 12
_BUDGET = Budget(runs=1500)


class Job:
    def __init__(self, setup: Setup, number: int) -> None:
        self.setup = setup
        self.lab = Lab(interpreter(setup.target, lambda _: None))
        self.lab.warm_up(onednn=False)
        self.lab.warm_up(onednn=True)
        try:
            target = surveyed(self.lab)
        except Killed:
            self.lab.close()
            raise JobLost from None
        if setup.optimizer == XLA.name and not target.has_xla:
            self.lab.close()
            raise BadInput(f"--optimizer xla: TensorFlow {target.version} cannot compile a function with XLA")
        self.blocks: set[int] = set()
        self.pairs: set[Pair] = set()
        self.map: BlockMap | None = None
        try:
            self.map = block_map(target, OPTIMIZERS[setup.optimizer])
            self.lab.breakpoints = self.map.plan()
        except Unsupported as reason:
            self.lab.uninstrumented = str(reason)
        self.build = self.map.key if self.map else target.version
        self.engine = open_engine(
            setup.engine,
            target,
            seed=setup.seed,
            number=number,
            focus=Focus.on(setup.focus, setup.optimizer),
            aimed_share=setup.aimed_share,
            differentiate=self.lab.differentiate,
        )
        self._hunches, self._cpu_reported = Hunches(), 0.0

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
            deadline = time.monotonic() + batch.seconds
            replay = [case for case in batch.replay if missing_from(self.lab.target, case) is None]
            most_cases = len(replay) if batch.replay else batch.cases
            self._catch_up(batch.news)
            while harvest.cases < most_cases and time.monotonic() < deadline:
                harvest.cases += 1
                with _faults_into(harvest):
                    if replay:
                        case = replay.pop(0)
                        self.engine.adopt(case, self._run(case, batch, harvest)[0])
                    else:
                        case = self._next_case(batch.first_index + harvest.cases - 1)
                        reach, wasted = Reach(), True
                        try:
                            reach, wasted = self._run(case, batch, harvest)
                        finally:
                            self.engine.feedback(reach, wasted=wasted)
            harvest.unplayed = tuple(replay)
        return harvest

    def triage(self, suspect: Suspect, named: dict[str, Kind]) -> Harvest:
        with self._harvest() as harvest, self._triaging(harvest, suspect.case, suspect.divergence.kind):
            context = Context(named, self.base, self._hunches)
            if suspect.cause is None:  # Release 6c7e054 left it.
                runs = Runs(self.lab, suspect.case)
                _file(sort_out(runs, judge(runs).divergences, context), context, harvest)
            elif finding := self._from_the_catalogue(suspect):
                harvest.findings.append(finding)
            else:
                outcome = triage(self.lab, suspect, context, _BUDGET, hunting=True)
                harvest.findings += filter(None, [outcome.finding])
                harvest.repeats.update(filter(None, [outcome.repeat]))
                _file(outcome.rest, context, harvest)
        return harvest

    def recheck(self, finding: Finding, named: dict[str, Kind]) -> Harvest:
        with self._harvest() as harvest, self._triaging(harvest, finding.case, finding.kind):
            state = presence(self.lab, finding)
            if state == "absent":
                harvest.gone.append(finding)
            elif state == "inconclusive":
                harvest.unjudged.append(
                    Unjudged(finding.case, "a stored finding's case differs in another way")
                )
            elif state == "shows":
                if not finding.measured and (cause := cause_of(Runs(self.lab, finding.case), finding.kind)):
                    finding = finding.caused_by(cause)
                on_base = presence(self.base, finding) if self.base else None
                releases = finding.releases | {self.lab.target.version: state}
                harvest.findings.append(replace(finding, releases=releases, inherited=on_base == "shows"))
                if on_base == "absent" and finding.known and not (finding.fixed or finding.is_regression):
                    self._sort_out_anew(finding.case, named, harvest)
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

    def _run(self, case: Case, batch: Batch, harvest: Harvest) -> tuple[Reach, bool]:
        """Judge a case. Gives its reach, and whether it was wasted: invalid, slow, or a repeat."""
        runs, before = (
            Runs(self.lab, case, side=OPTIMIZED if self.setup.optimize else BASELINE),
            self.lab.runs,
        )
        judgement = judge(runs)
        is_slow = self.lab.runs - before > _SLOW_RUNS
        harvest.unjudged += [Unjudged(case, each.reason) for each in judgement.unknown]
        harvest.valid += not judgement.invalid
        if judgement.kernel_bug:
            harvest.kernel_bugs.append((case, judgement.kernel_bug))
        fired = fired_in(runs)
        nodes, sites = pairs_of(case, fired), sites_among(case, fired)
        pairs = set(nodes)
        news = Counter(nodes[each] for each in pairs - self.pairs)
        blocks = self._new_blocks(harvest)
        if blocks or news:
            harvest.entries.append(
                Entry(case, self.lab.target.version, frozenset(blocks), frozenset(pairs), self.build, sites)
            )
            harvest.pairs |= pairs - self.pairs
            self.pairs |= pairs
        is_repeat, sightings = False, []
        if judgement.divergences:
            with self._triaging(harvest, case, judgement.divergences[0].kind):
                context = Context(batch.named, self.base, self._hunches)
                sorted_out = sort_out(runs, judgement.divergences, context)
                is_repeat = any(map(context.has_named, sorted_out.suspects))
                sightings = [
                    Sighting(each.cause, each.node or each.divergence.node)
                    for each in sorted_out.suspects
                    if each.cause
                ]
                _file(sorted_out, context, harvest)
        reach = Reach(features_of(blocks, pairs), sites, fired, news, sightings)
        return reach, bool(judgement.invalid or is_repeat or is_slow)

    def _from_the_catalogue(self, suspect: Suspect) -> Finding | None:
        """A known bug is not reduced again: its entry has a reduced case."""
        if not (suspect.cause and is_among(suspect, shipped_causes())):
            return None
        finding = reproduce(self.lab, entry_for(suspect.cause))
        if finding is None or finding.kind.serious < suspect.divergence.kind.serious:
            return None
        return replace(finding, inherited=suspect.inherited)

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
            self.engine.adopt(entry.case, Reach(features_of(entry.blocks, entry.pairs), entry.sites))
        if self.map and self.lab.breakpoints:
            self.lab.breakpoints = self.map.plan(skip=self.blocks)

    def _sort_out_anew(self, case: Case, named: dict[str, Kind], harvest: Harvest) -> None:
        """A known bug that the base lacks may be a regression, which is for triage to say."""
        runs, context = Runs(self.lab, case), Context(named, self.base, self._hunches)
        if not (divergences := judge(runs).divergences):
            harvest.unjudged.append(Unjudged(case, "it did not happen again"))
        sorted_out = sort_out(runs, divergences, context, careful=True)
        _file(Sorted(list(filter(is_regression, sorted_out.suspects)), sorted_out.unjudged), context, harvest)

    def _cpu_seconds(self) -> float:
        labs = filter(None, (self.lab, self.__dict__.get("base")))
        return time.process_time() + sum(lab.cpu_seconds() for lab in labs)

    @contextlib.contextmanager
    def _triaging(self, harvest: Harvest, case: Case, kind: Kind) -> Iterator[None]:
        start, faults = self._cpu_seconds(), len(harvest.faults)
        with _faults_into(harvest):
            yield
        harvest.triages += 1
        harvest.triage_seconds += max(self._cpu_seconds() - start, 0)
        if len(harvest.faults) > faults:
            harvest.failed_triages += 1
            harvest.unjudged.append(Unjudged(case, "its triage ended in a fault of grapfuzz's own", kind))

    @contextlib.contextmanager
    def _harvest(self) -> Iterator[Harvest]:
        harvest = Harvest()
        yield harvest
        self._new_blocks(harvest)
        if self.map:
            harvest.passes = self.map.by_pass(self.blocks)
        total = self._cpu_seconds() + self.engine.cpu_seconds()
        harvest.cpu_seconds, self._cpu_reported = max(total - self._cpu_reported, 0), total


def _file(sorted_out: Sorted, context: Context, harvest: Harvest) -> None:
    for suspect in sorted_out.suspects:
        if suspect.cause and context.has_named(suspect):
            harvest.repeats[suspect.cause.signature] += 1
        else:
            harvest.suspects.append(suspect)
    harvest.unjudged += sorted_out.unjudged


@contextlib.contextmanager
def _faults_into(harvest: Harvest) -> Iterator[None]:
    """A failure of ours on one case is counted, and does not end the night's fuzzing."""
    try:
        yield
    except JobLost:
        raise
    except Exception:
        harvest.faults.append(traceback.format_exc())
