"""The debug log, which says what triage tried on each case and what it concluded. It holds no tensor."""

import logging
from pathlib import Path

from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.errors import BadInput
from grapfuzz.oracles.runs import Runs

_log = logging.getLogger(__name__)


def log_to(path: Path | None) -> None:
    """The jobs of a campaign all append to the one file."""
    if path and not _log.handlers:
        try:
            handler = logging.FileHandler(path, encoding="utf-8")
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(message)s"))
        _log.addHandler(handler)
        _log.setLevel(logging.DEBUG)
        _log.propagate = False


def note(runs: Runs, text: str) -> None:
    if _log.handlers:
        off = sorted(runs.side.off)
        side = f"{', '.join(off) if len(off) < 4 else f'{len(off)} switches'} off" if off else "all on"
        _log.debug(f"{digest(runs.case)} ({runs.case.size} nodes, {side}{', fresh' * runs.fresh}): {text}")
