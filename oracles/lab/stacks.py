"""A worker's native stack. TensorFlow's own signal handler has glibc unwind it, and prints it to the log."""

import re
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

from grapfuzz.oracles.lab.symbols import function_at, readable

BEGIN, END = "*** Received signal", "*** END MANGLED STACK TRACE ***"
_SIGNAL = re.compile(rf"{re.escape(BEGIN)} (\d+)")
# A library, an exported function if the address lies in one, and the offset from the one or the other.
_FRAME = re.compile(r"^(?:(.+)\((\w[\w.$]*)?(?:\+0x(\w+)|\+0)?\) ?)?\[0x\w+\]$", re.MULTILINE)
# The handler itself, and the code through which the kernel has entered it.
_HANDLER_FRAMES = 2
_GIVES_UP = re.compile(r"\b(LogMessage\w*::|(abort|__cxa_throw|__cxa_rethrow|__assert_fail)$)")
_ONLY_WAITS_OR_THROWS = re.compile(
    r"libstdc|syscall|AbslInternal|nsync::|absl::.*(synchronization|Mutex|CondVar)"
)
# What has called TensorFlow, or started the thread.
_OUTSIDE = re.compile(r"^pybind11::|^_?Py|python|ThreadPoolTempl::WorkerLoop")
_ABSL_RELEASE = re.compile(r"(?<=absl::)lts_\d+::")
_MOST_FRAMES = 16
GENERATED = "code that was generated at run time"


def received_signal(log: str) -> int:
    """The handler aborts whatever the signal was, so only the log has it. 0 if there was none."""
    received = _SIGNAL.search(log)
    return int(received[1]) if received else 0


def stack_in(log: str) -> tuple[str, ...]:
    """Its functions from the innermost out, without those that only report a failure."""
    frames = _FRAME.findall(log.partition(BEGIN)[2].partition(END)[0])[_HANDLER_FRAMES:]
    # All but the innermost address are those to return to, which may lie just past a function's end.
    names = [_name(*frame, is_return=index > 0) for index, frame in enumerate(frames)]
    first = max((index + 1 for index, name in enumerate(names) if _GIVES_UP.search(name)), default=0)
    names = list(dropwhile(_ONLY_WAITS_OR_THROWS.match, names[first:]))
    own = list(takewhile(lambda name: not _OUTSIDE.search(name), names)) or names
    return tuple(name for name, _ in groupby(own))[:_MOST_FRAMES]


def is_a_function(frame: str) -> bool:
    """A frame without a symbol goes by its library."""
    return frame != GENERATED and ".so" not in frame


def _name(library: str, exported: str, offset: str, *, is_return: bool) -> str:
    if not library:
        return GENERATED
    mangled = exported or function_at(Path(library), int(offset or "0", 16) - is_return)
    return _ABSL_RELEASE.sub("", readable(mangled)) if mangled else Path(library).name
