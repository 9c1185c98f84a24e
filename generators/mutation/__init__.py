"""New cases from old ones."""

from grapfuzz.generators.mutation.breed import MOST_NODES, crossover, mutate

__all__ = ["MOST_NODES", "crossover", "mutate"]
