"""`grapfuzz run`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.campaign.launch import Request, launch
from grapfuzz.cli import options
from grapfuzz.cli.display import display, summarize
from grapfuzz.cli.output import as_json, conclude, errors, print_json
from grapfuzz.engines import DEFAULT_ENGINE, ENGINES
from grapfuzz.findings.known import load_known
from grapfuzz.store.folder import DEFAULT, Folder


def run(
    time: Annotated[
        float | None,
        typer.Option(
            parser=options.duration,
            metavar="DURATION",
            help="Such as 90s, 10m or 8h.",
            show_default="10m, or none with --cases",
        ),
    ] = None,
    cases: Annotated[int | None, typer.Option(min=1, help="Stop after this many cases.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Where generation starts.", show_default="random")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Cases to run at once.", show_default="one a core, up to 8")
    ] = None,
    focus: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A pass, a rewrite, a kind of finding or a feature."),
    ] = None,
    diff: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A diff of TensorFlow's source: aim most cases at what it touches."
        ),
    ] = None,
    optimizer: Annotated[
        options.Optimizer, typer.Option(case_sensitive=False, help="What to test.")
    ] = options.Optimizer.GRAPPLER,
    out: options.Out = DEFAULT,
    fresh: Annotated[bool, typer.Option("--fresh", help="Use no shipped or stored case.")] = False,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(ENGINES),
            help="What chooses the cases.",
            show_default=DEFAULT_ENGINE,
        ),
    ] = None,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    base_target: Annotated[
        str | None, typer.Option(help="Count as new only what this TensorFlow does not show.")
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="First run the stored findings and the whole corpus again.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler: one job on each of its workers.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Fuzz, and turn each divergence into a reduced finding with its script and issue draft."""
    request = Request(
        time,
        cases,
        seed,
        jobs,
        tuple(focus or ()),
        engine,
        target,
        base_target,
        cluster,
        fresh,
        replay,
        optimizer.value,
        diff,
    )
    setup, known_bugs = request.setup(), load_known(known or (), shipped=not no_known)
    folder = Folder(out)
    with display(folder) as audience:
        result = launch(request, setup, folder, known_bugs, audience)
    tally, findings, problem = result.tally, result.findings, result.run.problem
    if json:
        cpu_seconds = tally.cpu_seconds + sum(os.times()[:2])
        print_json(
            {
                "cases": tally.cases,
                "valid": tally.valid,
                "seconds": round(tally.seconds, 1),
                "cpu_seconds": round(cpu_seconds, 1),
                "triage_share": round(tally.triage_seconds / max(cpu_seconds, 1), 3),
                "optimizer": setup.optimizer,
                "seed": setup.seed,
                "tensorflow": tally.version,
                "untriaged": tally.untriaged,
                "untriaged_serious": tally.untriaged_serious,
                "inconclusive": tally.inconclusive.total(),
                "dismissed": dict(tally.inconclusive),
                "kernel_bugs": tally.kernel_bugs,
                "faults": tally.faults.total(),
                "damaged": folder.account().damaged,
                "problem": problem or None,
                "findings": [
                    as_json(each, folder.path) | {"found_after": round(each.found_after, 1)}
                    for each in findings
                ],
            }
        )
    else:
        summarize(tally, findings, folder)
    if problem:
        errors.print(f"grapfuzz: {problem}")
    conclude(findings, strict=strict, is_sure=not problem)
