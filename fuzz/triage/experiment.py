"""The one question of triage: does it still show, on this case, on this side, on this target?

The answer is yes, no, or could not tell. A race is a real bug too, so the experiment decides how often to
run a case before it says no.
"""

import math
from dataclasses import dataclass, replace

from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import COSTS, Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.log import note
from grapfuzz.triage.symptom import Symptom

# A race that has struck so often in a row counts as steady. One that misses is measured over a sample.
_STEADY, _SAMPLE = 3, 12
# The most tries for one question of a search, and the tries that rule out a race whose rate is unknown.
_SEARCHING, _THOROUGH = 8, 30
# How often a race whose rate is known may go unseen.
_MISS_RATE = 0.02


def may_race(case: Case, kind: Kind) -> bool:
    return kind is Kind.LEAK or (case.settings.threads > 1 and kind is not Kind.OOM)


def repeats(hits: int, tries: int) -> int:
    """How often to run a race so as to miss it seldom, even if its rate is half of what was seen."""
    return 1 if hits == tries else math.ceil(math.log(_MISS_RATE) / math.log(1 - hits / tries / 2))


@dataclass(frozen=True)
class Experiment:
    symptom: Symptom
    # How many runs must stay free of it for the answer to be no.
    tries: int = 1

    @staticmethod
    def for_harm(kind: Kind, *, is_by_chance: bool = False) -> "Experiment":
        """For any harm that the cause of this kind may do."""
        return Experiment(Symptom.like(kind), _THOROUGH if is_by_chance else 1)

    def widened(self) -> "Experiment":
        """For any harm of the same cause, with as many tries."""
        return replace(self, symptom=Symptom.like(self.symptom.kind))

    def shows(self, runs: Runs) -> Answer:
        return _answer(self.seen_in(runs))

    def seen_in(self, runs: Runs) -> Divergence | Unknown | None:
        """The divergence, for a yes. Each case remembers the answer for each of its sides."""
        if runs.stand_in:  # That is not a run of its side.
            return self._tried(runs)
        key = (self, *_place(runs))
        if key not in runs.answers:
            runs.answers[key] = self._tried(runs)
        seen: Divergence | Unknown | None = runs.answers[key]
        return seen

    def shows_again(self, runs: Runs) -> Answer:
        """In new runs, whatever was answered before."""
        return _answer(self._tried(self._anew(runs)))

    def comes_back(self, runs: Runs) -> bool:
        """Of a side on which it has once not shown, whether that was luck."""
        return replace(self, tries=_STEADY).shows_again(runs) is True

    def strikes_often(self, runs: Runs) -> bool:
        """Whether the case would make a good repro. For what has never missed, this costs one run."""
        kind, is_steady = self.symptom.kind, self.tries < _STEADY
        patient = replace(self, tries=1 if is_steady and kind is not Kind.OOM else min(self.tries, _STEADY))
        # A step that is cut short leaks only if its ops ran in one order, and the case must make that likely.
        times = _STEADY if kind is Kind.LEAK else 1 if is_steady else 2
        return patient.shows(runs) is True and all(patient.shows_again(runs) is True for _ in range(1, times))

    def hits(self, runs: Runs) -> tuple[list[Divergence], int]:
        """What was seen, and in how many runs: a few while all of them hit, and else a sample."""
        key = (self.symptom, "hits", *_place(runs))
        if key not in runs.answers:
            runs.answers[key] = self._sampled(runs)
        hits, tries = runs.answers[key]
        return hits, tries

    def calibrated(self, runs: Runs, *, careful: bool = False) -> "Experiment | None":
        """With as many tries as its rate on this case calls for. None if it does not happen again."""
        experiment, kind = Experiment(self._as_it_shifts(runs)), self.symptom.kind
        hits, tries = experiment.hits(runs)
        if kind in COSTS:  # A cost that is seldom that high is the scheduler's doing.
            return replace(experiment, tries=2) if 2 * len(hits) >= tries else None
        if not hits:
            return None
        enough = repeats(len(hits), tries)
        # Under XLA a try may take two processes and a second.
        enough = enough if careful and not runs.case.settings.xla else min(enough, _SEARCHING)
        # A name rests on each miss, and a race that has struck every time so far may still miss.
        least = (_SEARCHING if careful else 2) if may_race(runs.case, kind) else 1
        return replace(experiment, tries=max(enough, least))

    def _tried(self, runs: Runs) -> Divergence | Unknown | None:
        answer: Divergence | Unknown | None = None
        for attempt in range(self.tries):
            seen = self.symptom.seen_in(self._anew(runs) if attempt else runs)
            answer = answer if seen is None else seen
            if isinstance(seen, Divergence):
                break
        said = (
            f"could not tell, as {answer.reason}"
            if isinstance(answer, Unknown)
            else "yes"
            if answer
            else "no"
        )
        note(runs, f"{self.symptom}? {said}, in {attempt + 1} of {self.tries} tries")
        return answer

    def _sampled(self, runs: Runs) -> tuple[list[Divergence], int]:
        symptom, hits, tries = self.symptom, list[Divergence](), 0
        # Compiled code that dies without a word may do so of garbage, and then not each time.
        is_garbage = bool(runs.case.settings.xla) and symptom.kind is Kind.CRASH and not symptom.message
        few = _SAMPLE // 2 if is_garbage else _STEADY if may_race(runs.case, symptom.kind) else 2
        # In a fresh process these two take ten seconds and more, and they have been repeated in pooled ones.
        is_slow = runs.fresh and symptom.kind in (Kind.OOM, Kind.HANG)
        while tries < (_STEADY * (not hits) if is_slow else few if len(hits) == tries else _SAMPLE):
            seen = symptom.seen_in(self._anew(runs) if tries else runs)
            hits += [seen] if isinstance(seen, Divergence) else []
            tries += 1
        note(runs, f"{symptom}, how often? {len(hits)} of {tries}")
        return hits, tries

    def _as_it_shifts(self, runs: Runs) -> Symptom:
        """Compiled code may do other harm in each process, and in each run."""
        symptom = self.symptom
        may_shift = (
            runs.case.settings.xla and symptom.kind.serious and symptom.kind not in (Kind.HANG, *COSTS)
        )
        if not may_shift or symptom.is_shifting:
            return symptom
        shifting = Experiment(symptom.shifting())
        others = (shifting.seen_in(replace(runs.again(), fresh=fresh)) for fresh in (False, True))
        seen = [each for each in others if isinstance(each, Divergence)]
        values = {each.actual for each in seen if each.kind is Kind.WRONG_VALUE}
        return shifting.symptom if len({symptom, *map(Symptom.of, seen)}) > 1 or len(values) > 1 else symptom

    def _anew(self, runs: Runs) -> Runs:
        """The baseline need not run again, unless it is its peak that matters: that depends on scheduling."""
        return runs.of(runs.case) if self.symptom.kind is Kind.OOM else runs.again()


def _place(runs: Runs) -> tuple[object, ...]:
    """Runs that share a baseline may still differ in the settings of their optimized sides."""
    return runs.side, runs.fresh, repr(runs.case.settings)


def _answer(seen: Divergence | Unknown | None) -> Answer:
    return seen if isinstance(seen, Unknown) else seen is not None
