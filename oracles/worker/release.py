"""What differs between the releases of TensorFlow, as far as the worker is concerned."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

import tensorflow as tf

RELEASE = tuple(map(int, tf.__version__.split(".")[:2]))
IS_V1 = RELEASE < (2, 0)
# Before, they are always there, and the flag that asks for them is fatal.
HIDES_XLA_DEVICES = RELEASE >= (2, 2)
# A Session writes the graphs that it was asked for through a null pointer, unless it is given a place.
NEEDS_RUN_METADATA = RELEASE < (2, 5)
COUNTS_BYTES = RELEASE >= (2, 6)
# Before, the oneDNN ops may be registered, but the variable that turns them on is not read.
HAS_ONEDNN_SWITCH = RELEASE >= (2, 5)

# Before, Python adds tf.data's rewrites to a pipeline, so a graph that is built without it gets none.
DATA_OPTIONS: Any = None
if RELEASE >= (2, 7):
    from tensorflow.core.framework import dataset_options_pb2

    DATA_OPTIONS = dataset_options_pb2.Options


def c_graph(graph: Any) -> Any:
    """A context manager that gives the TF_Graph behind a tf.Graph."""
    held = graph._c_graph
    return held.get() if hasattr(held, "get") else contextlib.nullcontext(held)


def anonymous_iterator(**element: Any) -> Any:
    """Only the third version ends with its handle."""
    return getattr(tf.raw_ops, "AnonymousIteratorV3", tf.raw_ops.AnonymousIterator)(**element)


def install_stacktrace_handler() -> None:
    """On a fatal signal it prints the native stack, and aborts. It has moved from module to module."""
    for name in ("platform._pywrap_stacktrace_handler", "_pywrap_stacktrace_handler", "pywrap_tensorflow"):
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module(f"tensorflow.python.{name}").InstallStacktraceHandler()
            return
