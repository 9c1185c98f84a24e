"""Guesses at an operand, by the conventions that the names of TensorFlow's arguments follow."""

import itertools
import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.calls import QUANTIZED, Given
from grapfuzz.corpus.case import INEXACT, Shape, Tensor
from grapfuzz.generators.building.spans import LIMITS
from grapfuzz.generators.building.tensors import spell

WORDS = ("a", "a b", "1", "2.5", "Ab,c", "abcd", "YWJj", "", "1,2", "farmhash64", "abcdefgh")
_QUARTERS = [each / 4 for each in range(-8, 9)]


@dataclass(frozen=True)
class Theme:
    """What the operands of one guess agree on: a shape, and the places of a sparse tensor in it, in order."""

    shape: Shape
    places: tuple[Shape, ...]

    @staticmethod
    def drawn(rng: random.Random) -> "Theme":
        shape = tuple(rng.randint(2, 4) for _ in range(rng.choice((1, 2, 2, 2, 3))))
        every = list(itertools.product(*map(range, shape)))
        return Theme(shape, tuple(sorted(rng.sample(every, rng.randint(2, min(len(every), 4))))))

    def splits(self) -> list[int]:
        """The same places as the rows of a ragged tensor."""
        return [sum(place[0] < row for place in self.places) for row in range(self.shape[0] + 1)]


def draw_shape(rng: random.Random, theme: Theme, sizes: Sequence[int]) -> Shape:
    side, whole = rng.choice(sizes), theme.shape
    image = (rng.randint(1, 2), rng.randint(2, 4), rng.randint(2, 4), rng.choice((1, 3, 2)))
    drawn = tuple(rng.choice(sizes) for _ in range(rng.choice((1, 1, 2, 2, 3, 4, 5))))
    vectors = ((len(theme.places),), (len(whole),), whole[:1], whole[-1:])
    return rng.choice(((), (), whole, whole, *vectors, (side,), (side, side), image, image[1:], drawn, drawn))


def conventional(name: str, dtype: str, theme: Theme, *, is_sparse: bool) -> Given | None:
    """What the name prescribes. Kernels seldom check that such operands agree, so none is guessed."""
    count, rank = len(theme.places), len(theme.shape)
    numbers: tuple[Shape, Sequence[int]] | None = None
    if dtype in ("int32", "int64", "uint32", "uint64"):
        if is_sparse and re.search(r"(?<!reduction_)indices$", name):
            numbers = (count, rank), [index for place in theme.places for index in place]
        elif name == "element_shape":
            return Given(Tensor(dtype, (), (-1,)), must_be_known=True)
        elif is_sparse and re.search(r"shapes?$", name):
            numbers = (rank,), theme.shape
        elif re.search(r"splits$|row_partition", name):
            numbers = (theme.shape[0] + 1,), theme.splits()
        elif name.endswith("rowids"):
            numbers = (count,), [place[0] for place in theme.places]
        elif name == "alg":
            numbers = (), [1]
    return numbers and Given(Tensor(dtype, numbers[0], tuple(numbers[1])))


def usual_shape(name: str, theme: Theme, *, has_places: bool) -> Shape | None:
    if has_places and re.search(r"values$|val_grad$|weights$|^data$", name):
        return (len(theme.places),)
    if is_bound(name) or re.search(r"scales$|zero_points$|thresh|^num_|_rate$|^tag$|^default_value$", name):
        return ()
    return {"seed": (2,), "key": (1,), "counter": (2,), "size": (2,), "boxes": (2, 4)}.get(name)


def is_bound(name: str) -> bool:
    return bool(re.search(r"(^|_)(min|max)(s|es|vals?)?(_|$)", name))


def guessed(rng: random.Random, name: str, dtype: str, shape: Shape, theme: Theme) -> Given:
    stored, count = QUANTIZED.get(dtype, dtype), math.prod(shape)
    if dtype == "string":
        words = rng.choice((WORDS, WORDS[2:4], [rng.choice(WORDS)]))
        return Given(Tensor(dtype, shape, tuple(rng.choices(words, k=count))))
    if dtype in QUANTIZED:
        numbers: Sequence[float] = [rng.randint(max(int(LIMITS[stored].low), -99), 99) for _ in range(count)]
    elif is_bound(name):
        numbers = [rng.choice((2, 3, 6) if "max" in name else (0, -1) if dtype in INEXACT else (0,))] * count
    else:
        numbers = _reals(rng, name, shape) if dtype in INEXACT else _integers(rng, count, theme)
    return Given(Tensor(stored, shape, spell(numbers, stored)), quantized=dtype if dtype in QUANTIZED else "")


def _reals(rng: random.Random, name: str, shape: Shape) -> Sequence[float]:
    count = math.prod(shape)
    if "boxes" in name:  # Two corners, in the unit square.
        return [rng.choice((0, 0.25) if index % 4 < 2 else (0.75, 1)) for index in range(count)]
    if len(shape) > 1 and shape[-1] == shape[-2] and rng.random() < 0.6:  # Symmetric, and far from singular.
        side = shape[-1]
        return [3 if index // side % side == index % side else 0.25 for index in range(count)]
    is_positive = "scale" in name or "regularizer" in name
    numbers = rng.choices(rng.choice((_QUARTERS[9:], _QUARTERS[9:12], _QUARTERS)[: 3 - is_positive]), k=count)
    return sorted(numbers) if "range" in name else numbers


def _integers(rng: random.Random, count: int, theme: Theme) -> Sequence[int]:
    small = sorted(rng.choices(range(2), k=count))
    options = [
        [0] * count,
        [1] * count,
        small,
        list(range(min(count, 8))),
        rng.choices((1, 2, 3, 4), k=count),
    ]
    return rng.choice([each for each in (*options, options[-1], theme.shape) if len(each) == count])
