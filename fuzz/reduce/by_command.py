"""Reduce a graph for as long as the user's command finds it interesting."""

import dataclasses

from grapfuzz.checking.locating import under_users_names, with_origins, without_origins
from grapfuzz.checking.stand_ins import without_names
from grapfuzz.checking.verdict import Verdict
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.loading.load import Loaded
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.command import Command
from grapfuzz.reduce.patience import Patience
from grapfuzz.reduce.result import Result, name_for
from grapfuzz.reduce.tracker import Tracker
from grapfuzz.reduce.write_up import anonymous
from grapfuzz.triage.reduce.passes import reduce

_TEXT_SUFFIXES = (".pbtxt", ".txt")


def reduce_by_command(
    lab: Lab, loaded: Loaded, command: Command, tracker: Tracker, *, keeps_names: bool
) -> None:
    """Raises BadInput if the command does not find the whole graph interesting."""
    as_text = loaded.label.lower().endswith(_TEXT_SUFFIXES)

    def holds(runs: Runs) -> bool:
        return command.finds_interesting(runs.lab, under_users_names(runs.case), as_text=as_text)

    def holds_as_shared(case: Case) -> bool:
        shared = under_users_names(case) if keeps_names else without_origins(case)
        return command.finds_interesting(lab, shared, as_text=as_text)

    case, name = renumber(with_origins(loaded.case)), name_for("test", digest(loaded.case))
    whole = Runs(lab, case, side=BASELINE, limits=Patience(tracker.budget.deadline).brisk(case))
    start = tracker.resumed(name, whole, holds)
    if not holds(start):
        raise BadInput(
            f"{loaded.label}: --test does not find the whole graph interesting: {command.last_words}"
        )
    tracker.begin(result := Result(name, start.case, Verdict.INTERESTING))
    is_spent = tracker.budget.opened(lab)
    smallest = renumber(reduce(start, holds, is_spent, keep_counters=False, crew=tracker.budget.crew))
    tracker.finish(result := dataclasses.replace(result, case=smallest, is_minimal=not is_spent()))
    muted = without_names(smallest)
    if holds_as_shared(muted) and (shared := anonymous(lab, muted, holds_as_shared)):
        tracker.finish(dataclasses.replace(result, case=shared, is_private=False))
