"""From what a user asks for to a finished campaign, with its report in the folder."""

import contextlib
import importlib.util
import math
import random
import signal
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from humanfriendly import format_size
from msgspec.structs import replace

from grapfuzz.campaign.coordinator import Audience, Campaign, Plan
from grapfuzz.campaign.diffs import Touched, touched_by
from grapfuzz.campaign.executor import Executor, local_jobs
from grapfuzz.campaign.messages import Setup
from grapfuzz.campaign.tally import Tally
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.engines import DEFAULT_ENGINE, ENGINES
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known
from grapfuzz.findings.shipped_cases import comparing_corpus, starting_corpus
from grapfuzz.generators.focus import focus_named
from grapfuzz.oracles.lab import Lab, machine
from grapfuzz.reports.account import Run
from grapfuzz.reports.wording import scrubbed
from grapfuzz.store import files
from grapfuzz.store.folder import Folder
from grapfuzz.store.page import write_page
from grapfuzz.targets.environments import check_target, interpreter
from grapfuzz.triage.log import log_to

_DEFAULT_SECONDS = 600.0
_MOST_JOBS = 8
# What one job holds with its workers, for each TensorFlow that it runs.
_JOB_BYTES = 2_500_000_000
_MOST_FAULTS_KEPT = 20
# A change can also break a rewrite that it does not touch.
_AIMED_AT_A_DIFF = 2 / 3


@dataclass(frozen=True)
class Request:
    """The options of `run` and `compare`. None leaves one to its default."""

    seconds: float | None = None
    cases: int | None = None
    seed: int | None = None
    jobs: int | None = None
    focus: tuple[str, ...] = ()
    engine: str | None = None
    target: str | None = None
    base_target: str | None = None
    cluster: str | None = None
    fresh: bool = False
    replay: bool = False
    optimizer: str = "grappler"
    diff: Path | None = None
    grows_corpus: bool = True
    strict: bool = False
    debug_log: Path | None = None
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def setup(self) -> Setup:
        """Raises BadInput for options that do not go together."""
        if self.engine and self.engine not in ENGINES:
            raise BadInput(f"--engine takes one of {', '.join(ENGINES)}; not {self.engine!r}")
        if self.replay and self.fresh:
            raise BadInput("--replay runs the stored cases, and --fresh uses none: choose one")
        if self.cluster and self.jobs:
            raise BadInput("--cluster runs one job on each of its workers, so it takes no --jobs")
        if self.cluster and self.debug_log:
            raise BadInput("--debug-log cannot be used with --cluster, whose jobs cannot write a local file")
        log_to(self.debug_log)
        check_target(self.target)
        check_target(self.base_target)
        focus = [focus_named(each, self.optimizer) for each in self.focus]
        touched = touched_by(self.diff, self.optimizer) if self.diff else Touched()
        return Setup(
            random.randrange(1 << 31) if self.seed is None else self.seed,
            self.engine or DEFAULT_ENGINE,
            tuple(dict.fromkeys((*focus, *touched.focus))),
            self.target,
            self.base_target,
            optimizer=self.optimizer,
            aimed_share=_AIMED_AT_A_DIFF if touched.focus else 1.0,
            grows_corpus=self.grows_corpus,
            functions=touched.functions if self.base_target else (),
            debug_log=self.debug_log,
        )


@dataclass(frozen=True)
class Result:
    run: Run
    tally: Tally
    findings: list[Finding]


def launch(request: Request, setup: Setup, folder: Folder, known: Known, audience: Audience) -> Result:
    """A signal ends it early, and in good order. However it ends, the folder says so."""
    run = Run(started=request.started, optimizer=setup.optimizer, focus=setup.focus, seed=setup.seed)
    folder.record_runs(run)
    try:
        result = _fuzz(request, setup, run, folder, known, audience)
    except Exception as error:
        with contextlib.suppress(Fault):  # The disk may be what has failed.
            (run,) = [each for each in folder.last_runs() if each.started == run.started] or [run]
            folder.record_runs(replace(run, failure=scrubbed(str(error) or repr(error))))
            write_page(folder)
        raise
    folder.record_runs(result.run)
    write_page(folder)
    return result


def _fuzz(
    request: Request, setup: Setup, run: Run, folder: Folder, known: Known, audience: Audience
) -> Result:
    for each in (request.target, request.base_target):
        interpreter(each, audience.note)
    count = request.jobs or jobs_that_fit(setup)
    pool = _cluster_jobs(setup, request.cluster, audience) if request.cluster else local_jobs(setup, count)
    plan = _plan(request, run, audience)
    audience.note(f"Seed {setup.seed}, engine {setup.engine}, jobs {request.cluster or count}.")
    if not request.cluster and (free := machine.memory()) < count * _bytes_per_job(setup):
        audience.note(
            f"Only {format_size(free)} of memory is free, and each job may need "
            f"{format_size(_bytes_per_job(setup))}. If the kernel kills a worker, its case is not judged."
        )
    if request.diff:
        audience.note(
            f"The change touches {', '.join(setup.focus) or 'no pass, rewrite or op in particular'}."
        )
    with pool as executor:
        campaign = Campaign(plan, executor, folder, known, audience)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: campaign.stop.set())
        findings, tally = campaign.run(), campaign.tally
    if faults := tally.faults.most_common(_MOST_FAULTS_KEPT):
        files.write(folder.path / "faults.txt", "\n".join(f"{times} times: {each}" for each, times in faults))
    ended = replace(tally.entered_in(run), failure=tally.doubt, stopped=campaign.stop.is_set())
    return Result(ended, tally, findings)


def jobs_that_fit(setup: Setup) -> int:
    """One job for each core that this process may use, as far as the memory goes."""
    return max(1, min(machine.cores(), machine.memory() // _bytes_per_job(setup), _MOST_JOBS))


def _bytes_per_job(setup: Setup) -> int:
    return _JOB_BYTES * (2 if setup.base_target else 1)


def _plan(request: Request, run: Run, audience: Audience) -> Plan:
    version, usual = "", math.inf if request.cases else _DEFAULT_SECONDS
    if request.cluster:
        with Lab(interpreter(request.target, audience.note)) as lab:
            version = lab.target.version
    return Plan(
        usual if request.seconds is None else request.seconds,
        request.cases or math.inf,
        request.fresh,
        seeds=_seeds(request),
        replay=request.replay,
        recheck=request.replay or request.base_target is not None,
        grows_corpus=request.grows_corpus,
        strict=request.strict,
        version=version,
        run=run,
    )


def _seeds(request: Request) -> tuple[Case, ...]:
    if request.fresh:
        return ()
    if request.base_target:
        return comparing_corpus(request.optimizer)
    return () if request.focus else starting_corpus(request.optimizer)


def _cluster_jobs(setup: Setup, address: str, audience: Audience) -> AbstractContextManager[Executor]:
    if importlib.util.find_spec("distributed") is None:
        raise BadInput("--cluster needs Dask: pip install 'grapfuzz[cluster]'")
    from grapfuzz.campaign.cluster import cluster_jobs

    return cluster_jobs(setup, address, audience.note)
