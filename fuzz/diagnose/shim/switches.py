"""Overrule the optimizer's switches, wherever the script or a library of its sets them."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from google.protobuf import json_format
from tensorflow.python.client.session import BaseSession
from tensorflow.python.data.ops.dataset_ops import DatasetV2
from tensorflow.python.eager.context import Context

from .journal import Journal


def overrule(switches: dict[str, Any], journal: Journal) -> None:
    """`config` is merged into every ConfigProto, and `data` into every dataset's optimization options."""
    overrides = json_format.ParseDict(switches["config"], tf.compat.v1.ConfigProto())

    def overruled(config: Any) -> Any:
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

    BaseSession.__init__ = open_overruled
    if context_config is not None:
        Context.config = property(lambda self: overruled(context_config.fget(self)))
    if hasattr(DatasetV2, "_apply_debug_options"):
        _overrule_datasets(switches["data"], journal)


def _overrule_datasets(fields: dict[str, bool], journal: Journal) -> None:
    # Every kind of iterator passes its dataset through this method last.
    finish = DatasetV2._apply_debug_options
    options = tf.data.Options()
    for name, value in fields.items():
        if hasattr(options.experimental_optimization, name):
            setattr(options.experimental_optimization, name, value)

    def finish_overruled(self: Any) -> Any:
        journal.note(has_datasets=True)
        return finish(self.with_options(options) if fields else self)

    DatasetV2._apply_debug_options = finish_overruled
