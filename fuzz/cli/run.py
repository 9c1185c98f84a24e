"""`grapfuzz run`."""

import importlib.util
import math
import os
import random
import signal
from contextlib import AbstractContextManager
from typing import Annotated

import typer

from grapfuzz.campaign.coordinator import Campaign, Plan
from grapfuzz.campaign.executor import Executor, local_jobs
from grapfuzz.campaign.messages import Setup
from grapfuzz.catalogue import starting_corpus
from grapfuzz.cli import options
from grapfuzz.cli.display import display, summarize
from grapfuzz.cli.output import as_json, conclude, errors, print_json
from grapfuzz.cli.report import write_page
from grapfuzz.corpus.errors import BadInput
from grapfuzz.engines import ENGINES, default_engine
from grapfuzz.generators.focus import focus_named
from grapfuzz.known import load_known
from grapfuzz.store import files
from grapfuzz.store.folder import DEFAULT, Folder

_DEFAULT_SECONDS = 600.0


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
    out: options.Out = DEFAULT,
    fresh: Annotated[bool, typer.Option("--fresh", help="Use no shipped or stored case.")] = False,
    engine: Annotated[
        str | None,
        typer.Option(metavar="|".join(ENGINES), help="What chooses the cases.", show_default="atheris"),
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
    focus = [focus_named(each) for each in focus or ()]
    if engine and engine not in ENGINES:
        raise BadInput(f"--engine takes one of {', '.join(ENGINES)}; not {engine!r}")
    if replay and fresh:
        raise BadInput("--replay runs the stored cases, and --fresh uses none: choose one")
    if cluster and jobs:
        raise BadInput("--cluster runs one job on each of its workers, so it takes no --jobs")
    known_bugs = load_known(known or (), shipped=not no_known)
    options.built(target), options.built(base_target)
    folder = Folder(out)
    setup = Setup(
        random.randrange(1 << 31) if seed is None else seed,
        engine or default_engine(),
        tuple(focus),
        target,
        base_target,
    )
    count = jobs or min(os.cpu_count() or 1, 8)
    pool = _cluster_jobs(setup, cluster) if cluster else local_jobs(setup, count)
    plan = Plan(
        time if time is not None else math.inf if cases else _DEFAULT_SECONDS,
        cases or math.inf,
        fresh,
        # What earlier runs on the folder have replayed of it is in the folder's own corpus.
        seeds=() if fresh or focus else starting_corpus(skip=folder.progress().cases),
        replay=replay,
        recheck=replay or base_target is not None,
        version=_version(target) if cluster else "",
    )
    errors.print(f"Seed {setup.seed}, engine {setup.engine}, jobs {cluster or count}.")

    with pool as executor, display(folder) as audience:
        campaign = Campaign(plan, executor, folder, known_bugs, audience)
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: campaign.stop.set())
        findings = campaign.run()
    tally = campaign.tally
    if tally.faults:
        files.write(
            folder.path / "faults.txt",
            "\n".join(f"{count} times: {fault}" for fault, count in tally.faults.most_common(20)),
        )
    write_page(folder)

    if json:
        cpu_seconds = tally.cpu_seconds + sum(os.times()[:2])
        print_json(
            {
                "cases": tally.cases,
                "valid": tally.valid,
                "seconds": round(tally.seconds, 1),
                "cpu_seconds": round(cpu_seconds, 1),
                "triage_share": round(tally.triage_seconds / max(cpu_seconds, 1), 3),
                "seed": setup.seed,
                "tensorflow": tally.version,
                "untriaged": tally.untriaged,
                "untriaged_serious": tally.untriaged_serious,
                "inconclusive": tally.inconclusive.total(),
                "dismissed": dict(tally.inconclusive),
                "kernel_bugs": tally.kernel_bugs,
                "faults": tally.faults.total(),
                "findings": [
                    as_json(each, folder) | {"found_after": round(each.found_after, 1)} for each in findings
                ],
            }
        )
    else:
        summarize(tally, findings, folder)
    if not tally.is_reliable:
        errors.print(f"grapfuzz: most triages ended in a fault of its own: see {folder.path / 'faults.txt'}")
    conclude(findings, strict=strict, is_sure=tally.is_reliable)


def _version(target: str | None) -> str:
    with options.open_lab(target) as lab:
        return lab.target.version


def _cluster_jobs(setup: Setup, address: str) -> AbstractContextManager[Executor]:
    if importlib.util.find_spec("distributed") is None:
        raise BadInput("--cluster needs Dask: pip install 'grapfuzz[cluster]'")
    from grapfuzz.campaign.cluster import cluster_jobs

    return cluster_jobs(setup, address, errors.print)
