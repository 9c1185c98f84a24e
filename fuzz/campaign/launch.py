"""From what a user asks for to a finished campaign, with its report in the folder."""

import importlib.util
import math
import os
import random
import signal
from contextlib import AbstractContextManager
from dataclasses import dataclass

from grapfuzz.campaign.coordinator import Audience, Campaign, Plan
from grapfuzz.campaign.executor import Executor, local_jobs
from grapfuzz.campaign.messages import Setup
from grapfuzz.campaign.tally import Tally
from grapfuzz.corpus.errors import BadInput
from grapfuzz.engines import ENGINES, default_engine
from grapfuzz.findings.catalogue import starting_corpus
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known
from grapfuzz.generators.focus import focus_named
from grapfuzz.oracles.lab import Lab
from grapfuzz.store import files
from grapfuzz.store.folder import Folder
from grapfuzz.store.page import write_page
from grapfuzz.targets.environments import interpreter

_DEFAULT_SECONDS = 600.0
_MOST_JOBS = 8
_MOST_FAULTS_KEPT = 20


@dataclass(frozen=True)
class Request:
    """The options of `grapfuzz run`. None leaves one to its default."""

    seconds: float | None
    cases: int | None
    seed: int | None
    jobs: int | None
    focus: tuple[str, ...]
    engine: str | None
    target: str | None
    base_target: str | None
    cluster: str | None
    fresh: bool
    replay: bool
    optimizer: str

    def setup(self) -> Setup:
        """Raises BadInput for options that do not go together."""
        if self.engine and self.engine not in ENGINES:
            raise BadInput(f"--engine takes one of {', '.join(ENGINES)}; not {self.engine!r}")
        if self.replay and self.fresh:
            raise BadInput("--replay runs the stored cases, and --fresh uses none: choose one")
        if self.cluster and self.jobs:
            raise BadInput("--cluster runs one job on each of its workers, so it takes no --jobs")
        seed = random.randrange(1 << 31) if self.seed is None else self.seed
        focus = tuple(focus_named(each, self.optimizer) for each in self.focus)
        return Setup(
            seed,
            self.engine or default_engine(),
            focus,
            self.target,
            self.base_target,
            optimizer=self.optimizer,
        )


def launch(
    request: Request, setup: Setup, folder: Folder, known: Known, audience: Audience
) -> tuple[Tally, list[Finding]]:
    """A signal ends it early, and in good order."""
    count = request.jobs or min(os.cpu_count() or 1, _MOST_JOBS)
    pool = _cluster_jobs(setup, request.cluster, audience) if request.cluster else local_jobs(setup, count)
    plan = _plan(request, folder, audience)
    audience.note(f"Seed {setup.seed}, engine {setup.engine}, jobs {request.cluster or count}.")
    with pool as executor:
        campaign = Campaign(plan, executor, folder, known, audience)
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: campaign.stop.set())
        findings = campaign.run()
    if faults := campaign.tally.faults.most_common(_MOST_FAULTS_KEPT):
        files.write(folder.path / "faults.txt", "\n".join(f"{times} times: {each}" for each, times in faults))
    write_page(folder)
    return campaign.tally, findings


def _plan(request: Request, folder: Folder, audience: Audience) -> Plan:
    version, usual = "", math.inf if request.cases else _DEFAULT_SECONDS
    if request.cluster:
        with Lab(interpreter(request.target, audience.note)) as lab:
            version = lab.target.version
    return Plan(
        usual if request.seconds is None else request.seconds,
        request.cases or math.inf,
        request.fresh,
        # What earlier runs on the folder have replayed of it is in the folder's own corpus.
        seeds=() if request.fresh or request.focus else starting_corpus(skip=folder.progress().cases),
        replay=request.replay,
        recheck=request.replay or request.base_target is not None,
        version=version,
        optimizer=request.optimizer,
    )


def _cluster_jobs(setup: Setup, address: str, audience: Audience) -> AbstractContextManager[Executor]:
    if importlib.util.find_spec("distributed") is None:
        raise BadInput("--cluster needs Dask: pip install 'grapfuzz[cluster]'")
    from grapfuzz.campaign.cluster import cluster_jobs

    return cluster_jobs(setup, address, audience.note)
