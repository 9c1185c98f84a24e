"""`grapfuzz compare`."""

from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.campaign.launch import Request
from grapfuzz.cli import options
from grapfuzz.cli.campaigns import conduct
from grapfuzz.corpus.errors import BadInput
from grapfuzz.store.folder import DEFAULT, Folder

_DEFAULT_SECONDS = 120.0


def compare(
    base: Annotated[
        str,
        typer.Argument(
            help=f"The TensorFlow before the change. {options.A_BUILD} "
            "`last` means the version that the output folder was last fuzzed on."
        ),
    ],
    target: Annotated[
        str | None, typer.Argument(help="The TensorFlow after the change.", show_default=options.OWN_BUILD)
    ] = None,
    time: Annotated[
        float | None,
        typer.Option(
            parser=options.duration,
            metavar="DURATION",
            help="How long to compare, such as 90s, 10m or 8h.",
            show_default="2m, or no limit with --cases",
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
    cluster: options.Cluster = None,
    debug_log: options.DebugLog = None,
    json: options.Json = False,
) -> None:
    """Compare two builds of TensorFlow, and report regressions, fixes and changes to optimized graphs."""
    request = Request(
        seconds=_DEFAULT_SECONDS if time is None and cases is None else time,
        cases=cases,
        seed=seed,
        jobs=jobs,
        target=target,
        base_target=_last_fuzzed(out, optimizer.value) if base == "last" else base,
        focus=tuple(focus or ()),
        engine=engine,
        cluster=cluster,
        fresh=fresh,
        optimizer=optimizer.value,
        diff=diff,
        strict=strict,
        debug_log=debug_log,
        grows_corpus=False,
    )
    conduct(request, out, known or (), no_known=no_known, json=json)


def _last_fuzzed(out: Path, optimizer: str) -> str:
    progress = Folder(out, create=False).progress()
    if version := progress.of(optimizer).version or progress.version:
        return version
    raise BadInput(f"{out}: nothing has been fuzzed in this folder, so there is no last build")
