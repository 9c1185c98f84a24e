"""The whole answer for a script: the verdict in words, the workaround, and its graphs' findings."""

import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from grapfuzz.corpus.case import Case, Graph, Settings
from grapfuzz.corpus.errors import Fault
from grapfuzz.corpus.script import workaround
from grapfuzz.corpus.words import counted
from grapfuzz.diagnose.captured import capture
from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.script import BASELINE, Script, Switches
from grapfuzz.diagnose.search import Agrees, Blamed, FailsAnyway, Trials, search
from grapfuzz.examination.explain import explain, explain_error
from grapfuzz.examination.verdict import Verdict, answer
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.lab import Call, Lab, Observation
from grapfuzz.store import files
from grapfuzz.triage.reduce.reducer import Budget

# A run has hung once it takes this many times as long as one without the optimizer, and then some.
_SLOWDOWN = 10
_SLACK_SECONDS = 60
# However low the limit, being this much slower than without the optimizer is no hang.
_LEAST_SLOWDOWN = 3
_BUDGET = Budget(cpu_seconds=45)
_WHOLE_OPTIMIZER = "meta_optimizer"


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    # The verdict as a sentence, then what goes with it.
    words: tuple[str, ...]
    outcomes: list[Outcome]
    blamed: Blamed | None = None
    workaround: str = ""
    # Of the captured graphs, reduced.
    findings: list[Finding] = field(default_factory=list)


def diagnose(
    lab: Lab, script: Script, *, runs: int, timeout: float, progress: Callable[[str], None]
) -> Diagnosis:
    """`timeout` limits one run of the script, and `runs` is how often to look for a rare failure."""
    slowest = math.nan

    def limit() -> float:
        if math.isnan(slowest):
            return timeout
        return max(_LEAST_SLOWDOWN * slowest, min(timeout, _SLOWDOWN * slowest + _SLACK_SECONDS))

    def run(switches: Switches) -> Outcome:
        nonlocal slowest
        outcome = script.run(switches, limit())
        if switches == BASELINE and outcome.succeeded:
            slowest = max(outcome.seconds, slowest)
        progress(f"Run {len(trials.outcomes) + 1}, {switches.words}: {outcome}")
        return outcome

    trials = Trials(run)
    match search(trials, runs, lambda: lab.target.rewriter_fields | lab.target.data_fields):
        case Agrees(remark):
            words = (f"No divergence in {counted(len(trials.outcomes), 'run')}.", remark)
            return Diagnosis(Verdict.NO_DIVERGENCE, words, trials.outcomes)
        case FailsAnyway() as failing:
            return Diagnosis(
                Verdict.FAILS_ANYWAY, tuple(_anyway(lab, script, failing, limit())), trials.outcomes
            )
        case Blamed() as blamed:
            progress(f"It is {guilty(blamed)}. One more run, to capture the graph as a case...")
            findings, notes = _reduced(lab, script, blamed, limit(), progress)
            lines = _workaround(lab, blamed)
            return Diagnosis(
                Verdict.OPTIMIZER, (*_blame(blamed), *notes), trials.outcomes, blamed, lines, findings
            )


def guilty(blamed: Blamed) -> str:
    return blamed.cure[0] if blamed.cure else _WHOLE_OPTIMIZER


def _blame(blamed: Blamed) -> Iterator[str]:
    if blamed.cure:
        yield f"It is the optimizer: the script does right once {' and '.join(blamed.cure)} is off."
    else:
        yield "It is the optimizer: the script does right once all of it is off, but not with any less."
    yield f"off: {blamed.difference.expected}"
    yield f"on:  {blamed.difference.actual}"
    call = blamed.outcome.last_call
    where = f", in call {call.number} of {call.name}" if call else ""
    yield f"Seen in {blamed.hits} of {blamed.tries} runs{where}."


def _workaround(lab: Lab, blamed: Blamed) -> str:
    in_session = blamed.outcome.journal.has_sessions
    if not blamed.cure:
        return (
            "config.graph_options.rewrite_options.disable_meta_optimizer = True"
            if in_session
            else 'tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})'
        )
    alike = Case(Graph((), ()), settings=Settings(runtime="session" if in_session else "function"))
    return workaround(alike, lab.target, blamed.cure)


def _reduced(
    lab: Lab, script: Script, blamed: Blamed, seconds: float, progress: Callable[[str], None]
) -> tuple[list[Finding], list[str]]:
    """The findings that explain what the script does, or else why there are none."""
    notes = []
    for captured in capture(script, blamed.outcome.last_call, lab.target, seconds):
        if isinstance(captured.case, str):
            notes.append(f"There is no small repro of {captured.name}: {captured.case}")
            continue
        progress(f"Reducing {captured.name}...")
        try:
            found = answer(lab, captured.case, _BUDGET).findings
        except Fault as fault:  # The verdict took many runs, and stands without a repro.
            notes.append(f"There is no small repro of {captured.name}: {str(fault).strip().splitlines()[-1]}")
            continue
        # A graph may hold other bugs than the one that was asked about.
        if ours := [
            each
            for each in found
            if each.guilty in blamed.cure and each.kind.serious >= blamed.difference.kind.serious
        ]:
            return ours, []
    return [], notes or ["There is no small repro: on their own, the script's graphs do not show it."]


def _anyway(lab: Lab, script: Script, failing: FailsAnyway, seconds: float) -> Iterator[str]:
    baseline, optimized = failing.baseline, failing.optimized
    yield "It is not the optimizer: the script fails without it" + ("." if optimized.succeeded else " too.")
    yield f"off: {baseline}"
    yield f"on:  {'the same' if str(optimized) == str(baseline) else optimized}"
    error, call = baseline.error, baseline.last_call
    if call:
        yield f"It fails in call {call.number} of {call.name}."
    if baseline.death and baseline.death.cause == "hang":
        yield "If it merely takes that long, raise --timeout, or pass it arguments that make it shorter."
    is_memory = (error and error.code == "ResourceExhausted") or (
        baseline.death and baseline.death.cause == "memory"
    )
    if call and is_memory:
        for captured in capture(script, call, lab.target, seconds):
            if isinstance(captured.case, Case):
                yield from explain(lab, captured.case, Observation((Call(0, error=error),), baseline.death))
                return
    if error:
        yield from explain_error(error)


def in_words(found: Diagnosis) -> str:
    verdict, *rest = found.words
    workaround = ["Workaround:", textwrap.indent(found.workaround, "  ")] if found.workaround else []
    return "\n".join([verdict, *(f"  {line}" for line in rest), *workaround])


def keep(home: Path, found: Diagnosis) -> None:
    files.write(home / "verdict.txt", in_words(found) + "\n")
    logs = (
        f"==== Run {number}, {each.setting}: {each}\n{each.printed}{each.log}"
        for number, each in enumerate(found.outcomes, 1)
    )
    files.write(home / "runs.txt", "\n".join(logs))
