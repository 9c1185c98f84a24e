"""Run a program in each setting until a call fails, and then go on with that failure out of the way."""

import dataclasses
from collections.abc import Iterator

from grapfuzz.checking.failing import failure_of, how_it_fails
from grapfuzz.checking.limits import for_case
from grapfuzz.checking.locating import is_model, with_origins
from grapfuzz.checking.narrowing import flattened
from grapfuzz.checking.provenance import Provenance
from grapfuzz.checking.question import Question
from grapfuzz.checking.trial import trial_of
from grapfuzz.checking.variants import Variant, variants
from grapfuzz.checking.verdict import programs_of, tidied
from grapfuzz.corpus.case import Case, Origin
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.oracles.checks.failures import failures
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.failure import FATAL, Failure, Wanted, failures_in
from grapfuzz.reduce.patience import Patience
from grapfuzz.reduce.sighting import Sighting
from grapfuzz.triage.parts import unaffected


class Lookout:
    """`case` is what is left of the program, if anything is."""

    def __init__(
        self,
        lab: Lab,
        case: Case,
        provenance: Provenance,
        question: Question,
        wanted: Wanted,
        patience: Patience,
    ) -> None:
        self._lab, self._question, self._wanted, self.patience = lab, question, wanted, patience
        self.case: Case | None = tidied(case)
        self.provenance, self._side = provenance, OPTIMIZED
        # Of the first failure without the optimizer: what to tell the user, or why it may be none.
        self.lines: tuple[str, ...] = ()
        self.doubt = ""
        self._made: dict[str, Runs] = {}

    def next_failure(self) -> Sighting | None:
        self._made.clear()
        programs = programs_of(self.case, self._question, self._lab.target) if self.case else ()
        found = (each for program in programs if isinstance(program, Case) for each in self._in(program))
        return next(found, None)

    def runs_of(self, case: Case) -> Runs:
        """What has been run here is not run again."""
        made = self._made.pop(digest(case), None) if self._made else None
        return (made or Runs(self._lab, case, side=self._side, is_users=True)).within(for_case(case))

    def switch_off(self, switches: set[str]) -> None:
        self._side = self._side.without(switches)

    def take_out(self, origin: Origin | None) -> None:
        """The node that came from there, with whatever holds it and all that waits for that."""
        case = self.case and flattened(renumber(with_origins(self.case), sorting_alike=True))
        holders = (
            node for node in (case.graph.nodes if case else ()) for x in node.walk() if x.origin == origin
        )
        holder = next(holders, None) if origin else None
        inputs = self.case.graph.parameters() if self.case else ()
        made_up = {node.origin for node in inputs if node.name in self.provenance.made_up}
        self.case = unaffected(case, holder.name) if case and holder else None
        inputs = self.case.graph.parameters() if self.case else ()
        renamed = frozenset(node.name for node in inputs if node.origin in made_up)
        self.provenance = Provenance(renamed, is_private=self.provenance.is_private)

    def sighting(self, runs: Runs, failure: Failure, *, anyway: bool) -> Sighting:
        """`runs` have been made on that side."""
        made = [runs.baseline] if anyway else [runs.baseline, runs.optimized]
        deaths = (each.death for each in made if each.death and each.death.cause != "hang")
        seconds = max(*(each.cpu_seconds for each in made), *(each.cpu_seconds for each in deaths), 0.0)
        start = runs.on(BASELINE) if anyway else runs
        wanted = self._wanted if self._wanted.admits(failure) else Wanted()
        return Sighting(start, failure, self.patience, seconds, wanted)

    def _in(self, program: Case) -> Iterator[Sighting]:
        ours = renumber(with_origins(program), sorting_alike=is_model(program))
        every = [
            self._started(each.case) for each in variants(ours, self._lab.target, as_model=is_model(program))
        ]
        for index, runs in enumerate(every):
            own = failures_in(runs.baseline, runs.case) if how_it_fails(runs.baseline) else []
            if runs.baseline.calls and (not (own and index) or not self._is_invalid(every)):
                yield from self._with_the_optimizer(runs)
            # A setting in which a program cannot run, as for want of oneDNN's kernels, is none of its own.
            is_asked_for = [each for each in own if self._wanted and self._wanted.admits(each)]
            if own and (runs.baseline.death or is_asked_for or self._is_invalid(every)):
                if not (is_asked_for or self._is_the_programs_own(program, runs)):
                    return
                yield self.sighting(runs, (is_asked_for or own)[0], anyway=True)

    def _started(self, case: Case) -> Runs:
        limits = self.patience.ample(case)
        return Runs(self._lab, case, side=self._side, limits=limits, is_users=True)

    def _with_the_optimizer(self, started: Runs) -> Iterator[Sighting]:
        case, baseline = started.case, started.baseline
        runs = started.within(self.patience.ample(case, baseline.cpu_seconds))
        # Compiled code that is handed an invalid program may spoil its process for all that follows.
        if case.settings.xla and how_it_fails(baseline):
            alone = self._lab.run(case, runs.side, runs.limits, fresh=True)
            runs = dataclasses.replace(runs.again(), stand_in=alone)
        own = failures_in(baseline, case)
        found = [each for each in failures_in(runs.optimized, case) if each not in own]
        self._made[digest(case)] = runs
        asked_for = [each for each in found if self._wanted and self._wanted.admits(each) and not own]
        if asked_for or runs.optimized.death:
            yield self.sighting(runs, (asked_for or found)[0], anyway=False)
        elif found and not refusal(runs):
            kinds = (each.kind for each in failures(runs) if isinstance(each, Divergence))
            if any(kind in FATAL for kind in kinds):
                yield self.sighting(runs, found[0], anyway=False)

    @staticmethod
    def _is_invalid(every: list[Runs]) -> bool:
        return all(how_it_fails(each.baseline) for each in every)

    def _is_the_programs_own(self, program: Case, runs: Runs) -> bool:
        """Made-up inputs or grapfuzz's copy may be at fault. To ask about a hang would take minutes."""
        death = runs.baseline.death
        if (death and death.cause != "crash") or self.case is None:
            return True
        alone = dataclasses.replace(runs.on(BASELINE), stand_in=runs.baseline)
        failure = failure_of(
            self._lab,
            program,
            self.case,
            trial_of(Variant(runs.case), alone),
            self.provenance,
            len(program.schedule),
        )
        self.lines, self.doubt = self.lines or failure.lines, failure.doubt
        return not failure.doubt
