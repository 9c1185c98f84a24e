"""The work that a job does. Its process keeps a Lab and an engine from one piece of work to the next."""

import contextlib
import dataclasses
import math
import time
import traceback
from collections import Counter
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from grapfuzz.campaign.backlog import is_regression
from grapfuzz.campaign.diffs import code_of
from grapfuzz.campaign.messages import Batch, Greeting, Harvest, JobLost, Setup
from grapfuzz.compare.builds import Compared
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, Fault, Killed
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.corpus.target import missing_from
from grapfuzz.coverage.blocks import BlockMap, block_map
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.engines import open_engine
from grapfuzz.engines.reach import Reach, Sighting, features_of, fired_in, pairs_of, sites_among
from grapfuzz.findings.catalogue import entry_for
from grapfuzz.findings.finding import Finding, Presence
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
from grapfuzz.triage.confirm import confirmed
from grapfuzz.triage.naming import Named, cause_of
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.presence import presence
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.shipped import reproduce
from grapfuzz.triage.sorting import Context, Sorted, Suspect, Unjudged, is_among, sort_out

# Children inherit what made their parent slow, and a few such families can take most of the time.
_SLOW_RUNS = 12
_MOST_RUNS = 1500


def open_lab(setup: Setup, target: str | None) -> Lab:
    """Its imports of TensorFlow have begun. Few cases of XLA's need oneDNN."""
    lab = Lab(interpreter(target, lambda _: None), lists=setup.base_target is not None)
    for onednn in (False,) if setup.optimizer == XLA.name else (False, True):
        lab.warm_up(onednn=onednn)
    return lab


class Job:
    def __init__(self, setup: Setup, number: int, base: Lab | None = None) -> None:
        self.setup, self.lab, self.base = setup, open_lab(setup, setup.target), base
        try:
            _check(self.lab, "target", setup.target, setup)
            if base:
                _check(base, "base", setup.base_target, setup)
            # The survey of another release takes longer than a whole comparison may.
            target = surveyed(self.lab) if setup.grows_corpus else self.lab.target
        except BaseException as error:
            self.lab.close()
            raise JobLost if isinstance(error, Killed) else error from None
        self.blocks: set[int] = set()
        self.pairs: set[Pair] = set()
        self.map: BlockMap | None = None
        try:
            if setup.grows_corpus or setup.functions:
                self.map = block_map(target, OPTIMIZERS[setup.optimizer])
                self.lab.breakpoints = self.map.plan()
        except Unsupported as reason:
            self.lab.uninstrumented = str(reason)
        self.build = self.map.key if self.map else target.version
        names = self.map.function_names if self.map and setup.functions else ()
        self._functions = {each: code_of(each, names) for each in setup.functions}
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

    def greet(self) -> Greeting:
        target = self.lab.target
        return Greeting(
            target.version, self.lab.uninstrumented, self.build, target.title, "", self._functions
        )

    def fuzz(self, batch: Batch) -> Harvest:
        with self._harvest() as harvest:
            deadline = time.monotonic() + batch.seconds
            replay = [case for case in batch.replay if missing_from(self.lab.target, case) is None]
            most_cases = len(replay) if batch.replay else batch.cases
            self._catch_up(batch.news)
            while harvest.cases < most_cases and time.monotonic() < deadline:
                harvest.cases += 1
                with faults_into(harvest):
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

    def triage(self, suspect: Suspect, named: dict[str, Kind], seconds: float = math.inf) -> Harvest:
        """After `seconds` the reduction stops, and the case is written up as it is."""
        budget = Budget(_MOST_RUNS, deadline=time.monotonic() + seconds)
        with self._harvest() as harvest, self._triaging(harvest, suspect.case, suspect.divergence.kind):
            context = Context(named, self.base, self._hunches)
            if suspect.cause is None:  # Release 6c7e054 left it.
                runs = Runs(self.lab, suspect.case)
                _file(sort_out(runs, judge(runs).divergences, context), context, harvest)
            elif finding := self._from_the_catalogue(suspect):
                harvest.findings.append(finding)
            else:
                outcome = triage(self.lab, suspect, context, budget, hunting=True, write_up=self._written_up)
                harvest.findings += filter(None, [outcome.finding])
                harvest.repeats.update(filter(None, [outcome.repeat]))
                _file(outcome.rest, context, harvest)
        return harvest

    def recheck(self, finding: Finding, named: dict[str, Kind]) -> Harvest:
        with self._harvest() as harvest, self._triaging(harvest, finding.case, finding.kind):
            state, on_base = self._presences(finding)
            if state == "absent":
                (harvest.fixes if on_base == "shows" else harvest.gone).append(finding)
            elif state == "inconclusive":
                harvest.unjudged.append(
                    Unjudged(finding.case, "a stored finding's case differs in another way")
                )
            elif state == "shows":
                if not finding.measured and (cause := cause_of(Runs(self.lab, finding.case), finding.kind)):
                    finding = finding.caused_by(cause)
                releases = finding.releases | {self.lab.target.version: state}
                harvest.findings.append(replace(finding, releases=releases, inherited=on_base == "shows"))
                if on_base == "absent" and finding.known and not (finding.fixed or finding.is_regression):
                    self._sort_out_anew(finding.case, named, harvest)
        return harvest

    def close(self) -> None:
        self.engine.close()
        self.lab.close()
        if self.base:
            self.base.close()

    def _written_up(self, bug: Named) -> Finding | Unknown:
        return confirmed(bug)

    def _presences(self, finding: Finding) -> tuple[Presence, Presence | None]:
        """On the target, and on the base if there is one."""
        return presence(self.lab, finding), None

    def _judged(self, case: Case, harvest: Harvest, *, is_stored: bool) -> Compared:
        runs = Runs(self.lab, case, side=OPTIMIZED if self.setup.optimize else BASELINE)
        return Compared(runs, judge(runs))

    def _next_case(self, index: int) -> Case:
        try:
            return self.engine.next_case(index)
        except Killed:  # libFuzzer takes its corpus along, and only a new job is told all of it again.
            raise JobLost from None

    def _run(self, case: Case, batch: Batch, harvest: Harvest) -> tuple[Reach, bool]:
        """Judge a case. Gives its reach, and whether it was wasted: invalid, slow, or a repeat."""
        before = self.lab.runs
        compared = self._judged(case, harvest, is_stored=bool(batch.replay))
        runs, judgement, is_slow = compared.runs, compared.judgement, self.lab.runs - before > _SLOW_RUNS
        harvest.unjudged += [Unjudged(case, each.reason) for each in judgement.unknown]
        harvest.valid += not judgement.invalid
        if judgement.kernel_bug:
            harvest.kernel_bugs.append((case, judgement.kernel_bug))
        if self.setup.grows_corpus:
            reach = self._covered_by(runs, harvest)
        else:  # The engine then learns which patterns make the graphs differ.
            changed = compared.change.nodes if compared.change else ()
            reach = Reach(fired=changed, news=dict.fromkeys(changed, 1))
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
        is_wasted = bool(judgement.invalid or is_repeat or is_slow)
        return dataclasses.replace(reach, sightings=sightings), is_wasted

    def _covered_by(self, runs: Runs, harvest: Harvest) -> Reach:
        """A case that adds coverage joins the corpus."""
        case, fired = runs.case, fired_in(runs)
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
        return Reach(features_of(blocks, pairs), sites, fired, news)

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
        if self.map and self._functions:
            harvest.functions.update(map(self.map.function_of, self.lab.reached))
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
            # What stored cases reached once says nothing of whether a changed function runs today.
            self.lab.breakpoints = self.map.plan(skip=() if self._functions else self.blocks)

    def _sort_out_anew(self, case: Case, named: dict[str, Kind], harvest: Harvest) -> None:
        """A known bug that the base lacks may be a regression, which is for triage to say."""
        runs, context = Runs(self.lab, case), Context(named, self.base, self._hunches)
        if not (divergences := judge(runs).divergences):
            harvest.unjudged.append(Unjudged(case, "it did not happen again"))
        sorted_out = sort_out(runs, divergences, context, careful=True)
        _file(Sorted(list(filter(is_regression, sorted_out.suspects)), sorted_out.unjudged), context, harvest)

    def _cpu_seconds(self) -> float:
        labs = filter(None, (self.lab, self.base))
        return time.process_time() + sum(lab.cpu_seconds() for lab in labs)

    @contextlib.contextmanager
    def _triaging(self, harvest: Harvest, case: Case, kind: Kind) -> Iterator[None]:
        start, faults = self._cpu_seconds(), len(harvest.faults)
        with faults_into(harvest):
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


def _check(lab: Lab, role: str, given: str | None, setup: Setup) -> None:
    """Refuse a build that cannot take part, by the name that the user gave it."""
    try:
        target = lab.target
    except Killed:
        raise
    except Fault as error:
        raise Fault(f"the {role} {given or lab.python} cannot start: {error}") from None
    if setup.optimizer == XLA.name and not target.has_xla:
        raise BadInput(f"--optimizer xla: TensorFlow {target.version} cannot compile a function with XLA")


def _file(sorted_out: Sorted, context: Context, harvest: Harvest) -> None:
    for suspect in (each for each in sorted_out.suspects if not each.inherited):
        if suspect.cause and context.has_named(suspect):
            harvest.repeats[suspect.cause.signature] += 1
        else:
            harvest.suspects.append(suspect)
    harvest.unjudged += sorted_out.unjudged


@contextlib.contextmanager
def faults_into(harvest: Harvest) -> Iterator[None]:
    """A failure of ours on one case is counted, and does not end the night's fuzzing."""
    try:
        yield
    except JobLost:
        raise
    except Exception:
        harvest.faults.append(traceback.format_exc())
