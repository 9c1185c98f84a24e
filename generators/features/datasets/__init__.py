"""tf.data's datasets, as graphs. An element is a few tensors, and elements come in a fixed order."""

from grapfuzz.generators.features.datasets.dataset import Dataset, Stage
from grapfuzz.generators.features.datasets.pipelines import (
    any_read,
    any_stage,
    first_element,
    folded,
    get_next,
    iterator,
    through,
)
from grapfuzz.generators.features.datasets.sources import any_source

__all__ = [
    "Dataset",
    "Stage",
    "any_read",
    "any_source",
    "any_stage",
    "first_element",
    "folded",
    "get_next",
    "iterator",
    "through",
]
