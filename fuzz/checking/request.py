"""What a user asks to have checked, and the checking of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.checking.cut import pieces
from grapfuzz.checking.feeds import Feeds, read_feeds
from grapfuzz.checking.load import cases_of
from grapfuzz.checking.sources import Source, sources
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.target import missing_from
from grapfuzz.examination.question import Question
from grapfuzz.examination.verdict import Answer, answer
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.where import Where
from grapfuzz.oracles.lab import Lab
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.records import Entry
from grapfuzz.triage.reduce.reducer import Budget


@dataclass(frozen=True)
class Request:
    """What to load, and how to run it."""

    sources: list[Source]
    feeds: Feeds | None
    fetches: Sequence[str]
    device: str | None = None
    memory_cap: int | None = None
    question: Question = Question()

    @staticmethod
    def of(
        paths: Sequence[str],
        out: Path,
        feeds: Path | None,
        fetches: list[str] | None,
        device: str | None = None,
        memory_cap: int | None = None,
        question: Question = Question(),
    ) -> "Request":
        found = [source for path in paths for source in sources(path, out / "findings")]
        return Request(
            found, read_feeds(feeds) if feeds else None, fetches or (), device, memory_cap, question
        )

    def cases(self, lab: Lab) -> list[tuple[str, Case]]:
        """All at once, so that bad input is told before the long part begins."""
        loaded = (each for source in self.sources for each in cases_of(lab, source, self.feeds, self.fetches))
        return [(label, self._set_up(lab, case)) for label, case in loaded]

    def _set_up(self, lab: Lab, case: Case) -> Case:
        device = re.sub(r".*(/|device:)", "", self.device or case.settings.device).upper()
        settings = replace(
            case.settings,
            device=f"{device}:0" if device and ":" not in device else device,
            memory_cap_mib=self.memory_cap or case.settings.memory_cap_mib,
        )
        case = replace(case, settings=settings)
        if lack := missing_from(lab.target, case):
            raise BadInput(f"{lack}; its devices are {', '.join(lab.target.devices)}")
        return case


@dataclass(frozen=True)
class Checked:
    label: str
    answer: Answer
    # As the folder keeps them: with the smallest case of each bug, which may be another model's.
    findings: list[Finding]


def checked(
    lab: Lab,
    label: str,
    case: Case,
    question: Question,
    seconds: float,
    ledger: Ledger,
    progress: Callable[[str], None],
) -> Checked:
    given = answer(lab, case, Budget(cpu_seconds=seconds), question=question, progress=progress)
    return Checked(label, given, [kept(ledger, each) for each in given.findings])


def kept(ledger: Ledger, finding: Finding) -> Finding:
    """A finding's folder is made to be shared, so the user's names stay out of it."""
    return replace(ledger.add(replace(finding, where=Where())), where=finding.where)


def add_to_corpus(lab: Lab, request: Request, folder: Folder) -> int:
    """Gives the number of cases. A model is cut into small ones, and a case file is added whole."""
    added = 0
    for source in request.sources:
        for _, case in cases_of(lab, source, request.feeds, request.fetches):
            for piece in [case] if source.is_case else pieces(lab, case):
                folder.add_to_corpus(Entry(piece))
                added += 1
    return added
