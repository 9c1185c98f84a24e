"""The suspects that wait for triage, the most urgent first."""

from collections.abc import Collection, Iterable, Mapping

from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import UNLIKE, Cause
from grapfuzz.triage.sorting import Context, Suspect

# Each experiment on one of these takes a second or more.
_SLOW = (Kind.OOM, Kind.SLOW, Kind.HANG, Kind.LEAK)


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
        is_repeat = Context(named).has_named
        repeats = list(filter(is_repeat, self.waiting))
        self.waiting = [each for each in self.waiting if not is_repeat(each)]
        return repeats


def is_regression(suspect: Suspect) -> bool:
    return bool(suspect.cause and suspect.cause.is_regression)


def _patience(suspect: Suspect) -> tuple[int, ...]:
    kind = suspect.divergence.kind
    is_listed = bool(suspect.cause and suspect.cause.variant == UNLIKE)
    return not is_regression(suspect), not kind.serious, is_listed, kind in _SLOW, suspect.case.size
