"""What `check` finds in a program whose calls return, with each step of its reduction on disk."""

from grapfuzz.checking.escort import Escort
from grapfuzz.checking.failing import how_it_fails
from grapfuzz.checking.provenance import Provenance
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer, Verdict, answer
from grapfuzz.corpus.case import Case
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.failure import Wanted
from grapfuzz.reduce.lookout import Lookout
from grapfuzz.reduce.result import Result, name_for
from grapfuzz.reduce.tracker import Tracker
from grapfuzz.triage.sorting import Suspect

# Of the reductions that an earlier run has left unfinished, so many are taken up.
_MOST_RESUMED = 16


class Divergences(Escort):
    """`source` tells the model from others."""

    fills_the_time = False

    def __init__(self, lab: Lab, lookout: Lookout, tracker: Tracker, wanted: Wanted, source: str) -> None:
        super().__init__(lab)
        self._lookout, self._tracker, self._wanted, self._source = lookout, tracker, wanted, source
        self._is_spent = tracker.budget.opened(lab)
        self._found = {
            each.finding.signature: each.finding for each in tracker.results.values() if each.finding
        }
        self._steps = ""
        self._last: Runs | None = None

    @property
    def failing(self) -> Runs | None:
        """The last runs, if they fail without the optimizer, as those of a dataset's late element may."""
        return self._last if self._last and how_it_fails(self._last.baseline) else None

    def examined(self, case: Case, question: Question) -> Answer:
        provenance = self._lookout.provenance
        left = [self._tracker.shelf.left_off(self._slot(index)) for index in range(_MOST_RESUMED)]
        for each in filter(None, left):
            self._answer(each, Question(), Provenance(is_private=provenance.is_private), as_given=True)
        return self._answer(case, question, provenance, as_given=False)

    def runs_of(self, case: Case) -> Runs:
        self._last = self._lookout.runs_of(case)
        return self._last

    def suspects(self, suspect: Suspect) -> None:
        self._give_up()
        self._steps, kind = self._slot(len(self._found)), suspect.divergence.kind
        is_wanted = self._wanted.kind in (None, kind) and not self._wanted.message
        self._tracker.begin(Result(self._steps, suspect.case, Verdict.OPTIMIZER, kind) if is_wanted else None)

    def finds(self, finding: Finding) -> None:
        before = (each for each in self._tracker.results.values() if each.finding)
        own = next((each for each in before if each.finding and each.finding.id == finding.id), None)
        self._found[finding.signature] = finding
        if self._wanted.admits_finding(finding) and not (own and own.failure):
            result = Result(
                name_for(finding.id, self._source),
                finding.case,
                Verdict.OPTIMIZER,
                finding.kind,
                finding=finding,
                is_minimal=own.is_minimal if own else not self._is_spent(),
                is_private=False,
            )
            self._tracker.finish(result, steps=self._steps)
            self._steps = ""

    def _answer(self, case: Case, question: Question, provenance: Provenance, *, as_given: bool) -> Answer:
        given = answer(
            self.lab,
            case,
            self._tracker.budget,
            progress=self._tracker.progress,
            earlier=self._found.values(),
            question=question,
            provenance=provenance,
            as_given=as_given,
            escort=self,
        )
        self._give_up()
        return given

    def _give_up(self) -> None:
        """On a suspect that has come to no finding of its own."""
        if self._steps:
            self._tracker.drop(self._steps)
        self._steps = ""

    def _slot(self, index: int) -> str:
        return name_for("divergence", self._source, index)
