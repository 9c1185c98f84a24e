"""The fork server: it imports TensorFlow once and runs no op, so that a fresh process costs only a fork."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import pickle
import resource
import signal
import socket
import struct
import sys
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from tensorflow.python.framework import kernels

from . import gpus
from .native import stubbed
from .requests import HANDLERS

_PR_SET_PDEATHSIG = 1
_REGISTER_COMPILATION_KERNELS = "_ZN10tensorflow13XlaOpRegistry26RegisterCompilationKernelsEv"
_TWO_FDS = struct.Struct("2i")


def serve(fd: int) -> None:
    """Answer ("fork",) with a process id and ("end", pid) with its exit, until the driver goes away."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gpus.hide()
    _fill_the_kernel_registry()
    _load_the_unwinder()
    # A collection in a child would touch, and so copy, every page of TensorFlow's Python objects.
    gc.freeze()
    control, fd_source = Connection(fd), socket.socket(fileno=os.dup(fd))
    children: set[int] = set()
    try:
        _send(control, "ready")
        while True:
            verb, *arguments = control.recv()
            if verb == "end":
                children.remove(arguments[0])
                _send(control, _end(arguments[0]))
                continue
            channel, log = _receive_fds(fd_source)
            pid = os.fork()
            if pid == 0:
                control.close()
                fd_source.close()
                _be_a_worker(channel, log)
            children.add(pid)
            os.close(channel)
            os.close(log)
            _send(control, pid)
    finally:
        for pid in children:
            _end(pid)
        os._exit(0)


def _fill_the_kernel_registry() -> None:
    """The first graph adds XLA's kernels, and the next look-up copies them all: half of a child's start."""
    with contextlib.suppress(OSError, AttributeError):  # On another build each child does it itself.
        ctypes.CDLL("libtensorflow_cc.so.2", mode=os.RTLD_NOLOAD)[_REGISTER_COMPILATION_KERNELS]()
    kernels.get_registered_kernels_for_op("NoOp")


def _load_the_unwinder() -> None:
    """glibc loads it for the first stack, which it cannot do once a crash has spoilt the heap."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).backtrace((ctypes.c_void_p * 1)(), 1)


def _receive_fds(source: socket.socket) -> tuple[int, int]:
    """As `socket.recv_fds`, which Python 3.7 lacks."""
    _, ((_, _, fds),), _, _ = source.recvmsg(1, socket.CMSG_SPACE(_TWO_FDS.size))
    return _TWO_FDS.unpack(fds)


def _end(pid: int) -> tuple[int, float]:
    """Kill a child if it still lives. Gives its wait status and its CPU seconds."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    os.kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    return status, usage.ru_utime + usage.ru_stime


def _offer_to_the_oom_killer() -> None:
    """When memory is short the kernel then ends a worker, which is replaced, and not the command."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def _be_a_worker(fd: int, log: int) -> None:
    try:
        # Its own group, so that what a script forks ends with it.
        os.setpgid(0, 0)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            _offer_to_the_oom_killer()
        os.dup2(log, 1)
        os.dup2(log, 2)
        channel = Connection(fd)
        while True:
            name, arguments = channel.recv()
            try:
                with stubbed(arguments.pop("stubs", ())):
                    reply = ("ok", HANDLERS[name](**arguments))
            except Exception:
                reply = ("fault", traceback.format_exc())
            _send(channel, (*reply, time.process_time()))
    finally:
        os._exit(0)


def _send(channel: Connection[Any, Any], message: object) -> None:
    channel.send_bytes(pickle.dumps(message, protocol=4))
