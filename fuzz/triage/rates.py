"""Races are real bugs: measure how often one strikes, and how often to run it."""

import dataclasses
import math

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.symptom import Symptom, anew

# The tries for each question about what may be a race, even if it has never missed.
LEAST_TRIES = 2
_MOST_TRIES = 8
_RACE_TRIES = 12
_MISS_RATE = 0.02


def may_race(case: Case, kind: Kind) -> bool:
    return kind is Kind.LEAK or (case.settings.threads > 1 and kind is not Kind.OOM)


def reproduced(runs: Runs, symptom: Symptom, *, careful: bool = False) -> Symptom | None:
    """The symptom, with the number of tries that each question about it is to get."""
    symptom = _as_it_shifts(runs, symptom)
    hits, tries = rate(runs, symptom)
    if symptom.kind is Kind.OOM:  # A peak that is seldom that high is the scheduler's doing.
        return dataclasses.replace(symptom, tries=LEAST_TRIES) if 2 * len(hits) >= tries else None
    if not hits:
        return None
    enough = repeats(len(hits), tries)
    # Under XLA a try may take two processes and a second.
    enough = enough if careful and not runs.case.settings.xla else min(enough, _MOST_TRIES)
    # A name rests on each miss, and a race that struck three times of three may still miss.
    least = (_MOST_TRIES if careful else LEAST_TRIES) if may_race(runs.case, symptom.kind) else 1
    return dataclasses.replace(symptom, tries=max(enough, least))


def _as_it_shifts(runs: Runs, symptom: Symptom) -> Symptom:
    """Compiled code may do other harm in each process, and in each run."""
    if (
        not (runs.case.settings.xla and symptom.kind.serious)
        or symptom.kind is Kind.HANG
        or symptom.is_shifting
    ):
        return symptom
    shifting = dataclasses.replace(symptom, tries=1, is_shifting=True)
    others = (dataclasses.replace(runs.again(), fresh=fresh) for fresh in (False, True))
    seen = list(filter(None, map(shifting.shown_by, others)))
    symptoms = {Symptom(symptom.kind, symptom.detail), *map(Symptom.of, seen)}
    values = {each.actual for each in seen if each.kind is Kind.WRONG_VALUE}
    return shifting if len(symptoms) > 1 or len(values) > 1 else symptom


def rate(runs: Runs, symptom: Symptom) -> tuple[list[Divergence], int]:
    """The hits, and the number of tries: a few while all of them hit, and else a dozen."""
    once, hits, tries = dataclasses.replace(symptom, tries=1), list[Divergence](), 0
    # Compiled code that dies may do so of garbage, and then not each time.
    dies = bool(runs.case.settings.xla) and symptom.kind is Kind.CRASH
    few = 6 if dies else 3 if may_race(runs.case, symptom.kind) else 2
    # In a fresh process these two take ten seconds and more, and they have been repeated in pooled ones.
    is_slow = runs.fresh and symptom.kind in (Kind.OOM, Kind.HANG)
    while tries < (3 if is_slow else few if len(hits) == tries else _RACE_TRIES) and not (is_slow and hits):
        if shown := once.shown_by(anew(runs, symptom.kind) if tries else runs):
            hits.append(shown)
        tries += 1
    return hits, tries


def repeats(hits: int, tries: int) -> int:
    """How often to run a race so as to miss it seldom, even if its rate is half of what was seen."""
    return 1 if hits == tries else math.ceil(math.log(_MISS_RATE) / math.log(1 - hits / tries / 2))
