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

A_BUILD = (
    "Give the path of an interpreter, a virtual environment or a wheel; a release such as 2.18.1; "
    "`nightly`; or a nightly's version."
)
OWN_BUILD = "the TensorFlow installed beside grapfuzz"

Target = Annotated[
    str | None, typer.Option(help=f"The TensorFlow to test. {A_BUILD}", show_default=OWN_BUILD)
]
Targets = Annotated[
    list[str] | None, typer.Option("--target", help=f"A TensorFlow to try. May be repeated. {A_BUILD}")
]
Out = Annotated[Path, typer.Option(help="The output folder.", metavar="DIR")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object on standard output, and nothing else there.")
]
Strict = Annotated[
    bool,
    typer.Option("--strict", help="Let minor findings, such as a loss of precision, fail the command too."),
]
KnownFiles = Annotated[
    list[Path] | None,
    typer.Option("--known", help="Your own list of known bugs, in TOML. May be repeated.", metavar="FILE"),
]
AcceptedFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--known", help="A list of the bugs that you accept. Any other fails the command.", metavar="FILE"
    ),
]
NoKnown = Annotated[bool, typer.Option("--no-known", help="Ignore the shipped list of known bugs.")]
DebugLog = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Append a line to this file for each experiment that triage runs."),
]
Cases = Annotated[int | None, typer.Option(min=1, help="Stop after this many test cases.")]
Seed = Annotated[
    int | None, typer.Option(min=0, help="The seed of the random generator.", show_default="random")
]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="How many cases to run in parallel.",
        show_default="as many as fit the cores and memory, up to 8",
    ),
]
Focus = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="Concentrate on a pass (remapper), a rewrite (ConvertPowStage), an op (Cumsum), "
        "a kind of finding (leak) or a feature (loops). May be repeated.",
    ),
]
Fresh = Annotated[
    bool,
    typer.Option("--fresh", help="Ignore the shipped corpus, and the output folder's cases and findings."),
]
Engine = Annotated[
    str | None,
    typer.Option(
        metavar="|".join(ENGINES),
        help="How to choose cases: guided follows coverage, atheris lets libFuzzer pick the cases to mutate, "
        "and random uses no feedback.",
        show_default=DEFAULT_ENGINE,
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run one job on each worker of the Dask scheduler at this address."),
]
Diff = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Aim most new cases at the code that this diff of TensorFlow touches."),
]


class Optimizer(StrEnum):
    GRAPPLER = "grappler"
    XLA = "xla"


Tested = Annotated[Optimizer, typer.Option(case_sensitive=False, help="The optimizer to test.")]


def duration(text: str) -> float:
    """Seconds, from "90", "90s", "10m" or "1h30m"."""
    # The library takes one number with its unit. In "1h30" the second could be minutes or seconds.
    parts = re.split(r"(?<=[a-z]) *(?=\d)", text.lower())
    with contextlib.suppress(humanfriendly.InvalidTimespan):
        if len(parts) == 1 or parts[-1][-1].isalpha():
            return sum(map(humanfriendly.parse_timespan, parts))
    raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 10m or 1h30m")


def built(target: str | None) -> Path:
    return interpreter(target, errors.print)


def open_lab(target: str | None) -> Lab:
    return Lab(built(target))
