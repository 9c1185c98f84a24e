"""The options that several commands share."""

import contextlib
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import humanfriendly
import typer

from grapfuzz.cli.output import errors
from grapfuzz.engines import DEFAULT_ENGINE, ENGINES
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.environments import interpreter

A_BUILD = "An interpreter's path, a wheel, a release such as 2.18.1, nightly, or a nightly's version."

Target = Annotated[
    str | None, typer.Option(help=f"The TensorFlow to test. {A_BUILD}", show_default="this one")
]
Targets = Annotated[
    list[str] | None, typer.Option("--target", help=f"A TensorFlow to try; give it several times. {A_BUILD}")
]
Out = Annotated[Path, typer.Option(help="The output folder.", metavar="DIR")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object on standard output, and nothing else there.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Let minor findings fail the run too.")]
KnownFiles = Annotated[
    list[Path] | None, typer.Option("--known", help="A list of known bugs of your own.", metavar="FILE")
]
AcceptedFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--known", help="A list of the bugs that you accept. Any other fails the command.", metavar="FILE"
    ),
]
NoKnown = Annotated[bool, typer.Option("--no-known", help="Ignore the shipped list of known bugs.")]
DebugLog = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Append each experiment of triage, and its answer.")
]
Cases = Annotated[int | None, typer.Option(min=1, help="Stop after this many cases.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Where generation starts.", show_default="random")]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=1, help="Cases to run at once.", show_default="as many as fit the cores and memory, up to 8"
    ),
]
Focus = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A pass, a rewrite, an op, a kind of finding or a feature."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Use no shipped or stored case.")]
Engine = Annotated[
    str | None,
    typer.Option(metavar="|".join(ENGINES), help="What chooses the cases.", show_default=DEFAULT_ENGINE),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler: one job on each of its workers.")
]
Diff = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A diff of TensorFlow's source: aim most cases at what it touches."),
]


class Optimizer(StrEnum):
    GRAPPLER = "grappler"
    XLA = "xla"


Tested = Annotated[Optimizer, typer.Option(case_sensitive=False, help="What to test.")]


def duration(text: str) -> float:
    """Seconds, from "90", "90s", "10m" or "1h30m"."""
    # The library takes one number with its unit. In "1h30" the second could be minutes or seconds.
    parts = re.split(r"(?<=[a-z]) *(?=\d)", text.lower())
    with contextlib.suppress(humanfriendly.InvalidTimespan):
        if len(parts) == 1 or parts[-1][-1].isalpha():
            return sum(map(humanfriendly.parse_timespan, parts))
    raise typer.BadParameter(f"{text!r} is no duration such as 90s, 10m or 1h30m")


def built(target: str | None) -> Path:
    return interpreter(target, errors.print)


def open_lab(target: str | None) -> Lab:
    return Lab(built(target))
