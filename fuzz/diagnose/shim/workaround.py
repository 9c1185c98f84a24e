"""Run a workaround's lines where its comments tell the user to put them."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.data.ops.dataset_ops import DatasetV2


def paste(lines: dict[str, str]) -> None:
    """`lines` has the fields of `grapfuzz.diagnose.switches.Workaround`."""
    exec(lines["start"], {"tf": tf})
    if lines["session"]:
        open_session = BaseSession.__init__

        def open_configured(self: Any, target: str = "", graph: Any = None, config: Any = None) -> None:
            open_session(
                self, target, graph, _after(lines["session"], "config", config or tf.compat.v1.ConfigProto())
            )

        BaseSession.__init__ = open_configured
    if lines["dataset"]:
        finish = DatasetV2._apply_debug_options
        DatasetV2._apply_debug_options = lambda self: finish(_after(lines["dataset"], "dataset", self))


def _after(lines: str, name: str, value: Any) -> Any:
    names = {"tf": tf, name: value}
    exec(lines, names)
    return names[name]
