"""The results of one model as they stand, shown to the user and kept on disk after each test."""

import dataclasses
from collections.abc import Callable, Sequence

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.words import counted
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.result import Result
from grapfuzz.reduce.shelf import Shelf
from grapfuzz.triage.budget import Budget, Crew


class Tracker:
    """`deadline` is by `time.monotonic`. Each of the `helpers` tries one more candidate at a time."""

    def __init__(
        self, shelf: Shelf, helpers: Sequence[Lab], deadline: float, progress: Callable[[str], None]
    ) -> None:
        self.shelf, self.progress = shelf, progress
        self.budget = Budget(deadline=deadline, crew=Crew(helpers, self.tested))
        # By name, the unfinished one too.
        self.results: dict[str, Result] = {}
        self.tests = 0
        self._current: Result | None = None

    def begin(self, result: Result | None) -> None:
        """None is for a reduction whose result is not wanted."""
        self._current = result
        if result:
            self.results[result.name] = result
            self.shelf.step(result)

    def resumed(self, name: str, start: Runs, shows: Callable[[Runs], bool]) -> Runs:
        """From where an earlier reduction has left off, if that is smaller and still shows it."""
        left = self.shelf.left_off(name)
        return start.of(left) if left and left.size <= start.case.size and shows(start.of(left)) else start

    def tested(self, best: Case) -> None:
        self.tests += 1
        self.progress(f"{counted(best.size, 'node')} left, {counted(self.tests, 'test')} made")
        if current := self._current:
            self.begin(current if best is current.case else dataclasses.replace(current, case=best))

    def finish(self, result: Result, *, steps: str = "") -> None:
        """It takes the place of the result whose name is `steps`, which by default is its own."""
        steps, self._current = steps or result.name, None
        self.results.pop(steps, None)
        self.results[result.name] = result
        if not (result.is_minimal or result.is_private):  # The next reduction goes on from the last step.
            self.shelf.flush()
        self.shelf.put(result)
        if result.is_minimal and not result.is_private:
            self.shelf.drop_steps(steps)

    def drop(self, name: str) -> None:
        """It has turned out to be no failure."""
        self._current = None
        self.results.pop(name, None)
        self.shelf.drop_steps(name)
