"""`grapfuzz check`, `grapfuzz reduce` and `grapfuzz corpus add`: the commands that take a user's model."""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NoReturn

import humanfriendly
import typer
from rich.text import Text

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer, overall
from grapfuzz.checking.wording import in_words, workaround_in_words
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.cli.verdicts import Verdicts
from grapfuzz.corpus.words import counted
from grapfuzz.loading.request import Request, Unreadable, add_to_corpus, checked
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.triage.log import log_to
from grapfuzz.triage.reduce.reducer import Budget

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
    time: Annotated[
        float | None,
        typer.Option(
            parser=options.duration,
            metavar="DURATION",
            help="Spend this long: on all of a dataset, and then on more made-up inputs.",
            show_default="a few inputs",
        ),
    ] = None,
    feeds: FeedsFile = None,
    fetch: Fetches = None,
    device: Device = None,
    memory_cap: MemoryCap = None,
    optimizer: Optimizer = None,
    without: Without = None,
    out: options.Out = DEFAULT,
    known: options.AcceptedFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    debug_log: options.DebugLog = None,
    json: options.Json = False,
) -> None:
    """Say whether the optimizer changes what a model does. This runs it, so check only what you trust."""
    log_to(debug_log)
    request = Request.of(paths, out, feeds, fetch, device, memory_cap, Question.of(optimizer, without or ()))
    verdicts = Verdicts(out, Lists.of(known or (), shipped=not no_known), strict)
    _report(
        request,
        verdicts,
        target,
        for_a_finding=_CHECK_SECONDS,
        in_all=math.inf if time is None else time,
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
    known: options.AcceptedFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    debug_log: options.DebugLog = None,
    json: options.Json = False,
) -> None:
    """Shrink a model that diverges to a script of a few nodes, without its weights or its layers' names."""
    log_to(debug_log)
    request = Request.of(paths, out, feeds, fetch, device, memory_cap, Question.of(optimizer, without or ()))
    verdicts = Verdicts(out, Lists.of(known or (), shipped=not no_known), strict)
    _report(request, verdicts, target, for_a_finding=time, in_all=math.inf, json=json)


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
    verdicts: Verdicts,
    target: str | None,
    *,
    for_a_finding: float,
    in_all: float,
    json: bool,
) -> NoReturn:
    """`for_a_finding` are CPU seconds. The seconds `in_all` are by the clock, and the models share them."""
    start, answers = time.monotonic(), list[tuple[str, Answer]]()
    with options.open_lab(target) as lab:
        lab.warm_up(onednn=False)
        lab.warm_up(onednn=True)
        with _progress("loading"):
            loaded = request.loaded(lab)
        for index, each in enumerate(loaded):
            if isinstance(each, Unreadable):
                errors.print(f"grapfuzz: {each.label}: {each.cause}")
                given = Answer(reasons=(f"it cannot be read: {each.cause}",))
            else:
                now = time.monotonic()
                budget = Budget(
                    cpu_seconds=for_a_finding, deadline=now + (start + in_all - now) / (len(loaded) - index)
                )
                with _progress(each.label) as progress:
                    given = checked(lab, each, request.question, budget, progress)
            answers.append((each.label, given))
            if not json:
                _show(each.label, given, verdicts)
                verdicts.keep(given.findings)
        cpu_seconds = lab.cpu_seconds() + sum(os.times()[:2])
    findings = [finding for _, given in answers for finding in given.findings]
    if json:
        seconds = {"seconds": round(time.monotonic() - start, 1), "cpu_seconds": round(cpu_seconds, 1)}
        print_json(_as_json(answers, verdicts) | seconds)
        verdicts.keep(findings)
    verdicts.conclude(
        findings,
        is_complete=all(given.is_complete for _, given in answers),
        is_readable=not any(isinstance(each, Unreadable) for each in loaded),
    )


def _as_json(answers: list[tuple[str, Answer]], verdicts: Verdicts) -> dict[str, Any]:
    return {
        "cases": len(answers),
        "valid": sum(bool(given.compared or given.findings) and not given.failure for _, given in answers),
        "verdict": overall(given for _, given in answers),
        "reasons": list(dict.fromkeys(each for _, given in answers for each in given.reasons)),
        "findings": [
            verdicts.as_json(each) | {"source": label} for label, given in answers for each in given.findings
        ],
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


def _show(label: str, given: Answer, verdicts: Verdicts) -> None:
    results.print(label, style="bold")
    for line in in_words(given):
        results.print(f"  {line}")
    for finding in given.findings:
        verdicts.show(finding)
        for line in workaround_in_words(finding, lambda cure: f"--without {','.join(cure)}"):
            results.print(f"      {line}")
