"""Made-up `tf.Example` records, for a model that parses its input."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..protos import values

_LISTS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


def serialized(records: list[tuple[dict[str, Any], dict[str, Any]]]) -> list[bytes]:
    """Each has its features, and its lists of features with a row for each step.

    A SequenceExample without lists has the same bytes as an Example.
    """
    examples = [tf.train.SequenceExample() for _ in records]
    for example, (features, lists) in zip(examples, records):
        for key, tensor in features.items():
            _fill(example.context.feature[key], tensor["dtype"], values.array(tensor))
        for key, tensor in lists.items():
            for row in values.array(tensor):
                _fill(example.feature_lists.feature_list[key].feature.add(), tensor["dtype"], row)
    return [each.SerializeToString(deterministic=True) for each in examples]


def _fill(feature: Any, dtype: str, elements: Any) -> None:
    getattr(feature, _LISTS[dtype]).value.extend(elements.tolist())
