"""What a reduction or a search may spend, and who takes part in it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import Case
from grapfuzz.oracles.lab import Lab


@dataclass(frozen=True)
class Crew:
    # Each tries one more candidate at the same time.
    helpers: Sequence[Lab] = ()
    # After each test of a candidate it is shown the simplest case so far.
    watch: Callable[[Case], None] = lambda _: None


ALONE = Crew()


@dataclass(frozen=True)
class Budget:
    """For a reduction or a search. Only a deadline, which a user sets, depends on the machine's load."""

    # As the Lab counts them.
    runs: float = math.inf
    cpu_seconds: float = math.inf
    # By `time.monotonic`.
    deadline: float = math.inf
    crew: Crew = ALONE

    def opened(self, lab: Lab) -> Callable[[], bool]:
        """Says whether it is spent, counting from now."""

        def clock() -> float:
            return time.process_time() + lab.cpu_seconds() if math.isfinite(self.cpu_seconds) else 0.0

        runs, seconds = lab.runs + self.runs, clock() + self.cpu_seconds
        return lambda: lab.runs >= runs or clock() >= seconds or time.monotonic() >= self.deadline
