"""What this machine lets grapfuzz use, and which deaths of a worker are the machine's fault."""

import contextlib
import functools
import logging
import math
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil
from humanfriendly import format_size

from grapfuzz.corpus.errors import MachineFault

_ROOT = Path("/")
_LIMITS = {resource.RLIMIT_AS: "ulimit -v", resource.RLIMIT_DATA: "ulimit -d"}
# Beyond the import, a worker maps this much for the stacks and heaps of its threads.
_LEAST_ROOM = 1 << 30
# A new heap of glibc's takes 128 MiB while it is aligned, and many callers of malloc do not test for null.
_LAST_ROOM = 256 << 20
_NO_THREAD = re.compile(r"pthread_create(\(\))? failed|can't start new thread|cannot allocate TLS")
_NO_MEMORY = re.compile(r"bad_alloc|out of memory|(cannot|unable to|failed to) (allocate|map)", re.IGNORECASE)
_BAD_FLAG = re.compile(r"Unknown flags? in XLA_FLAGS.*|Couldn't interpret value .* for flag .*")


def cores(root: Path = _ROOT) -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups(root, "cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                allowed = min(allowed, math.ceil(quota / period))
    return allowed


def memory(root: Path = _ROOT) -> int:
    """The bytes that are free on the machine, within its container's limit."""
    groups = _control_groups(root, "memory")
    limits = (each for group in groups for each in _numbers(group, "memory.max", "memory.limit_in_bytes"))
    return min([psutil.virtual_memory().available, *limits])


def address_limit() -> str:
    """The limit on the memory that a process may map, in words. It is empty if there is none."""
    return " and ".join(f"{format_size(size)} (`{name}`)" for name, size in _address_limits().items())


def require_room(pid: int) -> None:
    """Raise if a process that has imported TensorFlow has too little address space left for a graph."""
    with contextlib.suppress(psutil.Error):
        if room_of(psutil.Process(pid)) < _LEAST_ROOM:
            raise MachineFault(
                f"this machine limits a process's address space to {address_limit()}, "
                "which leaves TensorFlow too little room to run a graph. Raise the limit."
            )


def room_of(process: psutil.Process) -> float:
    """How many more bytes the process may map."""
    if not (limits := _address_limits()):
        return math.inf
    held = process.memory_info()
    mapped = {"ulimit -v": held.vms, "ulimit -d": getattr(held, "data", 0)}
    return int(min(size - mapped[name] for name, size in limits.items()))


def fault_behind(log: str, room: float) -> str:
    """What the machine did to a worker that died with this log and so much `room`. Empty if nothing."""
    if flag := _BAD_FLAG.search(log):
        return f"TensorFlow refuses your XLA_FLAGS: {flag[0]}"
    if address_limit() and (room < _LAST_ROOM or _NO_MEMORY.search(log)):
        return f"a worker ran into this machine's limit on address space, {address_limit()}"
    if _NO_THREAD.search(log):
        return "a worker could not start a thread: raise `ulimit -u`, or the container's limit on processes"
    return ""


@functools.cache
def say_that_gpus_are_untested() -> None:
    logging.getLogger(__name__).warning(
        "Running on a GPU, with TensorFloat-32 off and deterministic ops on. "
        "grapfuzz has never been tested on a GPU, so check its findings by hand."
    )


def _address_limits() -> dict[str, int]:
    sizes = {name: resource.getrlimit(limit)[0] for limit, name in _LIMITS.items()}
    return {name: size for name, size in sizes.items() if size != resource.RLIM_INFINITY}


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and all above it, in both versions of cgroups. Each of them may set a limit."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                # A container has its own group at the top, though the path may be the host's.
                top, own = root / "sys/fs/cgroup" / (controller if controllers else ""), Path(path[1:])
                yield from (top / each for each in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """A limit that is not set reads "max" or -1, and is left out."""
    texts = (path.read_text(encoding="ascii") for name in files if os.access(path := group / name, os.R_OK))
    return [int(word) for text in texts for word in text.split() if word.isdigit()]
