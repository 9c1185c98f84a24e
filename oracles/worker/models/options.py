"""How this process has set the optimizers."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.python.eager import context


def rewriter() -> dict[str, Any]:
    """The fields of RewriterConfig that its functions get."""
    options = context.context().config.graph_options.rewrite_options
    fields = json_format.MessageToDict(options, preserving_proto_field_name=True)
    return {name: value for name, value in fields.items() if isinstance(value, (str, bool))}


def in_force_for_datasets(fields: dict[str, Any]) -> dict[str, Any]:
    """A dataset's functions keep the options from before the first op, and only a canary can tell those."""

    def canaries(x: Any) -> Any:
        return tf.math.log(tf.nn.softmax(x))[0], (tf.exp(x) * tf.zeros(2))[1]

    if not fields:
        return fields
    logarithm, product = next(iter(tf.data.Dataset.from_tensors([0.0, 200.0]).map(canaries)))
    is_off = {"arithmetic_optimization": np.isinf(logarithm), "constant_folding": np.isnan(product)}
    asked = [is_off[name] for name in is_off if name in fields or "disable_meta_optimizer" in fields]
    return fields if asked and all(asked) else {}


def xla_flags() -> str:
    """Those of the environment, after the one that stands for `set_jit`."""
    clusters = "--tf_xla_auto_jit=2" if tf.config.optimizer.get_jit() else ""
    return " ".join((clusters, os.environ.get("TF_XLA_FLAGS", ""), os.environ.get("XLA_FLAGS", "")))
