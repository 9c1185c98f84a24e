"""`grapfuzz reduce`."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer, Verdict, without_users_nodes
from grapfuzz.checking.wording import in_words
from grapfuzz.cli import models, options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.cli.verdicts import Verdicts
from grapfuzz.corpus.errors import BadInput, Interrupted
from grapfuzz.corpus.op_traits import op_of
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.words import abridged, counted
from grapfuzz.diagnose import handover
from grapfuzz.diagnose.script import Script, check_script
from grapfuzz.diagnose.subject import Subject
from grapfuzz.loading.load import Loaded, Manner
from grapfuzz.loading.request import Request, Unreadable
from grapfuzz.loading.sources import Source
from grapfuzz.oracles.lab import Lab
from grapfuzz.reduce.clock import Clock
from grapfuzz.reduce.command import Command
from grapfuzz.reduce.failure import Wanted
from grapfuzz.reduce.patience import Patience
from grapfuzz.reduce.reduction import Reduction, Task, reduced
from grapfuzz.reduce.result import Result
from grapfuzz.reduce.shelf import Shelf
from grapfuzz.reduce.tracker import Tracker
from grapfuzz.reports.wording import stack
from grapfuzz.store.folder import DEFAULT
from grapfuzz.triage.log import log_to

_MOST_NAMED = 6
# A run of a script that is cut short counts as a hang, and it has to import TensorFlow first.
_SHARE_OF_A_SCRIPTS_RUN, _LEAST_FOR_A_SCRIPT = 0.25, 10
_SECONDS_BETWEEN_LINES = 3.0


def reduce(
    paths: models.Paths,
    keep_kind: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="Reduce only failures of this kind, such as crash or hang."),
    ] = None,
    keep_message: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Reduce only a failure whose message, log or native stack contains this text.",
        ),
    ] = None,
    test: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help=(
                "A command that gets the path of a candidate GraphDef, and exits "
                "with 0 if the candidate is interesting (still fails)."
            ),
        ),
    ] = None,
    keep_names: Annotated[
        bool, typer.Option("--keep-names", help="Keep your own node names in the result.")
    ] = False,
    seconds: Annotated[
        float,
        typer.Option("--time", parser=options.duration, metavar="DURATION", help="Stop after this long."),
    ] = "10m",  # type: ignore[assignment]
    jobs: Annotated[int, typer.Option(min=1, help="How many candidate graphs to try at once.")] = 1,
    feeds: models.FeedsFile = None,
    fetch: models.Fetches = None,
    config: models.ConfigFile = None,
    device: models.Device = None,
    memory_cap: models.MemoryCap = None,
    optimizer: models.Optimizer = None,
    without: models.Without = None,
    out: options.Out = DEFAULT,
    known: options.AcceptedFiles = None,
    no_known: options.NoKnown = False,
    strict: options.Strict = False,
    target: options.Target = None,
    debug_log: options.DebugLog = None,
    json: options.Json = False,
) -> None:
    """Shrink a graph that fails, crashes, hangs or diverges to a few nodes and a script."""
    log_to(debug_log)
    question, wanted = Question.of(optimizer, without or ()), Wanted.of(keep_kind, keep_message)
    if test is not None and wanted:
        raise BadInput(
            "--test decides what to keep, so it cannot be combined with --keep-kind or --keep-message"
        )
    task = Task(question, wanted, None if test is None else Command(test), keep_names)
    scripts = [Path(each) for each in paths if each.lower().endswith(".py") and Path(each).is_file()]
    others = [each for each in paths if Path(each) not in scripts]
    request = Request.of(others, out, feeds, fetch, device, memory_cap, question, config)
    verdicts = Verdicts(out, Lists.of(known or (), shipped=not no_known), strict)
    reductions: list[tuple[str, Reduction]] = []
    with options.open_lab(target) as lab, contextlib.ExitStack() as owned:
        start, clock = time.monotonic(), Clock(seconds)
        for script in scripts:
            request.sources.append(
                _graph_of(script, lab, max(seconds * _SHARE_OF_A_SCRIPTS_RUN, _LEAST_FOR_A_SCRIPT), out)
            )
        helpers = [owned.enter_context(Lab(lab.python)) for _ in range(jobs - 1)]
        owned.enter_context(clock.watching([lab, *helpers]))
        for each in (lab, *helpers):
            each.warm_up(onednn=False)
        if not task.command:
            lab.warm_up(onednn=True)
        shelf = Shelf(lab, out, verdicts.lists.labels, verdicts.write, keeps_names=keep_names)
        loaded = _loaded(lab, request, task, clock)
        is_readable = not any(isinstance(each, Unreadable) for each in loaded)
        for index, model in enumerate(loaded):
            now = time.monotonic()
            with models.progress(model.label, _SECONDS_BETWEEN_LINES) as progress:
                tracker = Tracker(
                    shelf, helpers, now + (clock.deadline - now) / (len(loaded) - index), progress
                )
                reduction = _reduction(lab, model, task, tracker, clock, is_alone=len(loaded) == 1)
            reductions.append((model.label, reduction))
            if not json:
                _show(model, reduction, shelf, verdicts)
            verdicts.keep(map(without_users_nodes, reduction.answer.findings))
        if not loaded:
            reductions.append((request.sources[0].label, Reduction((), Answer(reasons=(clock.ended,)))))
            errors.print(f"grapfuzz: {clock.ended} before the graph was loaded")
        cost = models.cost(start, [lab, *helpers])
    every = [(label, each) for label, reduction in reductions for each in reduction.results]
    if json:
        answers = [(label, each.answer, each.verdict) for label, each in reductions]
        findings = [_as_json(each, shelf.home(each), verdicts) | {"source": label} for label, each in every]
        tests = sum(each.tests for _, each in reductions)
        print_json(models.as_json(answers, findings) | {"tests": tests} | cost)
    verdicts.conclude(
        [each.finding for _, each in every if each.finding],
        is_complete=all(each.is_complete for _, each in reductions),
        is_harmed=any(
            not each.finding and (strict or not each.kind or each.kind.serious) for _, each in every
        ),
        is_readable=is_readable,
    )


def _graph_of(script: Path, lab: Lab, timeout: float, out: Path) -> Source:
    check_script(script)
    subject = Subject(lab, Script(lab.python, script, ()), runs=1, timeout=timeout, progress=errors.print)
    handover.hand_over(handover.failing_graph(subject, script), path := handover.place_for(script, out))
    return Source(str(script), path)


def _loaded(lab: Lab, request: Request, task: Task, clock: Clock) -> list[Loaded | Unreadable]:
    """Nothing if that is interrupted."""
    with models.progress("loading"), contextlib.suppress(Interrupted):
        return request.loaded(lab, Manner(task.command is not None, Patience(clock.deadline).ample))
    return []


def _reduction(
    lab: Lab, model: Loaded | Unreadable, task: Task, tracker: Tracker, clock: Clock, *, is_alone: bool
) -> Reduction:
    if isinstance(model, Unreadable):
        return Reduction((), models.unreadable(model))
    try:
        return reduced(lab, model, task, tracker, clock)
    except BadInput as error:  # Of the graphs in a folder, a command may find only some interesting.
        if is_alone:
            raise
        return Reduction((), Answer(reasons=(str(error).removeprefix(f"{model.label}: "),)))


def _show(model: Loaded | Unreadable, reduction: Reduction, shelf: Shelf, verdicts: Verdicts) -> None:
    results.print(model.label, style="bold")
    for line in in_words(reduction.answer, reduction.verdict):
        results.print(f"  {line}")
    for result in reduction.results:
        home = shelf.home(result)
        if result.finding:
            models.show_finding(result.finding, verdicts, home)
        else:
            results.print(Text.assemble("\n", (f"{result.kind or 'interesting':<13} ", "red"), result.title))
        assert isinstance(model, Loaded)
        for line in _details(result, model.case.size, home):
            results.print(f"      {line}")
    if reduction.results:
        results.print(f"\n{counted(reduction.tests, 'test')} made.")


def _details(result: Result, before: int, home: Path) -> Iterator[str]:
    if result.failure and not result.finding:
        yield result.failure.said
        yield from [f"in: {stack(result.failure.stack)}"] * bool(result.failure.stack)
    if not result.finding and (names := _users_nodes(result)):
        yield f"Nodes from your graph: {abridged(names, _MOST_NAMED)}"
    yield f"From {counted(before, 'node')} to {result.case.size:,}, in {home}"
    if not result.is_minimal:
        yield "The graph may shrink further. Run the same command again to continue from here."
    if result.is_private:
        yield "The result contains your own values or names, so read it before you share it."


def _users_nodes(result: Result) -> list[str]:
    theirs = (node.origin.name for node in result.case.walk() if node.origin and node.op != "Const")
    return list(dict.fromkeys(theirs))


def _as_json(result: Result, home: Path, verdicts: Verdicts) -> dict[str, Any]:
    ops, failure, cause = list(map(op_of, result.case.walk())), result.failure, result.cause
    own = {
        "verdict": result.verdict,
        "message": failure.said if failure else "",
        "minimal": result.is_minimal,
        "private": result.is_private,
        "path": str(home),
    }
    if result.finding:
        return verdicts.as_json(result.finding) | own
    return {
        "id": result.name,
        "kind": result.kind or Verdict.INTERESTING,
        "serious": not result.kind or result.kind.serious,
        "optimizer": optimizer_of(result.case).name if result.verdict is Verdict.OPTIMIZER else None,
        "pass": cause and cause.guilty,
        "rewrite": (cause and cause.rewrite) or None,
        "where": {"nodes": _users_nodes(result)},
        "title": result.title,
        "known": False,
        "accepted": False,
        "ops": sorted(set(ops)),
        "nodes": len(ops),
        "stack": failure.stack if failure else (),
    } | own
