"""Line charts, as the coordinates that the page's template draws."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from grapfuzz.reports.figures import Sample

Points = Sequence[tuple[float, float]]

# The plot inside a chart of 360 by 170.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 346, 10, 146
_MOST_TICKS = 4
_MOST_RATES = 60


@dataclass(frozen=True)
class Chart:
    title: str
    # The last value, in words.
    headline: str
    # The `points` of each named polyline.
    lines: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def campaign_charts(timeline: Sequence[Sample]) -> list[Chart]:
    samples = [Sample(0, 0, 0, 0, 0), *(each for each in timeline if each.seconds > 0)]
    last = samples[-1]
    if not last.seconds:
        return []
    unit, scale = next(
        (name, size)
        for name, size in (("h", 3600), ("min", 60), ("s", 1))
        if last.seconds >= 3 * size or size == 1
    )

    def over_time(title: str, headline: str, points: Points) -> Chart:
        return _chart(
            title, headline, {"": [(x / scale, y) for x, y in points]}, lambda x: f"{x:g} {unit}", _count
        )

    def total(title: str, field: str) -> Chart:
        points = [(each.seconds, getattr(each, field)) for each in samples]
        return over_time(title, f"{points[-1][1]:,}", points)

    # Cases arrive a batch at a time, so neighbouring samples would give a saw.
    spaced = samples[:: math.ceil(len(samples) / _MOST_RATES)]
    rates = [
        (end.seconds, (end.cases - start.cases) / (end.seconds - start.seconds))
        for start, end in itertools.pairwise(spaced)
        if end.seconds > start.seconds
    ]
    return [
        *([total("Blocks covered", "blocks")] if last.blocks else []),
        *([total("Rewrite-hazard pairs covered", "pairs")] if last.pairs else []),
        over_time("Cases per second", f"{last.cases / last.seconds:,.1f}", [(0, rates[0][1]), *rates]),
        total("Distinct findings", "findings"),
    ]


def memory_chart(baseline: Sequence[int], optimized: Sequence[int]) -> Chart:
    """The bytes held after each round of calls; or, given one number a side, the peaks as levels."""
    is_peak = len(optimized) == 1
    unit, scale = next(
        (name, size)
        for name, size in (("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1))
        if max(optimized) >= size or size == 1
    )
    lines = {
        name: [
            (index, max(held, 0) / scale)
            for index, held in (enumerate([*side, *side]) if is_peak else enumerate(side, start=1))
        ]
        for name, side in (("off", baseline), ("on", optimized))
    }
    return _chart(
        "Peak memory" if is_peak else "Memory held after each round of calls",
        f"{optimized[-1] / scale:,.1f} {unit}",
        lines,
        lambda x: "" if is_peak else f"{x:g}",
        lambda y: f"{y:g} {unit}",
    )


def _chart(
    title: str,
    headline: str,
    lines: Mapping[str, Points],
    x_label: Callable[[float], str],
    y_label: Callable[[float], str],
) -> Chart:
    widest, highest = (
        max(point[axis] for points in lines.values() for point in points) or 1 for axis in (0, 1)
    )
    x_step, y_step = _step(widest), _step(highest)
    rows = math.ceil(highest / y_step)

    def across(x: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * x / widest, 1)

    def down(y: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * y / (rows * y_step), 1)

    return Chart(
        title,
        headline,
        {name: " ".join(f"{across(x)},{down(y)}" for x, y in points) for name, points in lines.items()},
        [(across(n * x_step), x_label(n * x_step)) for n in range(int(widest / x_step) + 1)],
        [(down(n * y_step), y_label(n * y_step)) for n in range(rows + 1)],
    )


def _step(span: float) -> int:
    """A round distance between ticks."""
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return int(next(step for step in steps if step * _MOST_TICKS >= span))


def _count(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"
