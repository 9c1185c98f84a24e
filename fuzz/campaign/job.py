"""The work that a job does. Its process keeps a Lab and an engine from one piece of work to the next."""

import contextlib
import dataclasses
import itertools
import math
import random
import time
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from grapfuzz.campaign.backlog import is_regression
from grapfuzz.campaign.diffs import code_of
from grapfuzz.campaign.known_bugs import KnownBugs, audit
from grapfuzz.campaign.messages import Batch, Greeting, Harvest, JobLost, Setup
from grapfuzz.campaign.stages import Stage, Stopwatch
from grapfuzz.compare.builds import Compared
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, Fault, Killed
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.corpus.target import can_run
from grapfuzz.coverage.blocks import BlockMap, block_map
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.engines import open_engine
from grapfuzz.engines.reach import Reach, Sighting, features_of, fired_in, pairs_of, sites_among
from grapfuzz.findings.finding import Finding, Presence
from grapfuzz.generators.focus import Focus
from grapfuzz.oracles.judge import Judgement, invalidity, judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.symbols import Unsupported
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import first_look
from grapfuzz.store.progress import Spans
from grapfuzz.store.records import Entry
from grapfuzz.targets.environments import interpreter
from grapfuzz.targets.op_survey.survey import surveyed
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.log import log_to
from grapfuzz.triage.naming import Named
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.presence import presence
from grapfuzz.triage.sorting import Context, Sorted, Suspect, Unjudged, sort_out
from grapfuzz.triage.write_up import write_up

# Children inherit what made their parent slow, and a few such families can take most of the time.
_SLOW_RUNS = 12
_MOST_RUNS = 1500
_FOR_ONE_CASE = Budget(cpu_seconds=30)
_MOST_REDRAWS = 4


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
        self._known = KnownBugs(self.lab, random.Random(f"known {setup.seed} {number}"))
        self._stopwatch = Stopwatch(self._cpu_seconds)
        self._stopwatch.go_to(Stage.GUIDING)
        log_to(setup.debug_log)

    def greet(self) -> Greeting:
        target, spans = self.lab.target, _spans(self.map) if self.map else ()
        return Greeting(
            target.version, self.lab.uninstrumented, self.build, target.title, "", self._functions, spans
        )

    def fuzz(self, batch: Batch) -> Harvest:
        with self._harvest() as harvest:
            deadline = time.monotonic() + batch.seconds
            self._catch_up(batch.news)
            harvest.unplayed = len(batch.replay)
            for case in batch.replay:
                if time.monotonic() >= deadline:
                    break
                harvest.unplayed -= 1
                if can_run(self.lab.target, case):
                    harvest.cases += 1
                    with faults_into(harvest):
                        self.engine.adopt(case, self._run(case, batch, harvest)[0])
            while not batch.replay and harvest.cases < batch.cases and time.monotonic() < deadline:
                harvest.cases += 1
                with faults_into(harvest):
                    case = self._promising_case(batch.first_index + harvest.cases - 1, harvest)
                    reach, wasted = Reach(), True
                    try:
                        reach, wasted = self._run(case, batch, harvest)
                        self._known.learn(reach.sightings)
                    finally:
                        self.engine.feedback(reach, wasted=wasted)
        return harvest

    def triage(self, suspect: Suspect, named: dict[str, Kind], seconds: float = math.inf) -> Harvest:
        """After `seconds` the reduction stops, and the case is written up as it is."""
        budget = Budget(_MOST_RUNS, deadline=time.monotonic() + seconds)
        kind, context = suspect.divergence.kind, self._context(named)
        with self._harvest() as harvest, self._triaging(Stage.REDUCING, harvest, suspect.case, kind):
            outcome = triage(self.lab, suspect, context, budget, hunting=True)
            _file(outcome.rest, context, harvest)
            if outcome.bug and context.accounts_for(outcome.bug.cause, outcome.bug.kind):
                harvest.repeats[outcome.bug.cause.signature] += 1
            elif outcome.bug:
                self._write_up(outcome.bug, harvest)
        return harvest

    def recheck(self, finding: Finding, named: dict[str, Kind]) -> Harvest:
        with (
            self._harvest() as harvest,
            self._triaging(Stage.RECHECKING, harvest, finding.case, finding.kind),
        ):
            state, on_base = self._presences(finding)
            if state == "absent":
                (harvest.fixes if on_base == "shows" else harvest.gone).append(finding)
            elif state == "inconclusive":
                harvest.unjudged.append(
                    Unjudged(finding.case, "a stored finding's case differs in another way")
                )
            elif state == "shows":
                harvest.findings.append(replace(finding, inherited=on_base == "shows"))
                if on_base == "absent" and finding.known and not (finding.fixed or finding.is_regression):
                    self._sort_out_anew(finding.case, named, harvest)
        return harvest

    def close(self) -> None:
        self.engine.close()
        self.lab.close()
        if self.base:
            self.base.close()

    def _context(self, named: dict[str, Kind]) -> Context:
        return Context(named, self.base, self._known.stands_in, _FOR_ONE_CASE)

    def _write_up(self, bug: Named, harvest: Harvest) -> None:
        with self._stopwatch.at(Stage.WRITING_UP):
            finding = write_up(bug)
            if isinstance(finding, Unknown):
                harvest.unjudged.append(Unjudged(bug.runs.case, finding.reason, bug.kind))
            elif finding.caveat and not self._is_certain(finding):
                harvest.unjudged.append(Unjudged(bug.runs.case, "no stand-alone script shows it", bug.kind))
            else:
                harvest.findings.append(finding)

    def _is_certain(self, finding: Finding) -> bool:
        """Whether it counts even if no script shows it."""
        return False

    def _presences(self, finding: Finding) -> tuple[Presence, Presence | None]:
        """On the target, and on the base if there is one."""
        return presence(self.lab, finding), None

    def _compared(self, case: Case, harvest: Harvest, *, is_stored: bool) -> Compared:
        """Most hangs are known ones, and the write-up of any other waits out the whole limit."""
        runs = Runs(self.lab, case, side=OPTIMIZED if self.setup.optimize else BASELINE).impatient()
        _ = runs.baseline.calls and runs.optimized  # So that their time counts for this stage.
        return Compared(runs, None)

    def _promising_case(self, index: int, harvest: Harvest) -> Case:
        """The blind engine avoids nothing, and neither does a comparison: a known bug may have got worse."""
        with self._stopwatch.at(Stage.GENERATING):
            case = self._next_case(index)
            for _ in range(0 if self.setup.engine == "random" or self.base else _MOST_REDRAWS):
                if not (sighting := self._known.avoids(case)):
                    break
                harvest.short_cut["avoided"] += 1
                nodes = [node.name for node in case.walk()]
                self.engine.feedback(Reach(fired=nodes, sightings=[sighting]), wasted=True)
                case = self._next_case(index)
        return case

    def _next_case(self, index: int) -> Case:
        try:
            return self.engine.next_case(index)
        except Killed:  # libFuzzer takes its corpus along, and only a new job is told all of it again.
            raise JobLost from None

    def _run(self, case: Case, batch: Batch, harvest: Harvest) -> tuple[Reach, bool]:
        """Judge a case. Gives its reach, and whether it was wasted: invalid, slow, or a repeat."""
        before = self.lab.runs
        with self._stopwatch.at(Stage.RUNNING):
            compared = self._compared(case, harvest, is_stored=bool(batch.replay))
        if self.setup.grows_corpus:
            reach = self._covered_by(compared.runs, harvest)
        else:  # The engine then learns which patterns make the graphs differ.
            changed = compared.change.nodes if compared.change else ()
            reach = Reach(fired=changed, news=dict.fromkeys(changed, 1))
        context = self._context(batch.named)
        known, runs, judgement = self._judged(compared, context)
        is_slow = self.lab.runs - before > _SLOW_RUNS
        harvest.unjudged += [Unjudged(runs.case, each.reason) for each in judgement.unknown]
        harvest.valid += not judgement.invalid
        harvest.kernel_bugs += [(runs.case, judgement.kernel_bug)] if judgement.kernel_bug else []
        found = Sorted()
        if judgement.divergences:
            with self._triaging(Stage.NAMING, harvest, case, judgement.divergences[0].kind):
                found = sort_out(runs, judgement.divergences, context)
        harvest.short_cut["used"] += bool(known)
        if known and self._known.uses % self.setup.audit_every == 0:
            with self._triaging(Stage.AUDITING, harvest, case, Kind.SPECIAL_VALUE):
                verdict, full = audit(compared.runs, known, found, context, Budget(_MOST_RUNS))
                if not isinstance(verdict, Unknown):
                    harvest.short_cut.update(["audited", *[verdict] * (verdict != "right")])
                    known, found = (known, found) if verdict == "right" else ([], full)
        harvest.repeats.update(each.cause.signature for each in known)
        _file(found, context, harvest)
        named = (
            Sighting(each.cause, each.node or each.divergence.node, each.divergence.kind)
            for each in found.suspects
            if each.cause
        )
        is_repeat = bool(known) or any(map(context.has_named, found.suspects))
        is_wasted = bool(judgement.invalid or is_repeat or is_slow)
        return dataclasses.replace(reach, sightings=[*known, *named]), is_wasted

    def _judged(self, compared: Compared, context: Context) -> tuple[list[Sighting], Runs, Judgement]:
        """The known bugs that the short cut has settled, the runs without those, and the oracles' word."""
        runs, known = compared.runs, list[Sighting]()
        if compared.judgement:
            return known, runs, compared.judgement
        with self._stopwatch.at(Stage.JUDGING):
            rest: Runs | None = runs
            if (signs := first_look(runs)) and not self.base:
                with self._stopwatch.at(Stage.RECOGNIZING):
                    known, rest = self._known.short_cut(runs, signs, context)
            # A sign may be rounding after all, which must not make a finding. It may add to one's count.
            if (
                any(each.cause.signature not in context.named for each in known)
                and not judge(runs).divergences
            ):
                known, rest = [], runs
            judgement = judge(rest) if rest else Judgement()
            if known:  # What is left may be another case.
                judgement = dataclasses.replace(judgement, invalid=invalidity(runs))
            return known, rest or runs, judgement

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
        return Reach(features_of(blocks, pairs), sites, fired, news, new_blocks=len(blocks))

    def _new_blocks(self, harvest: Harvest) -> set[int]:
        blocks = self.lab.reached - self.blocks
        if self.map and self._functions:
            harvest.functions.update(map(self.map.function_of, self.lab.reached))
        self.lab.reached.clear()
        self.blocks |= blocks
        harvest.blocks |= blocks
        return blocks

    def _catch_up(self, news: Iterable[Entry]) -> None:
        for entry in news:
            self.blocks |= entry.blocks
            self.pairs |= entry.pairs
            self.engine.adopt(entry.case, Reach(features_of(entry.blocks, entry.pairs), entry.sites))
        if self.map and self.lab.breakpoints:
            # What stored cases reached once says nothing of whether a changed function runs today.
            self.lab.breakpoints = self.map.plan(skip=() if self._functions else self.blocks)

    def _sort_out_anew(self, case: Case, named: dict[str, Kind], harvest: Harvest) -> None:
        """A known bug that the base lacks may be a regression, which is for triage to say."""
        runs, context = Runs(self.lab, case), self._context(named)
        if not (divergences := judge(runs).divergences):
            harvest.unjudged.append(Unjudged(case, "it did not happen again"))
        sorted_out = sort_out(runs, divergences, context, careful=True)
        _file(Sorted(list(filter(is_regression, sorted_out.suspects)), sorted_out.unjudged), context, harvest)

    def _cpu_seconds(self) -> float:
        labs = filter(None, (self.lab, self.base))
        return time.process_time() + sum(lab.cpu_seconds() for lab in labs) + self.engine.cpu_seconds()

    @contextlib.contextmanager
    def _triaging(self, stage: Stage, harvest: Harvest, case: Case, kind: Kind) -> Iterator[None]:
        faults = len(harvest.faults)
        with self._stopwatch.at(stage), faults_into(harvest):
            yield
        harvest.triages += 1
        if len(harvest.faults) > faults:
            harvest.failed_triages += 1
            harvest.unjudged.append(Unjudged(case, "its triage ended in a fault of grapfuzz's own", kind))

    @contextlib.contextmanager
    def _harvest(self) -> Iterator[Harvest]:
        harvest = Harvest()
        yield harvest
        self._new_blocks(harvest)
        harvest.stages = self._stopwatch.take()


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
    if "gpu" in setup.focus:
        target.require_a_gpu("--focus gpu")


def _spans(blocks: BlockMap) -> Spans:
    runs = itertools.groupby(blocks.numbers, blocks.pass_of)
    return (*((next(numbers), name) for name, numbers in runs), (blocks.numbers.stop, ""))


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
