"""`grapfuzz run`."""

from typing import Annotated

import typer

from grapfuzz.campaign.launch import Request
from grapfuzz.cli import options
from grapfuzz.cli.campaigns import conduct
from grapfuzz.store.folder import DEFAULT


def run(
    time: Annotated[
        float | None,
        typer.Option(
            parser=options.duration,
            metavar="DURATION",
            help="How long to fuzz, such as 90s, 10m or 8h.",
            show_default="10m, or no limit with --cases",
        ),
    ] = None,
    cases: options.Cases = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    focus: options.Focus = None,
    diff: options.Diff = None,
    optimizer: options.Tested = options.Optimizer.GRAPPLER,
    out: options.Out = DEFAULT,
    fresh: options.Fresh = False,
    engine: options.Engine = None,
    known: options.KnownFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    base_target: Annotated[
        str | None,
        typer.Option(help="Report only the bugs that this other TensorFlow lacks, as `compare` does."),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="First run the stored findings and the whole corpus again.")
    ] = False,
    cluster: options.Cluster = None,
    debug_log: options.DebugLog = None,
    json: options.Json = False,
) -> None:
    """Fuzz an optimizer, and write a reduced case, a script and an issue draft for each bug found."""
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
        strict=strict,
        debug_log=debug_log,
    )
    conduct(request, out, known or (), no_known=no_known, json=json)
