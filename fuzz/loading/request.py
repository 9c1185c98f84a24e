"""What a user asks to have checked, and the checking of it."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer, answer
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known
from grapfuzz.findings.where import Where
from grapfuzz.loading.config import Config
from grapfuzz.loading.cut import pieces
from grapfuzz.loading.feeds import Feeds, read_feeds
from grapfuzz.loading.load import USUAL, Loaded, Manner, load
from grapfuzz.loading.sources import Source, sources
from grapfuzz.oracles.lab import Lab
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.records import Entry
from grapfuzz.triage.budget import Budget


@dataclass(frozen=True)
class Unreadable:
    label: str
    cause: str


@dataclass(frozen=True)
class Request:
    """What to load, and how to run it."""

    sources: list[Source]
    feeds: Feeds | None
    fetches: Sequence[str]
    device: str | None = None
    memory_cap: int | None = None
    question: Question = Question()
    config: Path | None = None

    @staticmethod
    def of(
        paths: Sequence[str],
        out: Path,
        feeds: Path | None,
        fetches: list[str] | None,
        device: str | None = None,
        memory_cap: int | None = None,
        question: Question = Question(),
        config: Path | None = None,
    ) -> "Request":
        found = [source for path in paths for source in sources(path, out / "findings")]
        return Request(
            found, read_feeds(feeds) if feeds else None, fetches or (), device, memory_cap, question, config
        )

    def loaded(self, lab: Lab, manner: Manner = USUAL) -> list[Loaded | Unreadable]:
        """All at once, so that bad input is told before the long part begins. A lone one raises."""
        found: list[Loaded | Unreadable] = []
        config = Config.read(lab, self.config) if self.config else Config({})
        for source in self.sources:
            try:
                signatures = load(lab, source, self.feeds, self.fetches, manner)
                found += [self._set_up(lab, each, config) for each in signatures]
            except BadInput as error:
                if len(self.sources) == 1:
                    raise
                found.append(Unreadable(source.label, str(error).removeprefix(f"{source.label}: ")))
        return found

    def _set_up(self, lab: Lab, loaded: Loaded, config: Config) -> Loaded:
        case = loaded.case
        device = re.sub(r".*(/|device:)", "", self.device or case.settings.device).upper()
        settings = replace(
            config.applied(case.settings),
            device=f"{device}:0" if device and ":" not in device else device,
            memory_cap_mib=self.memory_cap or case.settings.memory_cap_mib,
        )
        case = replace(case, settings=settings)
        if lack := missing_from(lab.target, case):
            raise BadInput(f"{lack}; its devices are {', '.join(lab.target.devices)}")
        notes = [f"These fields of the config are not applied: {', '.join(config.unused)}."] * bool(
            config.unused
        )
        if lab.target.has_gpu and not case.uses_a_gpu:
            notes.append("The model ran only on the CPU. Pass --device GPU to run it on your GPU.")
        return Loaded(loaded.label, case, dataclasses.replace(loaded.provenance, notes=tuple(notes)))


def checked(
    lab: Lab, loaded: Loaded, question: Question, budget: Budget, progress: Callable[[str], None]
) -> Answer:
    try:
        return answer(
            lab, loaded.case, budget, question=question, provenance=loaded.provenance, progress=progress
        )
    except Fault as fault:  # The other models can still have their verdicts.
        return Answer(reasons=(f"grapfuzz itself failed on it: {fault.last_line}",))


def keep(out: Path, findings: Iterable[Finding], known: Known) -> None:
    """A finding's folder is made to be shared, so the user's names stay out of it."""
    folder = Folder(out)
    for finding in findings:
        Ledger(folder, known, finding.version, fresh=True).add(replace(finding, where=Where()))


def add_to_corpus(lab: Lab, request: Request, folder: Folder) -> int:
    """Gives the number of cases. A model is cut into small ones, and a case file is added whole."""
    added = 0
    for source in request.sources:
        for loaded in load(lab, source, request.feeds, request.fetches):
            for piece in [loaded.case] if source.is_case else pieces(lab, loaded.case):
                folder.add_to_corpus(Entry(piece))
                added += 1
    return added
