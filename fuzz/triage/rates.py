"""Races are real bugs: measure how often one strikes, and how often to run it."""

import dataclasses
import math

from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.symptom import Symptom

_FIRST_TRIES = 3
_RACE_TRIES = 12
_MISS_RATE = 0.02


def rate(runs: Runs, symptom: Symptom) -> tuple[list[Divergence], int]:
    """The hits, and the number of tries."""
    once, hits, tries = dataclasses.replace(symptom, tries=1), list[Divergence](), 0
    # In a fresh process these two take ten seconds and more, and they have been repeated in pooled ones.
    is_slow = runs.fresh and symptom.kind in (Kind.OOM, Kind.HANG)
    while tries < (_FIRST_TRIES if is_slow or len(hits) == tries else _RACE_TRIES) and not (is_slow and hits):
        tries += 1
        if shown := once.shown_by(once.anew(runs)):
            hits.append(shown)
    return hits, tries


def repeats(hits: int, tries: int) -> int:
    """How often to run a race so as to miss it seldom, even if its rate is half of what was seen."""
    return 1 if hits == tries else math.ceil(math.log(_MISS_RATE) / math.log(1 - hits / tries / 2))
