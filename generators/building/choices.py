"""The one source of chance. A draw of 0 is always the plainest choice, so that shrinking simplifies."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_GRAINS = 1000


class Unfit(Exception):
    """What was being built does not fit its operands, its place or the target. Try something else."""


@dataclass(frozen=True)
class Choices:
    # Given n, an integer from 0 to n - 1.
    below: Callable[[int], int]

    @staticmethod
    def seeded(seed: int | str) -> "Choices":
        uniform = random.Random(seed).random
        return Choices(lambda count: int(uniform() * count))

    @staticmethod
    def from_bytes(data: bytes) -> "Choices":
        """Reads as few bytes as each draw needs, and zeros once they run out."""
        position = 0

        def below(count: int) -> int:
            nonlocal position
            start, position = position, position + ((count - 1).bit_length() + 7) // 8
            return int.from_bytes(data[start:position], "little") % count

        return Choices(below)

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return self.below(_GRAINS) >= _GRAINS * (1 - probability)

    def pick(self, options: Sequence[T]) -> T:
        if not options:
            raise Unfit("nothing to choose from")
        return options[self.below(len(options))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        total = sum(weights.values())
        left = self.below(total) if total else 0
        for option, weight in weights.items():
            left -= weight
            if left < 0:
                return option
        raise Unfit("nothing to choose from")

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]

    def subset(self, items: Iterable[T], probability: float = 0.5) -> list[T]:
        return [item for item in items if self.chance(probability)]

    def seed(self) -> int:
        return self.below(1 << 16)
