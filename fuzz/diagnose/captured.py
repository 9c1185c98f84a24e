"""The graphs that a script runs, as cases."""

import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Step
from grapfuzz.corpus.case.edits import prune
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.target import Target
from grapfuzz.diagnose.outcome import GraphCall
from grapfuzz.diagnose.script import BASELINE, Script
from grapfuzz.examination.adopting import case_from

# Iterations of a loop can collide only if they can run at once.
_THREADS = 4


@dataclass(frozen=True)
class Captured:
    name: str
    # The case, or why there is none.
    case: Case | str


def capture(script: Script, call: GraphCall | None, target: Target, seconds: float) -> list[Captured]:
    """One more run without the optimizer, to save the given call, or else each graph's first."""
    with tempfile.TemporaryDirectory(prefix="grapfuzz-") as folder:
        script.run(BASELINE, seconds, {"folder": folder, "call": call and [call.name, call.number]})
        # The script could write these, but it has had the run of the machine already.
        records = [pickle.loads(path.read_bytes()) for path in sorted(Path(folder).glob("*.pickle"))]
    return [Captured(record["name"], _case(record, target)) for record in records]


def _case(record: dict[str, Any], target: Target) -> Case | str:
    if "unreadable" in record:
        return str(record["unreadable"]).strip().partition("\n")[0]
    try:
        case = case_from(_needed(record["case"]), target)
    except BadInput as error:
        return str(error)
    runtime = "session" if record["name"].startswith("Session.run(") else case.settings.runtime
    # Twice, as a leak shows only on a later call.
    return replace(
        case, schedule=(Step("call"),) * 2, settings=replace(case.settings, runtime=runtime, threads=_THREADS)
    )


def _needed(plain: dict[str, Any]) -> Any:
    """A Session's graph holds more than one call runs, and the rest may lack feeds."""
    return msgspec.to_builtins(prune(msgspec.convert(plain, Case)), builtin_types=(bytes,))
