"""What the batch loop asks of an engine, and the engine that needs no feedback."""

from collections.abc import Callable
from typing import Protocol

from grapfuzz.corpus.case import Case
from grapfuzz.engines.reach import Reach


class Engine(Protocol):
    def next_case(self, index: int) -> Case:
        """`index` picks the case if it is a generated one. No two calls in a campaign share it."""

    def feedback(self, reach: Reach, *, wasted: bool) -> None:
        """For the case just given. It was `wasted` if it was invalid or hit a bug that is already known."""

    def adopt(self, case: Case, reach: Reach) -> None:
        """Take in a corpus entry from disk or from another job, without running it again."""

    def cpu_seconds(self) -> float:
        """Spent outside this process."""

    def close(self) -> None: ...


class RandomEngine:
    """Blind generation."""

    def __init__(self, fresh: Callable[[int], Case]) -> None:
        self._fresh = fresh

    def next_case(self, index: int) -> Case:
        return self._fresh(index)

    def feedback(self, reach: Reach, *, wasted: bool) -> None:
        pass

    def adopt(self, case: Case, reach: Reach) -> None:
        pass

    def cpu_seconds(self) -> float:
        return 0.0

    def close(self) -> None:
        pass
