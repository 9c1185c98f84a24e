"""The suspects that wait for triage, the most urgent first."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph
from grapfuzz.corpus.kinds import Kind
from grapfuzz.engines.packing import packed, unpacked
from grapfuzz.findings.cause import UNLIKE, Cause
from grapfuzz.triage.sorting import Context, Suspect

# Each experiment on one of these takes a second or more.
_SLOW = (Kind.OOM, Kind.SLOW, Kind.HANG, Kind.LEAK)
_NO_CASE = Case(Graph((), ()))


class _Waiting(NamedTuple):
    patience: tuple[int, ...]
    outline: Suspect
    packed: bytes


class Backlog:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []

    @property
    def outlines(self) -> list[Suspect]:
        """The suspects that wait, without their cases."""
        return [each.outline for each in self._waiting]

    def add(self, suspects: Iterable[Suspect]) -> None:
        for each in suspects:
            outline = replace(each, case=_NO_CASE, divergence=replace(each.divergence, variant=None))
            self._waiting.append(_Waiting(_patience(each), outline, packed(each)))
        self._waiting.sort(key=lambda each: each.patience)

    def take(self, under_way: Collection[Cause | None], *, only_serious: bool = False) -> Suspect | None:
        """Not a second one of a cause: it will be a repeat once the first is done."""
        for index, suspect in enumerate(self.outlines):
            is_due = suspect.divergence.kind.serious or not only_serious
            if is_due and (suspect.cause is None or suspect.cause not in under_way):
                return unpacked(self._waiting.pop(index).packed, Suspect)
        return None

    def take_repeats(self, named: Mapping[str, Kind]) -> Iterator[Suspect]:
        """Those whose cause has got a finding while they waited."""
        is_repeat = Context(named).has_named
        repeats = [each.packed for each in self._waiting if is_repeat(each.outline)]
        self._waiting = [each for each in self._waiting if not is_repeat(each.outline)]
        return (unpacked(each, Suspect) for each in repeats)


def is_regression(suspect: Suspect) -> bool:
    return bool(suspect.cause and suspect.cause.is_regression)


def _patience(suspect: Suspect) -> tuple[int, ...]:
    kind = suspect.divergence.kind
    is_listed = bool(suspect.cause and suspect.cause.variant == UNLIKE)
    return not is_regression(suspect), not kind.serious, is_listed, kind in _SLOW, suspect.case.size
