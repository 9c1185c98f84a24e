"""A worker sees no GPU unless it is asked to, because the placer would move every node there."""

from __future__ import annotations

import contextlib
import os

import tensorflow as tf

_USERS_CHOICE = {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")}


def hide() -> None:
    os.environ.update(dict.fromkeys(_USERS_CHOICE, "-1"))


def show() -> None:
    """Show the GPUs that the user's own environment shows. Call it before the first op."""
    for name, value in _USERS_CHOICE.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def make_repeatable() -> None:
    """By default a GPU multiplies float32 with a 10-bit mantissa, and sums in an order that varies."""
    os.environ["TF_DETERMINISTIC_OPS"] = "1"
    with contextlib.suppress(AttributeError):  # The first call came with 2.4, and the second with 2.8.
        tf.config.experimental.enable_tensor_float_32_execution(False)
        tf.config.experimental.enable_op_determinism()
