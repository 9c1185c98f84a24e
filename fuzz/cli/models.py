"""What the commands that take a user's model share: their options, their progress and their answers."""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import humanfriendly
import typer
from rich.text import Text

from grapfuzz.checking.verdict import Answer, Verdict
from grapfuzz.checking.wording import workaround_in_words
from grapfuzz.cli.output import errors, results
from grapfuzz.cli.verdicts import Verdicts
from grapfuzz.findings.finding import Finding
from grapfuzz.loading.request import Unreadable
from grapfuzz.oracles.lab import Lab

_SECONDS_BETWEEN_LINES = 10.0
_TAKEN = (
    "A SavedModel, GraphDef, MetaGraph, .keras or .h5 file, file.py:function, case or finding, "
    "or a folder of these."
)


def _mebibytes(text: str) -> int:
    with contextlib.suppress(humanfriendly.InvalidSize):
        if size := humanfriendly.parse_size(f"{text}M" if text[-1:].isdigit() else text, binary=True):
            return math.ceil(size / (1 << 20))
    raise typer.BadParameter(f"{text!r} is not a size such as 64M or 2GiB")


Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help=_TAKEN, show_default=False)]
FeedsFile = Annotated[
    Path | None,
    typer.Option(
        "--feeds",
        metavar="FILE",
        help="A .npz or .json file that holds the inputs by name.",
        show_default="made up",
    ),
]
Fetches = Annotated[
    list[str] | None,
    typer.Option(
        "--fetch",
        metavar="NAME",
        help="A tensor to fetch or a node to run. May be repeated.",
        show_default="the outputs",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The graph's ConfigProto, as text or binary.")
]
Device = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The device for nodes that do not name one, such as XLA_CPU or GPU."),
]
MemoryCap = Annotated[
    int | None,
    typer.Option(
        parser=_mebibytes, metavar="SIZE", help="A memory limit for TensorFlow's CPU allocator, such as 512M."
    ),
]
Optimizer = Annotated[
    str | None,
    typer.Option(
        metavar="grappler|xla",
        help="The optimizer to check. Pass xla to see whether the model stays correct when compiled.",
        show_default="what the model runs under",
    ),
]
Without = Annotated[
    list[str] | None,
    typer.Option(metavar="PASS", help="Check the model with this pass switched off. May be repeated."),
]


def unreadable(model: Unreadable) -> Answer:
    errors.print(f"grapfuzz: {model.label}: {model.cause}")
    return Answer(reasons=(f"it cannot be read: {model.cause}",))


def show_finding(finding: Finding, verdicts: Verdicts, home: Path | None = None) -> None:
    verdicts.show(finding, home)
    for line in workaround_in_words(finding, lambda cure: f"--without {','.join(cure)}"):
        results.print(f"      {line}")


def cost(start: float, labs: Sequence[Lab]) -> dict[str, float]:
    cpu_seconds = sum(each.cpu_seconds() for each in labs) + sum(os.times()[:2])
    return {"seconds": round(time.monotonic() - start, 1), "cpu_seconds": round(cpu_seconds, 1)}


def as_json(answers: Sequence[tuple[str, Answer, Verdict]], findings: list[dict[str, Any]]) -> dict[str, Any]:
    """Each answer comes with the label of its model, and with its verdict."""
    return {
        "cases": len(answers),
        "valid": sum(bool(given.compared or given.findings) and not given.failure for _, given, _ in answers),
        "verdict": min((verdict for _, _, verdict in answers), key=list(Verdict).index),
        "reasons": list(dict.fromkeys(each for _, given, _ in answers for each in given.reasons)),
        "findings": findings,
        "sources": [
            {
                "source": label,
                "verdict": verdict,
                "compared": list(map(dataclasses.asdict, given.compared)),
                "failure": given.failure,
                "notes": given.notes,
                "reasons": given.reasons,
            }
            for label, given, verdict in answers
        ],
    }


@contextlib.contextmanager
def progress(
    subject: str, seconds_between_lines: float = _SECONDS_BETWEEN_LINES
) -> Iterator[Callable[[str], None]]:
    """One live line on a terminal, and in a log a plain line now and then."""
    due = time.monotonic() + seconds_between_lines

    def update(doing: str) -> None:
        nonlocal due
        status.update(Text(f"{subject}: {doing}..."))
        if not errors.is_terminal and time.monotonic() > due:
            due = time.monotonic() + seconds_between_lines
            errors.print(f"{subject}: {doing}...")

    with errors.status(Text(f"{subject}...")) as status:
        yield update
