"""The suspects that wait for triage, the most urgent first."""

from collections.abc import Collection, Iterable, Mapping

from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.known import shipped_causes
from grapfuzz.triage.sorting import Suspect, is_among

# Each experiment on one of these takes a second or more.
_SLOW = (Kind.OOM, Kind.HANG, Kind.LEAK)


class Backlog:
    def __init__(self) -> None:
        self.waiting: list[Suspect] = []

    def add(self, suspects: Iterable[Suspect]) -> None:
        self.waiting = sorted((*self.waiting, *suspects), key=_patience)

    def take(self, under_way: Collection[Cause | None], *, only_serious: bool = False) -> Suspect | None:
        """Not a second one of a cause: it will be a repeat once the first is done."""
        for index, suspect in enumerate(self.waiting):
            is_due = suspect.divergence.kind.serious or not only_serious
            if is_due and (suspect.cause is None or suspect.cause not in under_way):
                return self.waiting.pop(index)
        return None

    def take_repeats(self, named: Mapping[str, Kind]) -> list[Suspect]:
        """Those whose cause has got a finding while they waited."""
        repeats = [each for each in self.waiting if is_among(each, named)]
        self.waiting = [each for each in self.waiting if not is_among(each, named)]
        return repeats


def is_regression(suspect: Suspect) -> bool:
    return bool(suspect.cause and suspect.cause.is_regression)


def _patience(suspect: Suspect) -> tuple[int, ...]:
    kind = suspect.divergence.kind
    needs_reducing = not is_among(suspect, shipped_causes())
    return not is_regression(suspect), needs_reducing, not kind.serious, kind in _SLOW, suspect.case.size
