"""The results on disk. Each is there from its first step on, so that nothing is lost with the process.

reduced/NAME/   a result that can be shared
private/NAME/   one that holds the user's own values or names, as each does until it is finished
"""

import contextlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.checking.locating import under_users_names, without_origins
from grapfuzz.checking.verdict import Verdict, without_users_nodes
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import dumps, read_case
from grapfuzz.corpus.errors import BadInput, Interrupted
from grapfuzz.corpus.op_traits import PLUMBING, is_foreign
from grapfuzz.corpus.script.text import quoted
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import Known, labelled
from grapfuzz.findings.where import Where
from grapfuzz.oracles.lab import Lab
from grapfuzz.reduce.files import config_text, feeds_file
from grapfuzz.reduce.result import Result
from grapfuzz.reduce.write_up import draft, untried_script
from grapfuzz.reports.issue import ATTACHMENTS, attachments, issue_text, log_text
from grapfuzz.reports.wording import scrubbed
from grapfuzz.store.files import write, write_record
from grapfuzz.store.folder import private_file

# The steps of a reduction are written as long as that takes no more than this share of the time.
_SHARE_OF_THE_TIME = 0.15
# A case that is larger, or has more bytes, gets no other file than its own until its reduction has ended.
_MOST_NODES, _MOST_BYTES = 300, 1 << 20
_MOST_NAMED = 40
# What an earlier step may have left in a folder.
_OURS = {
    *ATTACHMENTS,
    *["graph.pbtxt", "feeds.json", "feeds.npz", "config.pbtxt", "repro.py", "issue.md", "finding.json"],
}


class Shelf:
    """`guard` runs what writes, and tells the user if that fails."""

    def __init__(
        self,
        lab: Lab,
        out: Path,
        known: Known,
        guard: Callable[[Callable[[], None]], None],
        *,
        keeps_names: bool,
    ) -> None:
        self._lab, self._out, self._known, self._guard, self._keeps_names = (
            lab,
            out,
            known,
            guard,
            keeps_names,
        )
        self._start, self._spent = time.monotonic(), 0.0
        # The last step, if it is not wholly on disk; and the last that is there in part.
        self._pending: Result | None = None
        self._written: Result | None = None

    def home(self, result: Result) -> Path:
        return self._out / ("private" if result.is_private else "reduced") / result.name

    def left_off(self, name: str) -> Case | None:
        """The smallest case that an earlier reduction has reached."""
        with contextlib.suppress(BadInput):
            return read_case(self._out / "private" / name / "case.json")
        return None

    def step(self, result: Result) -> None:
        self._pending, began = result, time.monotonic()
        if result is not self._written and self._spent <= (began - self._start) * _SHARE_OF_THE_TIME:
            self._guard(lambda: self._write(result, is_a_step=True))
            self._written, self._spent = result, self._spent + time.monotonic() - began

    def put(self, result: Result) -> None:
        self._pending = result
        self._guard(lambda: self._write(result, is_a_step=False))
        self._pending = None

    def flush(self) -> None:
        with contextlib.suppress(Interrupted):
            if self._pending:
                self.put(self._pending)

    def drop_steps(self, name: str) -> None:
        """Once there is nothing to go on with."""
        self._pending = None if self._pending and self._pending.name == name else self._pending
        shutil.rmtree(self._out / "private" / name, ignore_errors=True)

    def _write(self, result: Result, *, is_a_step: bool) -> None:
        home, has_names = self.home(result), result.is_private or self._keeps_names
        case = under_users_names(result.case) if has_names else without_origins(result.case)
        # The next reduction needs to know which nodes are the user's.
        files: dict[str, str | bytes] = {"case.json": dumps(result.case if result.is_private else case)}
        if not is_a_step or (case.size <= _MOST_NODES and len(files["case.json"]) <= _MOST_BYTES):
            files |= self._for_tools(result, case, has_names=has_names) | self._for_people(result)
        for name, content in files.items():
            write(home / name, content, durable=not is_a_step, is_private=result.is_private)
        for stale in _OURS - files.keys():
            (home / stale).unlink(missing_ok=True)
        if result.finding:
            if private := result.finding.private_case:
                write(private_file(home), dumps(without_origins(private)), is_private=True)
            write_record(home / "finding.json", self._as_shared(result.finding))

    def _as_shared(self, finding: Finding) -> Finding:
        return without_users_nodes(replace(labelled(finding, self._known), where=Where(), private_case=None))

    def _for_tools(self, result: Result, case: Case, *, has_names: bool) -> dict[str, str | bytes]:
        files = dict([("graph.pbtxt", self._lab.graph_def(case, as_text=True)), feeds_file(case)])
        if not any(map(is_foreign, case.walk())):
            script = result.finding.script if result.finding else result.script
            legend = _legend(result.case) if has_names else ""
            files["repro.py"] = legend + (script or untried_script(self._lab, result))
        is_optimized = result.verdict is Verdict.OPTIMIZER
        return files | ({"config.pbtxt": text} if is_optimized and (text := config_text(case)) else {})

    def _for_people(self, result: Result) -> dict[str, str]:
        if result.finding:
            finding = self._as_shared(result.finding)
            return {"issue.md": issue_text(finding), **attachments(finding)}
        if not result.failure:
            return {}
        log = scrubbed(log_text(result.failure.log, result.failure.stack))
        return {"issue.md": draft(self._lab, result)} | ({"log.txt": log + "\n"} if log else {})


def _legend(case: Case) -> str:
    theirs = [(node.origin.name, node.op) for node in case.walk() if node.origin]
    named = [each for each in theirs if each[1] not in PLUMBING] or theirs
    lines = [f"#   {op}: {quoted(name)}\n" for name, op in named[:_MOST_NAMED]]
    return "".join(["# The ops are these nodes of the original graph:\n"] * bool(lines) + lines)
