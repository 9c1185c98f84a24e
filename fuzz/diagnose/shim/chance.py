"""Seed whatever the script leaves to chance, so that two runs of one draw meet the same numbers."""

from __future__ import annotations

import importlib
import random
import sys
from typing import Any


def seed_python(draw: int) -> None:
    random.seed(draw)


def seed_numpy(draw: int) -> None:
    module: Any = importlib.import_module("numpy.random")
    module.seed(draw)
    if hasattr(module, "bit_generator"):  # `default_rng()` takes its entropy from there.
        module.bit_generator.randbits = random.Random(draw).getrandbits


def seed_tensorflow(draw: int) -> None:
    """A global seed would not do: it gives the first random op of every graph the same numbers."""
    import tensorflow as tf
    from tensorflow.python.framework import random_seed

    source, get_seed = random.Random(draw), random_seed.get_seed

    def fresh() -> int:
        return source.randrange(1, 2**31 - 1)

    def get_some_seed(op_seed: Any) -> Any:
        seeds = get_seed(op_seed)
        return (fresh(), fresh()) if seeds[0] is None else seeds

    def some_integers(shape: Any, dtype: Any = tf.int64) -> Any:
        return tf.constant([fresh() for _ in range(shape[0])], dtype)

    random_seed.get_seed = get_some_seed
    generators: Any = sys.modules.get("tensorflow.python.ops.stateful_random_ops")
    if generators:
        generators.non_deterministic_ints = some_integers
