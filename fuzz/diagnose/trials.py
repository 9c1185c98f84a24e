"""The runs of one script, each made when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.switches import Switches


@dataclass(frozen=True)
class Trials:
    # It is given the switches and the draw.
    run: Callable[[Switches, int], Outcome]
    # Runs of one draw meet the same random numbers.
    draw: int = 0
    # Of all draws, in the order in which they were made.
    outcomes: list[Outcome] = field(default_factory=list)
    _made: dict[tuple[Switches, int], list[Outcome]] = field(default_factory=dict)

    def of_draw(self, draw: int) -> "Trials":
        return replace(self, draw=draw)

    def made(self, switches: Switches) -> list[Outcome]:
        return self._made.setdefault((switches, self.draw), [])

    def outcome(self, switches: Switches, index: int = 0) -> Outcome:
        alike = self.made(switches)
        while len(alike) <= index:
            alike.append(self.run(switches, self.draw))
            self.outcomes.append(alike[-1])
        return alike[index]
