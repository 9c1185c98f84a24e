"""Seed whatever the script leaves to chance, so that two runs of one draw meet the same numbers.

Runs that are compared share a draw. Each of the first `--runs` runs as written gets a different one, so
that a failure that needs certain numbers can still show.
"""

from __future__ import annotations

import importlib
import random
import sys
import types
from typing import Any, Callable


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
    from tensorflow.python.data.util import random_seed as data_seed
    from tensorflow.python.framework import random_seed

    source, get_seed, get_tensors = random.Random(draw), random_seed.get_seed, data_seed.get_seed
    drawn: set[int] = set()

    def fresh() -> int:
        # So large a number is hardly ever one of the script's own constants.
        seed = source.randrange(2**30, 2**31 - 1)
        drawn.add(seed)
        return seed

    def get_some_seed(op_seed: Any) -> Any:
        seeds = get_seed(op_seed)
        return (fresh(), fresh()) if seeds[0] is None else seeds

    def get_some_tensors(op_seed: Any) -> Any:
        """A dataset's own way turns seeds of zero into fixed ones, and ours become zero in a file."""
        if op_seed is not None:
            return get_tensors(op_seed)
        seeds = get_seed(None)
        return tuple(tf.constant(fresh() if each is None else each, tf.int64) for each in seeds)

    def some_integers(shape: Any, dtype: Any = tf.int64) -> Any:
        return tf.constant([fresh() for _ in range(shape[0])], dtype)

    random_seed.get_seed, data_seed.get_seed = get_some_seed, get_some_tensors
    _seed_only_in_memory(fresh, drawn)
    generators: Any = sys.modules.get("tensorflow.python.ops.stateful_random_ops")
    if generators:
        generators.non_deterministic_ints = some_integers


def allow_unseeded_ops() -> None:
    """With determinism on, TensorFlow refuses a random op without a seed before we can give it one."""
    random_seed: Any = importlib.import_module("tensorflow.python.framework.random_seed")
    random_seed.config = types.SimpleNamespace(is_op_determinism_enabled=lambda: False)


def _seed_only_in_memory(fresh: Callable[[], int], drawn: set[int]) -> None:
    """A graph loses our seeds as it is saved, and its random ops get new ones as it is loaded."""
    from . import nodes

    def seed(_: str, attrs: Any) -> None:
        if "seed" in attrs and "seed2" in attrs and not (attrs["seed"].i or attrs["seed2"].i):
            attrs["seed"].i, attrs["seed2"].i = fresh(), fresh()

    def unseed(op: str, attrs: Any) -> None:
        for name in ("seed", "seed2"):
            if name in attrs and attrs[name].i in drawn:
                attrs[name].i = 0
        numbers = attrs["value"].tensor.int64_val if op == "Const" else []
        if len(numbers) == 1 and numbers[0] in drawn:
            numbers[0] = 0

    nodes.on_entry(seed)
    nodes.on_exit(unseed)
