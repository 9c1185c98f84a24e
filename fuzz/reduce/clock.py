"""The end of a reduction: when its time is up, or when the user says so."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator, Sequence

from grapfuzz.oracles.lab import Lab

# Past the deadline nothing more is reduced, but for this long what has been reached is written up.
_GRACE_SECONDS = 6


class Clock:
    def __init__(self, seconds: float) -> None:
        # By `time.monotonic`.
        self.deadline = time.monotonic() + seconds
        # Why all work has had to end, if it has.
        self.ended = ""
        self._labs: Sequence[Lab] = ()

    @contextlib.contextmanager
    def watching(self, labs: Sequence[Lab]) -> Iterator[None]:
        """Within it, the labs raise Interrupted at the end. A second signal has its usual effect."""

        def on_signal(*_: object) -> None:
            restore()
            self._end("it was interrupted")

        def restore() -> None:
            for number, handler in before.items():
                signal.signal(number, handler)

        self._labs = labs
        before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        delay = min(self.deadline + _GRACE_SECONDS - time.monotonic(), threading.TIMEOUT_MAX)
        timer = threading.Timer(delay, self._end, ["the time ran out"])
        timer.start()
        for number in before:
            signal.signal(number, on_signal)
        try:
            yield
        finally:
            timer.cancel()
            restore()
            self.let_finish()

    def let_finish(self) -> None:
        """So that the labs can write out what has been reached."""
        for lab in self._labs:
            lab.interruption.clear()

    def _end(self, why: str) -> None:
        if not self.ended:
            self.ended = why
            for lab in self._labs:
                lab.interruption.set()
