"""This process's own machine code."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

WRITABLE_CODE = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC


@contextlib.contextmanager
def stubbed(stubs: list[tuple[str, int, bytes]]) -> Iterator[None]:
    """With each stub written over a function, given by its library and offset.

    What is put back may hold breakpoints, none of which can have fired meanwhile.
    """
    with contextlib.ExitStack() as undo:
        for library, offset, stub in stubs:
            address = _writable(library, offset, len(stub))
            undo.callback(ctypes.memmove, address, ctypes.string_at(address, len(stub)), len(stub))
            ctypes.memmove(address, stub, len(stub))
        yield


def load_address(library: str) -> int:
    try:
        handle = ctypes.CDLL(library, mode=os.RTLD_NOLOAD)._handle
    except OSError:
        raise OSError(f"{library} is not loaded") from None
    # A handle points at a struct link_map, which begins with the load address.
    return ctypes.c_uint64.from_address(handle).value


def protect(address: int, size: int, protection: int) -> None:
    slack = address % mmap.PAGESIZE
    if libc().mprotect(ctypes.c_void_p(address - slack), ctypes.c_size_t(size + slack), protection):
        raise failure("code pages cannot be made writable")


def memory(address: int, size: int) -> Any:
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def failure(what: str) -> OSError:
    return OSError(f"{what}: {os.strerror(ctypes.get_errno())}")


@functools.lru_cache(maxsize=None)
def _writable(library: str, offset: int, size: int) -> int:
    address = load_address(library) + offset
    protect(address, size, WRITABLE_CODE)
    return address
