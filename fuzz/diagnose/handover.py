"""The graph in which a script fails, as a case for `grapfuzz reduce`."""

from pathlib import Path

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.errors import BadInput
from grapfuzz.diagnose.conclusions import Blamed, Conclusion, FailsAnyway
from grapfuzz.diagnose.subject import Subject
from grapfuzz.diagnose.switches import AS_WRITTEN
from grapfuzz.store.files import write


def graph_behind(conclusion: Conclusion, subject: Subject) -> Case | None:
    """Of the call that goes wrong, if that has been captured."""
    call = conclusion.baseline.last_call if isinstance(conclusion, FailsAnyway) else None
    if isinstance(conclusion, Blamed) and conclusion.symptom:
        call = conclusion.symptom.call
    return subject.graphs.get(call.key) if call else None


def failing_graph(subject: Subject, script: Path) -> Case:
    """From one run as written and one to capture it, with no question of blame."""
    outcome = subject.trials.outcome(AS_WRITTEN)
    if (call := outcome.last_call) is None:
        raise BadInput(
            f"{script}: no call of a graph fails in it ({outcome}). For a wrong value, "
            f"use `grapfuzz diagnose`, or name a function, as in {script}:step"
        )
    (captured,) = subject.captured([call], subject.trials.draw, fatal=call)
    if isinstance(captured.case, str):
        raise BadInput(f"{script}: it fails in {call}, which gives no graph to reduce: {captured.case}")
    return captured.case


def place_for(script: Path, out: Path) -> Path:
    """The graph has the script's own values and names."""
    return out / "private" / f"{script.stem}.graph.json"


def hand_over(case: Case, path: Path) -> None:
    write(path, dumps(case), is_private=True)
