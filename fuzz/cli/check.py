"""`grapfuzz check`, `grapfuzz reduce` and `grapfuzz corpus add`: the commands that take a user's model."""

import math
import os
import re
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from msgspec.structs import replace
from rich.text import Text

from grapfuzz.cli import options
from grapfuzz.cli.output import as_json, conclude, details, errors, print_json, results
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.validate import missing_from
from grapfuzz.finding import Finding
from grapfuzz.known import Known, load_known
from grapfuzz.models.cut import pieces
from grapfuzz.models.feeds import Feeds, read_feeds
from grapfuzz.models.load import cases_of
from grapfuzz.models.sources import Source, sources
from grapfuzz.models.verdict import Answer, Verdict, answer, in_words, overall
from grapfuzz.oracles.lab import Lab
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.records import Entry
from grapfuzz.triage.reduce.reducer import Budget

_CHECK_SECONDS = 45.0
_MIB = {"k": 2**-10, "": 1, "m": 1, "g": 2**10, "t": 2**20}
_TAKEN = (
    "A SavedModel, GraphDef, MetaGraph, .keras file, file.py:function, case or finding, or a folder of these."
)


def _mebibytes(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(?:i?b)?)?", text.lower())
    if match is None or not float(match[1]):
        raise typer.BadParameter(f"{text!r} is no size such as 64M or 2GiB")
    return math.ceil(float(match[1]) * _MIB[match[2] or ""])


Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help=_TAKEN, show_default=False)]
FeedsFile = Annotated[
    Path | None,
    typer.Option("--feeds", metavar="FILE", help="Inputs by name: .npz or .json.", show_default="made up"),
]
Fetches = Annotated[
    list[str] | None,
    typer.Option("--fetch", metavar="NAME", help="A tensor or node to run.", show_default="the outputs"),
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="For the nodes that name none, such as XLA_CPU.")
]
MemoryCap = Annotated[
    int | None,
    typer.Option(parser=_mebibytes, metavar="SIZE", help="On TensorFlow's CPU allocator, such as 512M."),
]


@dataclass(frozen=True)
class _Request:
    """What to load, and how to run it."""

    sources: list[Source]
    feeds: Feeds | None
    fetches: Sequence[str]
    device: str | None = None
    memory_cap: int | None = None

    @staticmethod
    def of(
        paths: Sequence[str],
        out: Path,
        feeds: Path | None,
        fetches: list[str] | None,
        device: str | None = None,
        memory_cap: int | None = None,
    ) -> "_Request":
        found = [source for path in paths for source in sources(path, out / "findings")]
        return _Request(found, read_feeds(feeds) if feeds else None, fetches or (), device, memory_cap)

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


def check(
    paths: Paths,
    feeds: FeedsFile = None,
    fetch: Fetches = None,
    device: Device = None,
    memory_cap: MemoryCap = None,
    out: options.Out = DEFAULT,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Say whether the optimizer changes what a model does. This runs it, so check only what you trust."""
    request = _Request.of(paths, out, feeds, fetch, device, memory_cap)
    _report(
        request,
        _CHECK_SECONDS,
        out,
        load_known(known or (), shipped=not no_known),
        target,
        strict=strict,
        json=json,
    )


def reduce(
    paths: Paths,
    time: Annotated[
        float,
        typer.Option(parser=options.duration, metavar="DURATION", help="CPU time for each finding, at most."),
    ] = "10m",  # type: ignore[assignment]
    feeds: FeedsFile = None,
    fetch: Fetches = None,
    device: Device = None,
    memory_cap: MemoryCap = None,
    out: options.Out = DEFAULT,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Shrink a model that diverges to a script of a few nodes, without its weights or its layers' names."""
    request = _Request.of(paths, out, feeds, fetch, device, memory_cap)
    _report(
        request, time, out, load_known(known or (), shipped=not no_known), target, strict=strict, json=json
    )


def add(
    paths: Paths,
    feeds: FeedsFile = None,
    fetch: Fetches = None,
    out: options.Out = DEFAULT,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Cut a model into small cases for later runs to mutate. A case file is added whole."""
    request, added = _Request.of(paths, out, feeds, fetch), 0
    folder = Folder(out)
    with options.open_lab(target) as lab:
        for source in request.sources:
            for _, case in cases_of(lab, source, request.feeds, request.fetches):
                for piece in [case] if source.is_case else pieces(lab, case):
                    folder.add_to_corpus(Entry(piece))
                    added += 1
    if json:
        print_json({"cases": added})
    else:
        results.print(f"Added {added} case{'s' * (added != 1)} to {out / 'corpus'}")


def _report(
    request: _Request,
    seconds: float,
    out: Path,
    known: Known,
    target: str | None,
    *,
    strict: bool,
    json: bool,
) -> NoReturn:
    start = time.monotonic()
    answers: list[tuple[str, Answer]] = []
    found: list[tuple[str, Finding]] = []
    with options.open_lab(target) as lab:
        lab.warm_up(onednn=False)
        lab.warm_up(onednn=True)
        with errors.status("Loading..."):
            cases = request.cases(lab)
        folder = Folder(out)
        ledger = Ledger(folder, known, lab.target.version, fresh=True)
        for label, case in cases:
            with errors.status("Starting...") as status:
                given = answer(
                    lab,
                    case,
                    Budget(cpu_seconds=seconds),
                    progress=lambda doing: status.update(Text(doing.capitalize() + "...")),
                )
            # The folder keeps the smallest case of a bug, which may be another model's.
            stored = [ledger.add(finding) for finding in given.findings]
            answers.append((label, given))
            found += [(label, finding) for finding in stored]
            if not json:
                _show(label, case, given, stored, folder)
        cpu_seconds = lab.cpu_seconds() + sum(os.times()[:2])
    if json:
        print_json(
            {
                "cases": len(answers),
                "valid": sum(not given.failure for _, given in answers),
                "seconds": round(time.monotonic() - start, 1),
                "cpu_seconds": round(cpu_seconds, 1),
                "verdict": overall(given for _, given in answers),
                "reasons": list(dict.fromkeys(each for _, given in answers for each in given.reasons)),
                "findings": [as_json(finding, folder) | {"source": label} for label, finding in found],
                "sources": [
                    {
                        "source": label,
                        "verdict": given.verdict,
                        "failure": given.failure,
                        "notes": given.notes,
                        "reasons": given.reasons,
                    }
                    for label, given in answers
                ],
            }
        )
    is_sure = all(given.verdict is not Verdict.INCONCLUSIVE for _, given in answers)
    conclude([finding for _, finding in found], strict=strict, is_sure=is_sure)


def _show(label: str, case: Case, given: Answer, findings: list[Finding], folder: Folder) -> None:
    results.print(label, style="bold")
    for line in in_words(case, given):
        results.print(f"  {line}")
    for finding in findings:
        results.print(Text("\n") + details(finding, folder))
        results.print(f"      Workaround, which switches off {' and '.join(finding.cure)}:")
        results.print(textwrap.indent(finding.workaround.rstrip(), " " * 8))
