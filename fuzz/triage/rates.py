"""Races are real bugs: measure how often one strikes, and how often to run it."""

import dataclasses
import math

from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.symptom import Symptom

_FIRST_TRIES = 3
_RACE_TRIES = 12
_MISS_RATE = 0.02


def rate(runs: Runs, symptom: Symptom) -> tuple[int, int]:
    """Hits and tries."""
    once = dataclasses.replace(symptom, tries=1)

    def hits(tries: int) -> int:
        return sum(once.shown_by(runs.again()) is not None for _ in range(tries))

    # In a fresh process these two take ten seconds and more, and they have been repeated in pooled ones.
    if runs.fresh and symptom.kind in (Kind.OOM, Kind.HANG):
        return hits(1), 1
    first = hits(_FIRST_TRIES)
    return (
        (first, _FIRST_TRIES)
        if first == _FIRST_TRIES
        else (first + hits(_RACE_TRIES - _FIRST_TRIES), _RACE_TRIES)
    )


def repeats(hits: int, tries: int) -> int:
    """How often to run a race so as to miss it seldom, even if its rate is half of what was seen."""
    return 1 if hits == tries else math.ceil(math.log(_MISS_RATE) / math.log(1 - hits / tries / 2))
