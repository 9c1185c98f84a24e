"""Run a stand-alone script in a process that has imported TensorFlow and done nothing else."""

from __future__ import annotations

import os
import runpy
import sys
import traceback

_BROKEN = 2


def run(path: str) -> int:
    """The script's exit status."""
    sys.argv = [path]
    pid, status = os.getpid(), 0
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        status = int(stop.code or 0) if not isinstance(stop.code, str) else _BROKEN
    except Exception:
        traceback.print_exc()
        status = _BROKEN
    sys.stdout.flush()
    if os.getpid() != pid:  # The script forked, and this is its child: only the parent may reply.
        os._exit(status)
    return status
