"""What the lists of known bugs mean for a user's own program."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known, labelled, load_known
from grapfuzz.triage.naming import HARMS


@dataclass(frozen=True)
class Lists:
    """A known bug gives wrong answers too. The shipped list only labels it, and the user's own accepts it."""

    labels: Known
    own: Known

    @staticmethod
    def of(files: Iterable[Path] = (), *, shipped: bool = True) -> "Lists":
        paths = list(files)
        return Lists(load_known(paths, shipped=shipped), load_known(paths, shipped=False))

    def as_met(self, finding: Finding) -> Finding:
        """Labelled, and of the kind that it is in the user's program. Its smallest case may do other harm."""
        finding, kind = labelled(finding, self.labels), finding.where.kind or finding.kind
        return replace(finding, kind=kind, title=finding.title.replace(HARMS[finding.kind], HARMS[kind]))

    def accepts(self, finding: Finding) -> bool:
        return labelled(self.as_met(finding), self.own).known

    def fails(self, finding: Finding, *, strict: bool = False) -> bool:
        return (finding.is_serious or strict) and not self.accepts(finding)
