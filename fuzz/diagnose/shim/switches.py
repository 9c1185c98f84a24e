"""Overrule the optimizers' switches, wherever the script, a library or a saved model sets them.

A graph that the script saves gets its own switches back.
"""

from __future__ import annotations

import contextlib
import copy
from typing import Any

import tensorflow as tf
from google.protobuf import json_format
from tensorflow.python.client.session import BaseSession
from tensorflow.python.data.ops.dataset_ops import DatasetV2
from tensorflow.python.eager.context import Context

from . import marks, nodes
from .journal import Journal

_OWN_CONFIG = nodes.WHEN_SAVED + "config_proto"
# For the life of the process.
_stubs = contextlib.ExitStack()


def overrule(switches: dict[str, Any], journal: Journal) -> None:
    """`switches` are those of `grapfuzz.diagnose.switches.Switches.orders`."""
    _overrule_configs(switches["config"], journal)
    if hasattr(tf, "function"):
        marks.overrule(switches, journal)
        nodes.on_exit(nodes.restore)
    if hasattr(DatasetV2, "_apply_debug_options"):
        _overrule_datasets(switches["data"], journal)
    if switches["stubs"]:
        from grapfuzz_worker.native import stubbed

        _stubs.enter_context(stubbed(switches["stubs"]))


def _overrule_configs(fields: dict[str, Any], journal: Journal) -> None:
    overrides = json_format.ParseDict(fields, tf.compat.v1.ConfigProto())
    # The script's own graph options, by those that have taken their place.
    own: dict[bytes, Any] = {}

    def overruled(config: Any) -> Any:
        if config.graph_options.optimizer_options.global_jit_level > 0:
            journal.note(asks_for_clusters=True)
        merged = tf.compat.v1.ConfigProto()
        merged.CopyFrom(config)
        merged.MergeFrom(overrides)
        if merged != config:
            own[_key(merged)] = copy.deepcopy(config.graph_options)
        return merged

    open_session = BaseSession.__init__
    context_config = getattr(Context, "config", None)  # 1.13 has only Sessions to configure.

    def open_overruled(self: Any, target: str = "", graph: Any = None, config: Any = None) -> None:
        journal.note(has_sessions=True)
        if config is None and context_config is None:
            config = tf.compat.v1.ConfigProto()
        open_session(self, target, graph, config=None if config is None else overruled(config))

    def as_the_script_has_it(config: Any) -> Any:
        """A call that is made in Python has this run's switches already."""
        restored = copy.deepcopy(config)
        restored.graph_options.CopyFrom(own[_key(config)])
        return restored.SerializeToString()

    def stamp(op: str, attrs: Any) -> None:
        """A call that is not inlined is optimized by its own config, which a saved one brings with it."""
        if "Random" in op:
            journal.note(has_random_ops=True)
        if fields and op.endswith("PartitionedCall"):
            given = attrs["config_proto"]
            config = tf.compat.v1.ConfigProto.FromString(given.s)
            if _OWN_CONFIG not in attrs:
                attrs[_OWN_CONFIG].s = as_the_script_has_it(config) if _key(config) in own else given.s
            given.s = overruled(config).SerializeToString()

    BaseSession.__init__ = open_overruled
    if context_config is not None:
        Context.config = property(lambda self: overruled(context_config.fget(self)))
        nodes.on_entry(stamp)


def _key(config: Any) -> bytes:
    return bytes(config.graph_options.SerializeToString(deterministic=True))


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
        if not fields:
            return finish(self)
        dataset = self.with_options(options)
        if not tf.executing_eagerly():
            no_options = tf.compat.v1.AttrValue(s=b"")
            dataset._variant_tensor.op._set_attr(nodes.WHEN_SAVED + "serialized_options", no_options)
        return finish(dataset)

    DatasetV2._apply_debug_options = finish_overruled
