"""Overrule the optimizers' switches, wherever the script, a library or a saved model sets them."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable

import tensorflow as tf
from google.protobuf import json_format
from tensorflow.python.client.session import BaseSession
from tensorflow.python.data.ops.dataset_ops import DatasetV2
from tensorflow.python.eager import def_function
from tensorflow.python.eager.context import Context

from . import nodes
from .journal import Journal

# For the life of the process.
_stubs = contextlib.ExitStack()


def overrule(switches: dict[str, Any], journal: Journal) -> None:
    """`switches` are those of `grapfuzz.diagnose.switches.Switches.orders`."""
    _overrule_configs(switches["config"], journal)
    if hasattr(tf, "function"):
        _overrule_jit_compile(switches["compiles"], journal)
        _overrule_marks(switches, journal)
    if hasattr(DatasetV2, "_apply_debug_options"):
        _overrule_datasets(switches["data"], journal)
    if switches["stubs"]:
        from grapfuzz_worker.native import stubbed

        _stubs.enter_context(stubbed(switches["stubs"]))


def _overrule_configs(fields: dict[str, Any], journal: Journal) -> None:
    overrides = json_format.ParseDict(fields, tf.compat.v1.ConfigProto())

    def overruled(config: Any) -> Any:
        if config.graph_options.optimizer_options.global_jit_level > 0:
            journal.note(asks_for_clusters=True)
        merged = tf.compat.v1.ConfigProto()
        merged.CopyFrom(config)
        merged.MergeFrom(overrides)
        return merged

    open_session = BaseSession.__init__
    context_config = getattr(Context, "config", None)  # 1.13 has only Sessions to configure.

    def open_overruled(self: Any, target: str = "", graph: Any = None, config: Any = None) -> None:
        journal.note(has_sessions=True)
        if config is None and context_config is None:
            config = tf.compat.v1.ConfigProto()
        open_session(self, target, graph, config=None if config is None else overruled(config))

    def stamp(op: str, attrs: Any) -> None:
        """A call that is not inlined is optimized by its own config, which a saved one brings with it."""
        if "Random" in op:
            journal.note(has_random_ops=True)
        if fields and op.endswith("PartitionedCall"):
            _edit_config(attrs["config_proto"], overruled)

    def unstamp(op: str, attrs: Any) -> None:
        """A model that the script saves must not keep this run's switches."""
        if fields and op.endswith("PartitionedCall"):
            _edit_config(attrs["config_proto"], lambda config: _cleared(config, fields))

    BaseSession.__init__ = open_overruled
    if context_config is not None:
        Context.config = property(lambda self: overruled(context_config.fget(self)))
        nodes.on_entry(stamp)
        nodes.on_exit(unstamp)


def _edit_config(attribute: Any, edit: Callable[[Any], Any]) -> None:
    attribute.s = edit(tf.compat.v1.ConfigProto.FromString(attribute.s)).SerializeToString()


def _cleared(message: Any, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _cleared(getattr(message, name), value)
        else:
            message.ClearField(name)
    return message


def _overrule_jit_compile(compiles: bool, journal: Journal) -> None:
    def overruled(name: str) -> property:
        def get(function: Any) -> Any:
            if vars(function).get(name):
                journal.note(asks_to_compile=True)
                return compiles or None
            return vars(function).get(name)

        return property(get, lambda function, asked: vars(function).update({name: asked}))

    for name in ("_jit_compile", "_experimental_compile"):  # The second is its name up to 2.4.
        setattr(def_function.Function, name, overruled(name))


def _overrule_marks(switches: dict[str, Any], journal: Journal) -> None:
    """A saved model has only the attribute that `jit_compile` leaves. `jit_scope` leaves another."""
    marks = {switches["must_compile"]: "asks_to_compile", switches["may_compile"]: "asks_for_clusters"}

    def unmark(_: str, attrs: Any) -> Any:
        for mark, meaning in marks.items():
            # A flag, an AttrValue, or a function that gives one.
            if mark in attrs and getattr(attrs[mark], "b", attrs[mark]):
                journal.note(**{meaning: True})
                if not switches["compiles"]:
                    del attrs[mark]
        return attrs

    nodes.on_entry(unmark)
    enter_scope = tf.Graph._attr_scope
    tf.Graph._attr_scope = lambda graph, attrs: enter_scope(graph, unmark("", dict(attrs)))
    functions: Any = sys.modules.get("tensorflow.python.eager.polymorphic_function.atomic_function")
    if hasattr(functions, "from_func_graph"):
        define = functions.from_func_graph

        def define_unmarked(name: Any, graph: Any, attrs: Any, *rest: Any, **keywords: Any) -> Any:
            return define(name, graph, unmark("", dict(attrs or {})), *rest, **keywords)

        functions.from_func_graph = define_unmarked


def _overrule_datasets(fields: dict[str, bool], journal: Journal) -> None:
    # Every kind of iterator passes its dataset through this method last.
    finish = DatasetV2._apply_debug_options
    options = tf.data.Options()
    for name, value in fields.items():
        if hasattr(options.experimental_optimization, name):
            setattr(options.experimental_optimization, name, value)
        elif name == "slack":
            options.experimental_slack = value

    def finish_overruled(self: Any) -> Any:
        journal.note(has_datasets=True)
        return finish(self.with_options(options) if fields else self)

    DatasetV2._apply_debug_options = finish_overruled
