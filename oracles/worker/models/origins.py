"""The Keras layer and the line of source from which each node came."""

from __future__ import annotations

import functools
import gc
import os
import re
import sys
from collections.abc import Iterable
from typing import Any, Callable

import tensorflow as tf
from tensorflow.python.eager import context

# TensorFlow, Keras, AutoGraph's copies of the user's functions, and the wrappers of `diagnose`.
_LIBRARY = re.compile(
    r"/(tensorflow|keras|tf_keras)/(python|src|dtensor|core)/|__autograph_|^<|/diagnose/shim/"
)
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_WORKER = os.path.dirname(os.path.dirname(__file__))
# A scope that is entered again gets a number.
_NUMBER = re.compile(r"_\d+$")


class Origins:
    """For a Decoder. `stacks` gives the file names and lines that made each node of a function."""

    def __init__(self, layers: Iterable[str], stacks: Callable[[str], dict[str, Any]]) -> None:
        self._layers = set(layers)
        self._stacks = functools.lru_cache(maxsize=None)(stacks)

    def __call__(self, function: str, node: str) -> tuple[str, str, str]:
        scopes = node.split("/")[:-1]
        names = (each if each in self._layers else _NUMBER.sub("", each) for each in scopes)
        # The nodes of a loop's gradient repeat the loop's scopes.
        layer = "/".join(dict.fromkeys(each for each in names if each in self._layers))
        return node, layer, _users_line(self._stacks(function).get(node, ()))


def traced_here(graph: Any) -> Origins:
    """For a tf.Graph that this process has built, and the functions that it calls."""

    def stacks(function: str) -> dict[str, Any]:
        if not function:
            return {
                op.name: [tuple(frame)[:2] for frame in op.traceback or ()] for op in graph.get_operations()
            }
        try:
            return _stacks_in(context.context().get_graph_debug_info(function))
        except (AttributeError, tf.errors.OpError):  # An older release, or a Session's function.
            return {}

    return Origins(_live_layers(), stacks)


def saved(proto: Any, debug_info: Any = None) -> Origins:
    """For a GraphDef. A layer is told by the names of its variables, as in "dense/kernel"."""
    variables = (node.attr["shared_name"].s.decode("latin-1") or node.name for node in _variables(proto))
    layers = {scope for name in variables for scope in name.split("/")[:-1]}
    by_function: dict[str, dict[str, Any]] = {}
    for key, stack in _stacks_in(debug_info).items() if debug_info else ():
        node, _, function = key.partition("@")
        by_function.setdefault(function, {})[node] = stack
    return Origins(layers, lambda function: by_function.get(function, {}))


def _variables(proto: Any) -> Iterable[Any]:
    return (node for node in proto.node if node.op.startswith("Var") and "shared_name" in node.attr)


def _live_layers() -> list[str]:
    """A traced graph keeps the names of its layers as scopes, but no word on which scopes those are."""
    bases = tuple(sys.modules[name].layers.Layer for name in ("keras", "tf_keras") if name in sys.modules)
    return [getattr(each, "name", "") for each in gc.get_objects() if issubclass(type(each), bases)]


def _stacks_in(info: Any) -> dict[str, Any]:
    traces = dict(info.traces)
    traces.update(
        (name, info.traces_by_id[id_]) for name, id_ in getattr(info, "name_to_trace_id", {}).items()
    )

    def frames(trace: Any) -> Any:
        return trace.file_line_cols or [info.frames_by_id[each] for each in getattr(trace, "frame_id", ())]

    return {
        name: [(info.files[frame.file_index], frame.line) for frame in frames(trace)]
        for name, trace in traces.items()
    }


def _users_line(stack: Any) -> str:
    """The innermost frame outside the libraries. If that is our own, no line of the user's had a part."""
    for file, line in reversed(stack):
        is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
        if not (is_standard or _LIBRARY.search(file)):
            return "" if file.startswith(_WORKER) else f"{file}:{line}"
    return ""
