"""One-shot breakpoints on an optimizer's basic blocks: a block traps once, and then runs at full speed."""

from __future__ import annotations

import ctypes
import mmap
import signal
import struct
from typing import Any

import numpy as np

from .native import WRITABLE_CODE, failure, libc, load_address, memory, protect

_INT3 = 0xCC
_SA_SIGINFO, _SA_RESTART = 0x4, 0x10000000
# glibc's struct sigaction: the handler, the mask, the flags and the restorer.
_SIGACTION = struct.Struct("Q128xi4x8x")


class Breakpoints:
    """At most one per process. Raises OSError, with no breakpoint set, if the code cannot be patched."""

    def __init__(self, plan: dict[str, Any]) -> None:
        libraries = [library for library in plan["libraries"] if library["offsets"]]
        addresses = np.concatenate([_writable_addresses(library) for library in libraries])
        originals = np.frombuffer(b"".join(library["first_bytes"] for library in libraries), np.uint8)
        blocks = np.frombuffer(b"".join(library["blocks"] for library in libraries), np.int32)
        armed = np.flatnonzero(np.frombuffer(plan["armed"], bool)[blocks])
        # The handler bisects, and the libraries may be loaded in any order.
        armed = armed[np.argsort(addresses[armed], kind="stable")]
        self._blocks = blocks[armed]
        hits = _immortal(bytes(len(armed)))
        self._hits = memory(hits, len(armed)).view(bool)
        columns = (_immortal(column[armed].tobytes()) for column in (addresses, originals))
        _install(plan["handler"] + struct.pack("4Q", len(armed), *columns, hits))
        start = int(addresses.min())
        self._code, self._offsets = memory(start, int(addresses.max()) + 1 - start), addresses[armed] - start
        self._code[self._offsets] = _INT3
        self._rearms = plan["rearms"]

    def take(self) -> list[int]:
        """The blocks hit since the last call. Their breakpoints are gone, unless the plan rearms them."""
        found = np.flatnonzero(self._hits)
        self._hits[found] = False
        if self._rearms:
            self._code[self._offsets[found]] = _INT3
        return sorted(set(self._blocks[found].tolist()))


def _writable_addresses(library: dict[str, Any]) -> Any:
    path, offsets = library["path"], np.frombuffer(library["offsets"], np.int64)
    start = load_address(path) + int(offsets[0])
    size = int(offsets[-1] - offsets[0]) + 1
    protect(start, size, WRITABLE_CODE)
    # A breakpoint in the middle of an instruction would be a crash of our own making.
    if memory(start, size)[offsets - offsets[0]].tobytes() != library["first_bytes"]:
        raise OSError(f"the code of {path} has changed since it was installed")
    return offsets - offsets[0] + start


def _install(handler: bytes) -> None:
    address = _immortal(handler)
    protect(address, len(handler), mmap.PROT_READ | mmap.PROT_EXEC)
    action = _SIGACTION.pack(address, _SA_SIGINFO | _SA_RESTART)
    if libc().sigaction(int(signal.SIGTRAP), action, None):
        raise failure("cannot handle SIGTRAP")


def _immortal(data: bytes) -> int:
    """The address of a copy, in pages of its own. It is never freed: blocks still trap as Python exits."""
    address = ctypes.c_void_p()
    size = (len(data) // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    if libc().posix_memalign(ctypes.byref(address), ctypes.c_size_t(mmap.PAGESIZE), ctypes.c_size_t(size)):
        raise OSError("there is no memory for the breakpoints")
    ctypes.memmove(address, data, len(data))
    return address.value or 0
