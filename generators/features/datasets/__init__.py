"""tf.data's datasets, as graphs. An element is a few tensors, and elements come in a fixed order."""

from grapfuzz.generators.features.datasets.dataset import Dataset, Stage
from grapfuzz.generators.features.datasets.pipelines import any_stage, folded, get_next, iterator, through
from grapfuzz.generators.features.datasets.sources import any_source

__all__ = ["Dataset", "Stage", "any_source", "any_stage", "folded", "get_next", "iterator", "through"]
