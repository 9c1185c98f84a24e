"""The import of TensorFlow takes seconds, and is not to go on for a driver that has died."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def ending_with(fd: int) -> Iterator[None]:
    """For a socket on which nothing is sent meanwhile: its closing raises SIGIO, which is fatal on Linux."""
    flags = fcntl.fcntl(fd, fcntl.F_GETFL)
    fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(fd, fcntl.F_SETFL, flags | os.O_ASYNC)
    closed = select.poll()
    closed.register(fd)
    if any(events & select.POLLHUP for _, events in closed.poll(0)):
        sys.exit()
    try:
        yield
    finally:
        fcntl.fcntl(fd, fcntl.F_SETFL, flags)
