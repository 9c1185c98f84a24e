"""`grapfuzz diagnose`."""

import os
import signal
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from grapfuzz.cli import options
from grapfuzz.cli.output import as_json, conclude, details, errors, print_json, results
from grapfuzz.diagnose import diagnosis
from grapfuzz.diagnose.script import Script, check_script
from grapfuzz.diagnose.search import Blamed
from grapfuzz.findings.known import id_of, load_known
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.ledger import Ledger


def diagnose(
    script: Annotated[
        Path,
        typer.Argument(metavar="SCRIPT.py", help="Any program that uses TensorFlow.", show_default=False),
    ],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="For the script.", show_default=False)
    ] = None,
    timeout: Annotated[
        float, typer.Option(parser=options.duration, metavar="DURATION", help="For one run of the script.")
    ] = "10m",  # type: ignore[assignment]
    runs: Annotated[
        int, typer.Option(min=2, help="Runs that a result must hold in. Raise it for a rare failure.")
    ] = 3,
    out: options.Out = DEFAULT,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Say whether a script goes wrong through the optimizer, and which pass. This runs it many times."""
    check_script(script)
    start, known_bugs = time.monotonic(), load_known(known or (), shipped=not no_known)
    signal.signal(
        signal.SIGTERM, lambda number, _: sys.exit(128 + number)
    )  # So that the script is ended too.
    with options.open_lab(target) as lab:
        folder = Folder(out)
        errors.print(
            f"{script} will run several times, side effects and all: a dozen if it is the optimizer."
        )
        program = Script(lab.python, script, tuple(arguments or ()))
        found = diagnosis.diagnose(lab, program, runs=runs, timeout=timeout, progress=errors.print)
        findings = [Ledger(folder, known_bugs, each.version, fresh=True).add(each) for each in found.findings]
    home = folder.path / "scripts" / script.stem
    diagnosis.keep(home, found)
    blamed = found.blamed
    if json:
        listed = [as_json(each, folder) for each in findings] or (
            [_unreduced(blamed, script, home)] if blamed else []
        )
        print_json(
            {
                "cases": len(found.outcomes),
                "valid": sum(each.succeeded for each in found.outcomes),
                "seconds": round(time.monotonic() - start, 1),
                "cpu_seconds": round(sum(os.times()[:4]), 1),
                "verdict": found.verdict,
                "explanation": found.words,
                "workaround": found.workaround,
                "findings": listed,
            }
        )
    else:
        results.print(f"\n{diagnosis.in_words(found)}")
        for finding in findings:
            results.print(Text("\n") + details(finding, folder))
        results.print(f"\nWhat each run printed: {home}")
    if blamed and not findings:
        raise typer.Exit(int(blamed.difference.kind.serious or strict))
    conclude(findings, strict=strict)


def _unreduced(blamed: Blamed, script: Path, home: Path) -> dict[str, Any]:
    """A finding of which there is no case: the script itself is its repro."""
    kind, guilty = blamed.difference.kind, diagnosis.guilty(blamed)
    return {
        "id": id_of(f"{kind} | {guilty} | {script.stem}"),
        "kind": kind.value,
        "serious": kind.serious,
        "optimizer": "grappler",
        "pass": guilty,
        "rewrite": None,
        "circumstances": [],
        "regression": False,
        "title": f"{guilty} changes what {script.name} does: {blamed.difference.actual}",
        "known": False,
        "path": str(home),
        "ops": [],
        "nodes": 0,
    }
