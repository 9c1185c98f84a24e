"""`grapfuzz check` and `grapfuzz corpus add`."""

import math
import time
from typing import Annotated

import typer

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer
from grapfuzz.checking.wording import in_words
from grapfuzz.cli import models, options
from grapfuzz.cli.output import print_json, results
from grapfuzz.cli.verdicts import Verdicts
from grapfuzz.corpus.words import counted
from grapfuzz.loading.request import Request, Unreadable, add_to_corpus, checked
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.log import log_to

_CPU_SECONDS_FOR_A_FINDING = 45.0


def check(
    paths: models.Paths,
    seconds: Annotated[
        float | None,
        typer.Option(
            "--time",
            parser=options.duration,
            metavar="DURATION",
            help="Keep checking for this long: read datasets to their end, then try more made-up inputs.",
            show_default="a few inputs",
        ),
    ] = None,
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
    """Say whether the optimizer changes what a model does. This runs it, so check only what you trust."""
    log_to(debug_log)
    question = Question.of(optimizer, without or ())
    request = Request.of(paths, out, feeds, fetch, device, memory_cap, question, config)
    verdicts = Verdicts(out, Lists.of(known or (), shipped=not no_known), strict)
    start, answers = time.monotonic(), list[tuple[str, Answer]]()
    deadline = math.inf if seconds is None else start + seconds
    with options.open_lab(target) as lab:
        lab.warm_up(onednn=False)
        lab.warm_up(onednn=True)
        with models.progress("loading"):
            loaded = request.loaded(lab)
        for index, each in enumerate(loaded):
            if isinstance(each, Unreadable):
                given = models.unreadable(each)
            else:
                now = time.monotonic()
                share = (deadline - now) / (len(loaded) - index)
                with models.progress(each.label) as progress:
                    budget = Budget(cpu_seconds=_CPU_SECONDS_FOR_A_FINDING, deadline=now + share)
                    given = checked(lab, each, question, budget, progress)
            answers.append((each.label, given))
            if not json:
                _show(each.label, given, verdicts)
                verdicts.keep(given.findings)
        cost = models.cost(start, [lab])
    findings = [finding for _, given in answers for finding in given.findings]
    if json:
        listed = [verdicts.as_json(x) | {"source": label} for label, given in answers for x in given.findings]
        print_json(models.as_json([(label, given, given.verdict) for label, given in answers], listed) | cost)
        verdicts.keep(findings)
    verdicts.conclude(
        findings,
        is_complete=all(given.is_complete for _, given in answers),
        is_readable=not any(isinstance(each, Unreadable) for each in loaded),
    )


def add(
    paths: models.Paths,
    feeds: models.FeedsFile = None,
    fetch: models.Fetches = None,
    out: options.Out = DEFAULT,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Cut a model into small cases for later runs to mutate. A case file is added whole."""
    request, folder = Request.of(paths, out, feeds, fetch), Folder(out)
    with options.open_lab(target) as lab:
        added = add_to_corpus(lab, request, folder)
    if json:
        print_json({"cases": added})
    else:
        results.print(f"Added {counted(added, 'case')} to {out / 'corpus'}")


def _show(label: str, given: Answer, verdicts: Verdicts) -> None:
    results.print(label, style="bold")
    for line in in_words(given, given.verdict):
        results.print(f"  {line}")
    for finding in given.findings:
        models.show_finding(finding, verdicts)
