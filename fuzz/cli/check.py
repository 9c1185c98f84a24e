"""`grapfuzz check`, `grapfuzz reduce` and `grapfuzz corpus add`: the commands that take a user's model."""

import contextlib
import dataclasses
import math
import os
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, NoReturn

import humanfriendly
import typer
from rich.text import Text

from grapfuzz.checking.request import Checked, Request, add_to_corpus, checked
from grapfuzz.cli import options
from grapfuzz.cli.output import as_json, conclude, details, errors, headline, print_json, results
from grapfuzz.corpus.words import counted
from grapfuzz.examination.question import Question
from grapfuzz.examination.verdict import Verdict, overall
from grapfuzz.examination.wording import in_words, still_wrong, where_in_words
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known, load_known
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.ledger import Ledger

_CHECK_SECONDS = 45.0
_SECONDS_BETWEEN_LINES = 10.0
_TAKEN = (
    "A SavedModel, GraphDef, MetaGraph, .keras or .h5 file, file.py:function, case or finding, "
    "or a folder of these."
)


def _mebibytes(text: str) -> int:
    with contextlib.suppress(humanfriendly.InvalidSize):
        if size := humanfriendly.parse_size(f"{text}M" if text[-1:].isdigit() else text, binary=True):
            return math.ceil(size / (1 << 20))
    raise typer.BadParameter(f"{text!r} is no size such as 64M or 2GiB")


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
Optimizer = Annotated[
    str | None,
    typer.Option(
        metavar="grappler|xla",
        help="xla asks whether it would still be right if it were compiled.",
        show_default="what the model runs under",
    ),
]
Without = Annotated[
    list[str] | None, typer.Option(metavar="PASS", help="Judge it as it runs with this pass off.")
]


def check(
    paths: Paths,
    feeds: FeedsFile = None,
    fetch: Fetches = None,
    device: Device = None,
    memory_cap: MemoryCap = None,
    optimizer: Optimizer = None,
    without: Without = None,
    out: options.Out = DEFAULT,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Say whether the optimizer changes what a model does. This runs it, so check only what you trust."""
    request = Request.of(paths, out, feeds, fetch, device, memory_cap, Question.of(optimizer, without or ()))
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
    optimizer: Optimizer = None,
    without: Without = None,
    out: options.Out = DEFAULT,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Shrink a model that diverges to a script of a few nodes, without its weights or its layers' names."""
    request = Request.of(paths, out, feeds, fetch, device, memory_cap, Question.of(optimizer, without or ()))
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
    request, folder = Request.of(paths, out, feeds, fetch), Folder(out)
    with options.open_lab(target) as lab:
        added = add_to_corpus(lab, request, folder)
    if json:
        print_json({"cases": added})
    else:
        results.print(f"Added {counted(added, 'case')} to {out / 'corpus'}")


def _report(
    request: Request,
    seconds: float,
    out: Path,
    known: Known,
    target: str | None,
    *,
    strict: bool,
    json: bool,
) -> NoReturn:
    start = time.monotonic()
    done: list[Checked] = []
    with options.open_lab(target) as lab:
        lab.warm_up(onednn=False)
        lab.warm_up(onednn=True)
        with _progress("loading"):
            cases = request.cases(lab)
        folder = Folder(out)
        ledger = Ledger(folder, known, lab.target.version, fresh=True)
        for label, case in cases:
            with _progress(label) as progress:
                done.append(checked(lab, label, case, request.question, seconds, ledger, progress))
            if not json:
                _show(done[-1], folder)
        cpu_seconds = lab.cpu_seconds() + sum(os.times()[:2])
    answers = [(each.label, each.answer) for each in done]
    found = [(each.label, finding) for each in done for finding in each.findings]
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
                        "compared": list(map(dataclasses.asdict, given.compared)),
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


@contextlib.contextmanager
def _progress(subject: str) -> Iterator[Callable[[str], None]]:
    """One live line on a terminal, and in a log a plain line now and then."""
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def update(doing: str) -> None:
        nonlocal due
        status.update(Text(f"{subject}: {doing}..."))
        if not errors.is_terminal and time.monotonic() > due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            errors.print(f"{subject}: {doing}...")

    with errors.status(Text(f"{subject}...")) as status:
        yield update


def _show(done: Checked, folder: Folder) -> None:
    results.print(done.label, style="bold")
    for line in in_words(done.answer):
        results.print(f"  {line}")
    for finding in done.findings:
        show_finding(finding, folder)
        results.print(f"      Workaround; try it with --without {','.join(finding.cure)}:")
        results.print(textwrap.indent(finding.workaround.rstrip(), " " * 8))
    for line in still_wrong(done.findings):
        results.print(f"  {line}", style="bold")


def show_finding(finding: Finding, folder: Folder) -> None:
    """In the user's model first, and then reduced."""
    results.print(Text("\n") + headline(finding))
    for line in where_in_words(finding.where):
        results.print(f"      {line}")
    results.print("      On the smallest graph that shows it:")
    for detail in details(finding, folder).split()[1:]:
        results.print(Text("  ") + detail)
