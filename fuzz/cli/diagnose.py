"""`grapfuzz diagnose`."""

import os
import shlex
import signal
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from grapfuzz.checking.acceptance import Lists
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.cli.verdicts import Verdicts
from grapfuzz.diagnose import diagnosis, handover, wording
from grapfuzz.diagnose.conclusions import Blamed, FailsAnyway, findings_of, is_complete
from grapfuzz.diagnose.script import Script, check_script
from grapfuzz.diagnose.subject import Subject
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.where import Where
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.machine import say_that_gpus_are_untested
from grapfuzz.store.folder import DEFAULT


class Device(StrEnum):
    CPU = "CPU"
    GPU = "GPU"


def diagnose(
    script: Annotated[
        Path,
        typer.Argument(metavar="SCRIPT.py", help="A Python script that uses TensorFlow.", show_default=False),
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- ARGS]", help="The arguments to pass to the script.", show_default=False),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(
            parser=options.duration, metavar="DURATION", help="The time limit for one run of the script."
        ),
    ] = "10m",  # type: ignore[assignment]
    runs: Annotated[
        int, typer.Option(min=2, help="How many runs must give the same result. Raise it for a rare failure.")
    ] = 3,
    device: Annotated[
        Device,
        typer.Option(
            case_sensitive=False,
            help="Pass GPU to let the script use your GPU. By default, GPUs are hidden from it.",
        ),
    ] = Device.CPU,
    out: options.Out = DEFAULT,
    known: options.AcceptedFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Find out whether the optimizer breaks a script, and in which pass. The script runs many times."""
    check_script(script)
    start, verdicts = time.monotonic(), Verdicts(out, Lists.of(known or (), shipped=not no_known), strict)
    signal.signal(
        signal.SIGTERM, lambda number, _: sys.exit(128 + number)
    )  # So that the script is ended too.
    with options.open_lab(target) as lab:
        _say_where_it_runs(lab, device)
        errors.print(
            f"{script} will run several times with all its side effects, "
            "about a dozen times if the optimizer is at fault."
        )
        program = Script(lab.python, script, tuple(arguments or ()), uses_a_gpu=device is Device.GPU)
        subject = Subject(lab, program, runs=runs, timeout=timeout, progress=errors.print)
        conclusion = diagnosis.diagnose(subject)
    subject.restore_its_files()
    findings, outcomes = findings_of(conclusion), subject.trials.outcomes
    home = out / "scripts" / script.stem
    blamed = conclusion if isinstance(conclusion, Blamed) else None
    unreduced = [_unreduced(blamed, script, home)] if blamed and not findings else []
    graph = None if findings else handover.graph_behind(conclusion, subject)
    graph_file = handover.place_for(script, out)
    if json:
        print_json(
            {
                "cases": len(outcomes),
                "valid": sum(each.succeeded for each in outcomes),
                "seconds": round(time.monotonic() - start, 1),
                "cpu_seconds": round(sum(os.times()[:4]), 1),
                "verdict": wording.verdict_of(conclusion),
                "reasons": () if isinstance(conclusion, FailsAnyway) else conclusion.reasons,
                "explanation": wording.explanation(conclusion, outcomes),
                "workaround": str(blamed.remedy.workaround) if blamed else "",
                "workaround_verified": blamed and blamed.remedy.is_verified,
                "findings": list(map(verdicts.as_json, findings)) or unreduced,
                "graph": str(graph_file) if graph else None,
            }
        )
    else:
        results.print(f"\n{wording.in_words(conclusion, outcomes)}")
        for finding in findings:
            verdicts.show(finding)
        if blamed:
            results.print(f"\n{wording.workaround_in_words(conclusion)}")
        results.print()
        results.print(f"The output of each run is in: {home}")
        if graph:
            results.print(f"To shrink the graph that fails: grapfuzz reduce {shlex.quote(str(graph_file))}")
    if graph:
        verdicts.write(lambda: handover.hand_over(graph, graph_file))
    verdicts.keep(findings)
    verdicts.write(lambda: wording.keep(home, conclusion, outcomes))
    is_harmed = any(each["serious"] or strict for each in unreduced)
    verdicts.conclude(findings, is_complete=is_complete(conclusion), is_harmed=is_harmed)


def _say_where_it_runs(lab: Lab, device: Device) -> None:
    if device is Device.GPU:
        lab.target.require_a_gpu("--device GPU")
        say_that_gpus_are_untested()
    elif lab.target.has_gpu:
        errors.print("The script runs on the CPU alone. Pass --device GPU to let it use your GPU.")


def _unreduced(blamed: Blamed, script: Path, home: Path) -> dict[str, Any]:
    """A finding of which there is no case: the script itself is its repro."""
    assert blamed.symptom is not None
    (cure,), difference, call = blamed.cures, blamed.symptom.difference, blamed.symptom.call
    return {
        "id": Cause(cure.guilty, blamed.rewrite or "", optimizer=cure.optimizer.name, variant=script.stem).id,
        "kind": difference.kind.value,
        "serious": difference.kind.serious,
        "optimizer": cure.optimizer.name,
        "pass": cure.guilty,
        "rewrite": blamed.rewrite,
        "circumstances": [],
        "regression": False,
        "title": f"{cure.guilty} changes what {script.name} does: {difference.actual}",
        "known": False,
        "unlike": False,
        "accepted": False,
        "path": str(home),
        "ops": [],
        "nodes": 0,
        "where": msgspec.to_builtins(Where(lines=(call.place,) if call and call.place else ())),
    }
