"""The settings that a process can choose only once, and the configuration of each side."""

from __future__ import annotations

import contextlib
import ctypes
import os
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from . import gpus
from .options import set_fields
from .release import COUNTS_BYTES, HIDES_XLA_DEVICES, IS_V1, install_stacktrace_handler

# Freed memory gets this byte, and fresh memory its complement. As a size, neither fills the machine.
_M_PERTURB, _SCRIBBLE = -6, 0x01

_breakpoints: Any = None
_counts_bytes = False


def start(
    settings: dict[str, Any],
    optimized: bool,
    breakpoints: Any,
    xla_flags: dict[str, str],
    device_kinds: list[str],
    is_for_cases: bool,
    counts: bool,
) -> str:
    """Set this process up before its first op. Gives the reason if it cannot be instrumented.

    A user's own code may still set flags and threads, unless the process `is_for_cases`.
    Only one that `counts` can tell how many bytes its tensors hold.
    """
    global _breakpoints, _counts_bytes
    install_stacktrace_handler()
    if "GPU" in device_kinds:
        gpus.show()
        if is_for_cases:
            gpus.make_repeatable()
    # On the allocator that counts, which is not the default, a cluster crashes when it returns no elements.
    if (counts and not (optimized and settings["xla"])) or settings["memory_cap_mib"]:
        os.environ["TF_CPU_ALLOCATOR_USE_BFC"], _counts_bytes = "true", COUNTS_BYTES
    if settings["memory_cap_mib"]:
        os.environ["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = str(settings["memory_cap_mib"])
    if optimized and settings["xla"]:
        _scribble_on_the_heap()
    if not IS_V1:
        os.environ.update(xla_flags)
        if HIDES_XLA_DEVICES and "XLA" in device_kinds:
            os.environ["TF_XLA_FLAGS"] += " --tf_xla_enable_xla_devices"
        # Dataset functions follow the context's config, whatever the call's config says.
        with contextlib.suppress(ValueError):  # Each run then refuses the bad option itself.
            context._set_context(context.Context(config=config(settings, optimized and not settings["xla"])))
        if is_for_cases:
            context.context().ensure_initialized()
    if breakpoints is not None:
        from .breakpoints import Breakpoints

        try:
            _breakpoints = Breakpoints(breakpoints)
        except OSError as error:
            return str(error)
    return ""


def _scribble_on_the_heap() -> None:
    """As MALLOC_PERTURB_ does. What reads memory that is fresh or freed then goes wrong each time."""
    with contextlib.suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).mallopt(_M_PERTURB, _SCRIBBLE)


def config(settings: dict[str, Any], optimized: bool) -> Any:
    """Grappler is off on both sides of a case of XLA's, so that they differ in XLA alone."""
    proto = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1,
        inter_op_parallelism_threads=settings["threads"],
        device_count={"CPU": 2},
    )
    rewriter = proto.graph_options.rewrite_options
    if optimized and not settings["xla"]:
        rewriter.min_graph_nodes = -1
        set_fields(rewriter, settings["rewriter"])
    else:
        rewriter.disable_meta_optimizer = True
        proto.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    if optimized and settings["xla"] == "cluster":
        proto.graph_options.optimizer_options.global_jit_level = tf.compat.v1.OptimizerOptions.ON_1
    return proto


def new_blocks() -> list[int]:
    return [] if _breakpoints is None else list(_breakpoints.take())


def memory() -> dict[str, int]:
    """The CPU allocator's `current` and `peak` bytes; zeros where it does not count."""
    return (
        dict(tf.config.experimental.get_memory_info("CPU:0")) if _counts_bytes else {"current": 0, "peak": 0}
    )


def reset_peak() -> None:
    if _counts_bytes:
        tf.config.experimental.reset_memory_stats("CPU:0")
