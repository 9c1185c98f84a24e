"""Reduce one model, from top to bottom: each failure that ends a call, and then what its values show."""

import dataclasses
from dataclasses import dataclass

from grapfuzz.checking.collecting import switches_of
from grapfuzz.checking.narrowing import narrowed
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer, Verdict
from grapfuzz.corpus.case import Case, Node
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.errors import Fault, Interrupted
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.catalogue import INCIDENTAL
from grapfuzz.loading.load import Loaded
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.by_command import reduce_by_command
from grapfuzz.reduce.clock import Clock
from grapfuzz.reduce.command import Command
from grapfuzz.reduce.divergences import Divergences
from grapfuzz.reduce.failure import FATAL, Failure, Wanted, failures_in
from grapfuzz.reduce.lookout import Lookout
from grapfuzz.reduce.patience import Patience
from grapfuzz.reduce.result import Result, name_for
from grapfuzz.reduce.sighting import Sighting
from grapfuzz.reduce.tracker import Tracker
from grapfuzz.reduce.write_up import stages
from grapfuzz.triage.reduce.passes import reduce

_MOST_FAILURES = 12
_MOST_IN_A_TITLE = 3
_PARTS_OF_A_LOOP = ("Enter", "Exit", "NextIteration", "LoopCond", "Merge", "Switch")


@dataclass(frozen=True)
class Task:
    question: Question
    wanted: Wanted
    command: Command | None
    keeps_names: bool


@dataclass(frozen=True)
class Reduction:
    # Worst first.
    results: tuple[Result, ...]
    # On what the results leave over. Its findings are theirs.
    answer: Answer
    tests: int = 0
    # Some of the model was left unexamined, behind a failure or at the user's wish.
    is_partial: bool = False

    @property
    def is_complete(self) -> bool:
        return self.answer.is_complete and not self.is_partial

    @property
    def verdict(self) -> Verdict:
        serious = (each.verdict for each in self.results if not each.finding or each.finding.is_serious)
        return min(serious, key=list(Verdict).index, default=self.answer.verdict)


def reduced(lab: Lab, loaded: Loaded, task: Task, tracker: Tracker, clock: Clock) -> Reduction:
    given, search = Answer(), _Search(lab, loaded, task, tracker)
    try:
        if clock.ended:
            raise Interrupted
        if task.command:
            reduce_by_command(lab, loaded, task.command, tracker, keeps_names=task.keeps_names)
        else:
            given = search.run()
    except Interrupted:
        clock.let_finish()
        tracker.shelf.flush()
        given = Answer(reasons=(clock.ended,))
    except Fault as fault:  # What has been reached stands, and the other models can have their turn.
        given = Answer(reasons=(f"grapfuzz itself failed on it: {fault.last_line}",))
    results = sorted(tracker.results.values(), key=lambda each: each.kind.rank if each.kind else 0)
    reasons = [*given.reasons, *search.reasons]
    reasons += [f"it has no {task.wanted}"] * bool(task.wanted and not results and not reasons)
    answer = dataclasses.replace(
        given,
        findings=tuple(each.finding for each in results if each.finding),
        failure=search.lookout.lines or given.failure,
        notes=tuple(dict.fromkeys((*loaded.provenance.notes, *given.notes, *search.notes))),
        reasons=tuple(dict.fromkeys(reasons)),
    )
    return Reduction(tuple(results), answer, tracker.tests, not search.has_compared_all)


class _Search:
    def __init__(self, lab: Lab, loaded: Loaded, task: Task, tracker: Tracker) -> None:
        self._lab, self._model, self._task, self._tracker = lab, loaded.case, task, tracker
        self._source, self._is_spent = digest(loaded.case), tracker.budget.opened(lab)
        patience = Patience(tracker.budget.deadline)
        self.lookout = Lookout(lab, loaded.case, loaded.provenance, task.question, task.wanted, patience)
        self._seen: set[tuple[Failure, bool]] = set()
        self.reasons: list[str] = []
        self.notes: list[str] = []
        self.has_compared_all = False

    def run(self) -> Answer:
        lookout, wanted, whole = self.lookout, self._task.wanted, self.lookout.case
        for _ in range(_MOST_FAILURES):
            self._tracker.progress("running it")
            if (sighting := lookout.next_failure()) is None:
                break
            self._follow(sighting)
            if wanted.message and self._tracker.results:
                return Answer()
        else:
            return Answer(reasons=(f"it fails in more than {_MOST_FAILURES} places",))
        if lookout.doubt:
            return Answer(reasons=(lookout.doubt,))
        if lookout.case is None or (wanted.kind in FATAL and self._tracker.results):
            return Answer()
        divergences = Divergences(self._lab, lookout, self._tracker, wanted, self._source)
        given = divergences.examined(lookout.case, self._task.question)
        self.has_compared_all = lookout.case is whole
        if given.failure and (runs := divergences.failing):
            for failure in failures_in(runs.baseline, runs.case)[:1]:
                self._follow(lookout.sighting(runs, failure, anyway=True))
        self.notes += [
            f"The graph also has a {each.kind}, which you did not ask for."
            for each in given.findings
            if not wanted.admits_finding(each)
        ]
        return given

    def _follow(self, sighting: Sighting) -> None:
        """Reduce it, and get it out of the way of the failures behind it."""
        failure, key = sighting.failure, (sighting.failure, sighting.fails_anyway)
        is_wanted = self._task.wanted.admits(failure)
        is_news = is_wanted and key not in self._seen
        verdict = Verdict.FAILS_ANYWAY if sighting.fails_anyway else Verdict.OPTIMIZER
        name = name_for(
            f"{failure.kind} {failure.code}", self._source, verdict, failure.wording, failure.place
        )
        result = Result(name, sighting.runs.case, verdict, failure.kind, failure)
        sighting = sighting.calibrated()
        case = self._smallest(sighting, result if is_news else None)
        result = dataclasses.replace(
            result, case=renumber(case, sorting_alike=True), is_minimal=not self._is_spent()
        )
        seen = sighting.seen_in(sighting.runs.of(case)) if failure.raiser else None
        if failure.kind is Kind.HANG and not sighting.patience.is_endless:
            if (seen := sighting.hang_at_length(case)) is None:
                self._tracker.drop(name)
                self.lookout.patience = dataclasses.replace(sighting.patience, is_endless=True)
                return
            result = dataclasses.replace(result, failure=seen)
        elif case is sighting.runs.case and not (self._is_spent() or sighting.shows(sighting.runs)):
            self._tracker.drop(name)
            self.reasons.append(f"the graph failed once, but the failure did not repeat: {failure.said}")
            return
        self._seen.add(key)
        self.notes += [f"The graph also fails in a way that you did not ask for: {failure.said}."] * (
            not is_wanted
        )
        culprits = _culprits(case, seen)
        if is_news:
            ops = tuple(dict.fromkeys(node.op for node in culprits))[-_MOST_IN_A_TITLE:]
            result = dataclasses.replace(result, ops=ops, is_private=self.lookout.provenance.is_private)
            self._tracker.progress("writing the result")
            for stage in stages(sighting, result, self._model):
                self._tracker.finish(result := stage)
        switches = set(switches_of(result.finding, sighting.runs)) if result.finding else set()
        if switches := switches - sighting.runs.side.off - {LOWERING}:
            self.lookout.switch_off(switches)
        else:
            self.lookout.take_out(next((node.origin for node in reversed(culprits) if node.origin), None))

    def _smallest(self, sighting: Sighting, result: Result | None) -> Case:
        """Without a `result` it is only to be located."""
        tracker = self._tracker
        best = tracker.resumed(result.name, sighting.runs, sighting.shows) if result else sighting.runs
        tracker.begin(result and dataclasses.replace(result, case=best.case))

        def shows(part: Runs) -> bool:
            nonlocal best
            best = part if not self._is_spent() and sighting.shows(part) else best
            tracker.tested(best.case)
            return best is part

        next(part for part, is_guilty in narrowed(best, shows, lambda _: None) if is_guilty)
        start = dataclasses.replace(best, limits=sighting.patience.brisk(best.case, sighting.seconds))
        # Sizes at the very edge of this machine's memory would fit on the next one.
        polish = result is not None and sighting.failure.kind is not Kind.OOM
        return reduce(
            start,
            sighting.shows,
            self._is_spent,
            polish=polish,
            keep_counters=False,
            crew=tracker.budget.crew,
        )


def _culprits(case: Case, seen: Failure | None) -> list[Node]:
    """The node that raises, or else those that compute, in order."""
    nodes = list(case.walk())
    raising = [node for node in nodes if seen and seen.place and node.name == seen.raiser]
    computing = [node for node in nodes if node.op not in INCIDENTAL]
    return (
        raising or [node for node in computing if node.op not in _PARTS_OF_A_LOOP] or computing or nodes[-1:]
    )
