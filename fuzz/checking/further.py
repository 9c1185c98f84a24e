"""What the time is spent on once a program has been through its variants: more elements, and more inputs."""

import math
from collections.abc import Callable, Iterable, Iterator

from grapfuzz.checking.datasets import is_endless, steps_of_the_first_epoch, window
from grapfuzz.checking.examine import Examination
from grapfuzz.checking.trial import Trial
from grapfuzz.checking.variants import further_variants
from grapfuzz.corpus.case import MOST_DRAINED, Case
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.budget import Budget

# Without a deadline, a dataset gets this. More inputs get what the variants have left of a number of runs,
# which is lower for a larger program. So the same inputs are tried on every machine.
_FOR_A_DATASET = Budget(cpu_seconds=60)
_MOST_RUNS, _MOST_RUNS_TIMES_NODES = 80, 8000
_LEAST_OF_THE_ENDLESS = 1000


class Further:
    """The user's `deadline` is by `time.monotonic`. Make it before the program's first run."""

    def __init__(self, lab: Lab, examination: Examination, deadline: float, nodes: int) -> None:
        self._lab, self._examination, self._has_deadline = lab, examination, math.isfinite(deadline)
        self._for_a_dataset = Budget(deadline=deadline) if self._has_deadline else _FOR_A_DATASET
        for_inputs = Budget(runs=min(_MOST_RUNS, _MOST_RUNS_TIMES_NODES / nodes))
        self._is_spent = (Budget(deadline=deadline) if self._has_deadline else for_inputs).opened(lab)

    def inputs(self, rounds: Iterable[Iterable[Case]]) -> Iterator[list[Trial]]:
        """Each round has the same new inputs for each optimizer that the program is judged against."""
        pending = iter(rounds)
        while not self._is_spent() and (cases := next(pending, None)) is not None:
            for case in cases:
                yield self._examination.of(further_variants(case, self._lab.target))

    def elements(self, case: Case, first: list[Trial]) -> tuple[int, list[Trial], bool]:
        """Read a dataset on. Gives the elements compared, the last trials, and whether time ran out."""
        is_spent: Callable[[], bool] = self._for_a_dataset.opened(self._lab)
        count, trials, most = min(each.elements for each in first), first, None
        while all(map(_is_full, trials)):
            if most is None:
                most = self._enough_of(case)
            if count >= most or is_spent():
                return count, trials, math.isinf(most) and not is_endless(self._lab, case)
            later = window(case, count, max(each.element_bytes for each in trials))
            trials = self._examination.of(further_variants(later, self._lab.target))
            count += min(each.elements for each in trials)
        return count, trials, False

    def _enough_of(self, case: Case) -> float:
        """An endless dataset is read through the rows that it holds, or for all the time that was given."""
        if self._has_deadline or not is_endless(self._lab, case):
            return math.inf
        return max(_LEAST_OF_THE_ENDLESS, *(each.shape[0] if each.shape else 0 for each in tensors(case)), 0)


def _is_full(trial: Trial) -> bool:
    """Whether both sides gave an element in each call of the first epoch."""
    return trial.elements == MOST_DRAINED * steps_of_the_first_epoch(trial.variant.case)
