"""A temporary folder that goes when its owner does, even after `kill -9`. It may hold a user's weights."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# The read ends when the owner's end of the pipe closes. A process that is dying may still write a file.
_JANITOR = 'read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Only this user can read it."""
    folder = tempfile.mkdtemp(prefix="grapfuzz-")
    # In a session of its own, the janitor outlives a signal to the owner's whole group.
    with subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            janitor.kill()
