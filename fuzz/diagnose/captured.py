"""Calls of a script's graphs as cases, and what the oracles say of each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from grapfuzz.checking.adopting import case_from, under_flags
from grapfuzz.checking.datasets import iterated
from grapfuzz.checking.limits import for_case
from grapfuzz.checking.verdict import answer
from grapfuzz.corpus.case import Case, Step
from grapfuzz.corpus.case.edits import prune
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.corpus.op_traits import must_compile
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.corpus.target import Target
from grapfuzz.diagnose.outcome import GraphCall, Journal, Outcome, Result, Value
from grapfuzz.diagnose.results import gap
from grapfuzz.diagnose.shim.folding import folded
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.outcomes import without_preamble
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.budget import Budget

# Iterations of a loop can collide only if they can run at once.
_THREADS = 4
_BUDGET = Budget(cpu_seconds=45)
# Triage runs a case hundreds of times, with other values and with nodes left out.
_REACHES_OUT = ("Save", "MergeV2Checkpoints", "Write", "Collective", "SnapshotDataset")


@dataclass(frozen=True)
class Captured:
    call: GraphCall
    # The case, or why there is none.
    case: Case | str
    # What the call gave in the script, if it returned.
    result: Result | None = None


@dataclass(frozen=True)
class Examined:
    call: GraphCall
    findings: tuple[Finding, ...] = ()
    # Why it can be neither blamed nor cleared.
    doubt: str = ""
    # XLA may draw other numbers for it.
    has_own_random: bool = False
    # What else there is to say of it, such as that rounding flips a decision.
    notes: tuple[str, ...] = ()

    @property
    def is_guilty(self) -> bool:
        return any(each.is_serious for each in self.findings)


def as_cases(
    calls: Sequence[GraphCall], outcome: Outcome, records: Iterable[dict[str, Any]], target: Target
) -> Iterator[Captured]:
    """From what `Script.capture` gives."""
    by_key = {msgspec.convert(record["call"], GraphCall).key: record for record in records}
    absence = str(outcome.journal.fault or "the script did not make this call again")
    for call in calls:
        record = by_key.get(call.key, {"unreadable": absence})
        yield Captured(call, _case(record, call, outcome.journal, target), outcome.result_of(call))


def examined(
    lab: Lab, captured: Captured, earlier: Iterable[Finding], progress: Callable[[str], None]
) -> Examined:
    call, case = captured.call, captured.case
    if isinstance(case, str):
        return Examined(call, doubt=case)
    progress(f"Examining {call}...")
    try:
        given = answer(lab, case, _BUDGET, earlier=earlier, as_given=True)
    except Fault as fault:  # The runs of the script stand without it.
        return Examined(call, doubt=f"grapfuzz failed on it: {_first_line(str(fault))}")
    is_compiled = bool(case.settings.xla) or any(map(must_compile, case.walk()))
    is_random = any(part in node.op for node in case.walk() for part in XLA.liberties.own_random)
    doubt = ""
    if given.reasons or given.failure:
        doubt = (
            given.reasons[0]
            if given.reasons
            else f"the call fails when it is run outside the script: {given.failure[0]}"
        )
    elif not (given.findings or _is_as_in_the_script(lab, case, captured.result)):
        doubt = "the call behaves differently when it is run outside the script"
    findings = tuple(
        each if each.where.lines or not call.place else _at(each, call.place) for each in given.findings
    )
    return Examined(call, findings, doubt, is_compiled and is_random, given.notes)


def _at(finding: Finding, place: str) -> Finding:
    """The ops of an eager dataset or of a loaded model have no line of their own, but their call has."""
    return replace(finding, where=replace(finding.where, lines=(place,)))


def _is_as_in_the_script(lab: Lab, case: Case, result: Result | None) -> bool:
    """Only then does a verdict on the case hold for the script. Random numbers cannot be told apart."""
    if result is None or result.error:
        return False
    if result.call.runtime == "iterator":  # It returns nothing.
        return True
    if any("Random" in node.op or "Shuffle" in node.op for node in case.walk()):
        return True
    datasets = iterated(case) if result.call.is_on_data else ()
    programs = [each for each in datasets if isinstance(each, Case)] or [case]
    if not any(each.graph.results for each in programs):
        return True
    for call in (call for each in programs for call in lab.run(each, OPTIMIZED, for_case(each)).calls):
        outputs = tuple(msgspec.convert(folded(each), Value) for each in call.outputs)
        found = gap(replace(result, updates={}), Result(result.call, outputs=outputs))
        if not (found and found.is_clear):
            return True
    return False


def _case(record: dict[str, Any], call: GraphCall, journal: Journal, target: Target) -> Case | str:
    if "unreadable" in record:
        return _first_line(record["unreadable"])
    for op in {node.op for node in prune(msgspec.convert(record["case"], Case)).walk()}:
        if "PyFunc" in op:
            return "it calls back into Python"
        if op.startswith(_REACHES_OUT):
            return f"it holds the op {op}, which has effects outside the process"
    try:
        case = case_from(record["case"], target)
    except BadInput as error:
        return str(error)
    case = under_flags(case, " ".join(journal.environment.values()))
    settings = replace(
        case.settings,
        runtime="session" if call.runtime == "session" else case.settings.runtime,
        threads=_THREADS,
        xla=case.settings.xla or ("cluster" if journal.asks_for_clusters else ""),
    )
    # Twice, as a leak shows only on a later call.
    schedule = case.schedule if case.datasets else (Step("call"),) * 2
    return replace(case, schedule=schedule, settings=settings)


def _first_line(message: str) -> str:
    return without_preamble(message).strip().partition("\n")[0]
