"""Where a campaign's CPU time goes."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from enum import StrEnum


class Stage(StrEnum):
    STARTING = "starting"
    GENERATING = "generating"
    RUNNING = "running"
    JUDGING = "judging"
    GUIDING = "guiding"
    COORDINATING = "coordinating"
    # From here on they are triage.
    RECOGNIZING = "recognizing"
    AUDITING = "auditing"
    NAMING = "naming"
    REDUCING = "reducing"
    WRITING_UP = "writing up"
    RECHECKING = "rechecking"

    @property
    def is_triage(self) -> bool:
        return list(Stage).index(self) >= list(Stage).index(Stage.RECOGNIZING)


class Stopwatch:
    """Each second of the `clock`, which starts with the process, counts for the innermost stage."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._stage, self._mark = clock, Stage.STARTING, 0.0
        self._spent: Counter[Stage] = Counter()

    @contextlib.contextmanager
    def at(self, stage: Stage) -> Iterator[None]:
        outer = self.go_to(stage)
        try:
            yield
        finally:
            self.go_to(outer)

    def go_to(self, stage: Stage) -> Stage:
        """Gives the stage that has ended."""
        ended, now = self._stage, self._clock()
        # The clock goes back when a fork server is replaced.
        self._spent.update({ended: max(now - self._mark, 0)})
        self._stage, self._mark = stage, now
        return ended

    def take(self) -> Counter[Stage]:
        """The seconds since it was last asked."""
        self.go_to(self._stage)
        spent, self._spent = self._spent, Counter()
        return spent
