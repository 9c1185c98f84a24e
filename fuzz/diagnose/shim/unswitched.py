"""Note what an optimizer gets to work on in every run, as no switch of ours reaches it."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.eager import function

from .calls import users_line
from .journal import Journal

# An XLA device has kernels of its own for these, which only move data, or call a graph that is examined.
_NOT_COMPILED = (
    *("__", "_EagerConst", "Const", "Identity", "Shape", "Size", "Rank"),
    *("VarHandleOp", "VarIsInitializedOp", "AssignVariableOp", "ReadVariableOp"),
)


def watch(journal: Journal) -> None:
    noted: list[str] = []

    def note(what: str, why: str) -> None:
        if not noted:
            noted.append(" at ".join(filter(None, (what, users_line()))))
            journal.note(unswitched=f"{noted[0]} was not compared: {why}")

    def before(owner: Any, method: str, what: str) -> None:
        run = getattr(owner, method)

        def run_noted(*arguments: Any, **keywords: Any) -> Any:
            note(what, f"TensorFlow {tf.__version__} optimizes it in every run")
            return run(*arguments, **keywords)

        setattr(owner, method, run_noted)

    if not hasattr(tf, "function"):
        before(function.Function, "_call_flat", "the function that it calls")
    if not hasattr(dataset_ops.DatasetV2, "_apply_debug_options"):
        before(dataset_ops._OptimizeDataset, "__init__", "the dataset that it reads")
    _watch_eager_ops(note)


def _watch_eager_ops(note: Any) -> None:
    def watched(execute: Any) -> Any:
        def execute_watched(*arguments: Any) -> Any:
            returned = execute(*arguments)
            first = returned[0] if isinstance(returned, (list, tuple)) and returned else returned
            if "device:XLA_" in getattr(first, "device", ""):
                # The op's name follows the context, or else the device's name.
                op = next(each for each in map(tf.compat.as_str_any, arguments[1:3]) if each[:1] not in "/")
                if not op.startswith(_NOT_COMPILED):
                    note(
                        f"the eager op {op}",
                        "an XLA device compiles it in every run. Put it in a tf.function",
                    )
            return returned

        return execute_watched

    modules = sys.modules
    native = modules.get("tensorflow.python.pywrap_tfe") or modules["tensorflow.python.pywrap_tensorflow"]
    for name in ("TFE_Py_FastPathExecute", "TFE_Py_Execute"):
        setattr(native, name, watched(getattr(native, name)))
