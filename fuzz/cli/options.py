"""The options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.cli.output import errors
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets import interpreter

_TARGET = "An interpreter's path, a wheel, a release such as 2.18.1, or nightly."

Target = Annotated[
    str | None, typer.Option(help=f"The TensorFlow to test. {_TARGET}", show_default="this one")
]
Targets = Annotated[
    list[str], typer.Option("--target", help=f"A TensorFlow to try; give it several times. {_TARGET}")
]
Out = Annotated[Path, typer.Option(help="The output folder.", metavar="DIR")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object on standard output, and nothing else there.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Let minor findings fail the run too.")]
KnownFiles = Annotated[
    list[Path] | None, typer.Option("--known", help="A list of known bugs of your own.", metavar="FILE")
]
NoKnown = Annotated[bool, typer.Option("--no-known", help="Ignore the shipped list of known bugs.")]

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(text: str) -> float:
    """Seconds, from "90", "90s", "10m" or "1h30m"."""
    parts = re.findall(r"(\d+(?:\.\d+)?)([smhd]?)", text.lower())
    if not parts or "".join(map("".join, parts)) != text.lower().replace(" ", ""):
        raise typer.BadParameter(f"{text!r} is no duration such as 90s, 10m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def built(target: str | None) -> Path:
    return interpreter(target, errors.print)


def open_lab(target: str | None) -> Lab:
    return Lab(built(target))
