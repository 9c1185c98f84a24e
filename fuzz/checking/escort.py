"""The part that a caller may take in the examination of a program."""

from grapfuzz.checking.limits import for_case
from grapfuzz.corpus.case import Case
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.sorting import Suspect


class Escort:
    """This one takes none. `reduce` has made some runs already, and keeps each step on disk."""

    # Whether the time until a budget's deadline goes to more inputs.
    fills_the_time = True

    def __init__(self, lab: Lab) -> None:
        self.lab = lab

    def runs_of(self, case: Case) -> Runs:
        return Runs(self.lab, case, limits=for_case(case), is_users=True)

    def suspects(self, suspect: Suspect) -> None:
        """Its reduction is about to begin."""

    def finds(self, finding: Finding) -> None:
        """It comes again when more is known of it. Its case still has its origins."""
