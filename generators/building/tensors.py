"""Dtypes, shapes and tensor values. A tensor costs two draws: a style and a seed."""

import functools
import math
import random
from collections.abc import Sequence

from grapfuzz.corpus.case import COMPLEX, Element, Shape, Tensor, float_info
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.choices import Choices, Unfit
from grapfuzz.generators.building.spans import ANY, LIMITS, Span

_MOST_DRAWN = 256
_INTEGERS = (0, 1, -1, 2, -2, 3, -3, 4, -4)
_FRACTIONS = tuple(quarters / 4 for quarters in range(-12, 13))
_PALETTES: dict[str, tuple[float, ...]] = {
    "zeros": (0,),
    "ones": (1,),
    "minus ones": (-1,),
    "integers": _INTEGERS,
    "ties": _INTEGERS,
    "fractions": _FRACTIONS,
    "uniform": (2, -2, 3, 4, 0.5, -0.5, 0.25, 1.5),
    "sizeable": (12, -12, 25, -25, 60, -60, 100, -100, 750, -750, 0.01, -0.01),
    "rough": (0.1, -0.3, 1 / 3, 0.7, 1e-3, -2.7, 7, 10, 49, -100, math.pi, 1, 0),
}
_SPECIALS = (math.nan, math.inf, -math.inf, -0.0)
# How many different values a tensor of the style holds at most.
_VARIETY = {"ties": 2, "uniform": 1, "one extreme": 1, "one special": 1}


def draw_dimension(choices: Choices) -> int:
    return choices.weighted(weights.DIMENSIONS)


def draw_shape(choices: Choices, rank: int | range | None = None, *, filled: bool = False) -> Shape:
    """A small shape, which is now and then empty unless it has to be `filled`."""
    if not isinstance(rank, int):
        rank = choices.weighted({r: w for r, w in weights.RANKS.items() if rank is None or r in rank})
    sizes = [draw_dimension(choices) for _ in range(rank)]
    while math.prod(sizes) > _MOST_DRAWN:
        sizes[sizes.index(max(sizes))] //= 2
    if sizes and not filled and choices.chance(weights.EMPTY):
        sizes[choices.below(rank)] = 0
    return tuple(sizes)


def draw_partner(choices: Choices, shape: Shape) -> Shape:
    """A shape that broadcasts with this one: the same, a scalar, a part of it, or of higher rank."""
    if not choices.chance(weights.BROADCAST):
        return shape
    way = choices.below(6)
    if way < 2:
        return ()
    if way == 2:
        return shape[choices.below(len(shape) + 1) :]
    sizes = tuple(choices.pick((1, 2, 3) if size == 1 else (size, 1)) for size in shape)
    return (choices.pick((1, 1, 2)), *sizes) if way == 3 and len(shape) < 4 else sizes


def resized(shape: Shape, axis: int, size: int) -> Shape:
    axis %= len(shape)
    return (*shape[:axis], size, *shape[axis + 1 :])


def broadcast(left: Shape, right: Shape) -> Shape:
    if left == right:
        return left
    rank = max(len(left), len(right))
    pairs = list(zip((1,) * (rank - len(left)) + left, (1,) * (rank - len(right)) + right, strict=True))
    if any(one != other and 1 not in (one, other) for one, other in pairs):
        raise Unfit(f"{left} and {right} do not broadcast")
    return tuple(other if one == 1 else one for one, other in pairs)


def draw_tensors(
    choices: Choices, dtype: str, shape: Shape, style: str, domain: Span = ANY, count: int = 1
) -> tuple[list[Tensor], Span]:
    """Tensors of one style with values in the domain, and the span of them all."""
    rng, palette = random.Random(choices.seed()), _palette(dtype, style, domain)
    if style in _VARIETY:
        palette = tuple(rng.choices(palette, k=_VARIETY[style]))
    size = math.prod(shape) if len(palette) > 1 else min(math.prod(shape), 1)
    drawn = [rng.choices(palette, k=size) for _ in range(count)]
    span = spans.of({value for values in drawn for value in values} or palette)
    if dtype in COMPLEX and len(palette) > 1:
        parts = _palette(dtype, "integers", Span(-2, 2))
        spelled = [[repr(complex(value, rng.choice(parts))) for value in values] for values in drawn]
        return [Tensor(dtype, shape, tuple(values)) for values in spelled], span
    return [Tensor(dtype, shape, spell(values, dtype)) for values in drawn], span


def spell(values: Sequence[float], dtype: str) -> tuple[Element, ...]:
    if dtype in LIMITS:
        return tuple(map(bool if dtype == "bool" else int, values))
    return tuple(float(value) if math.isfinite(value) else repr(value) for value in values)


@functools.lru_cache(maxsize=4096)
def _palette(dtype: str, style: str, domain: Span) -> tuple[float, ...]:
    limits = LIMITS.get(dtype)
    values = _PALETTES.get(style) or _edge_values(dtype, style)
    if limits:
        domain = domain.meet(limits)
        domain = Span(math.ceil(domain.low), math.floor(domain.high))
        values = tuple(dict.fromkeys(map(int, values)))
    if domain.low > domain.high:
        raise Unfit(f"no {dtype} lies in the domain")
    inside = tuple(value for value in values if domain == ANY or domain.low <= value <= domain.high)
    return inside or (min(max(1, domain.low), domain.high),)


def _edge_values(dtype: str, style: str) -> tuple[float, ...]:
    edges: tuple[float, ...]
    if style == "epsilon":  # What models add to keep a logarithm or a divisor away from zero.
        return (1,) if dtype in LIMITS else (float(float_info(dtype).eps) / 8,)
    if dtype in LIMITS:
        low, high = LIMITS[dtype]
        edges = (low, high, low + 1, high - 1, int(high) // 2 + 1)
    elif "special" in style:
        edges = _SPECIALS
    else:
        info = float_info(dtype)
        most, least, step = float(info.max), float(info.tiny), float(info.eps)
        edges = (most, -most, most / 2, least, least / 8, step / 8, step**2, 1 + step, 1 / step, most**0.5)
    return edges if style in _VARIETY else (*edges, 0, 1, -1, 2)
