"""The order of the passes: those that take most away, first."""

import contextlib
import math
from collections.abc import Callable

from grapfuzz.corpus.case import Case
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import ALONE, Crew
from grapfuzz.triage.reduce import axes, bodies, contents, context, cuts, nodes
from grapfuzz.triage.reduce.reducer import OutOfBudget, Reducer

# On a large case these come first, each with a few large steps only. One of them may get nowhere.
COARSE = (nodes.drop_results, nodes.fetch_earlier, cuts.cut, nodes.bypass_many)
_LARGE, _COARSE_CHUNKS = 100, 8
STRUCTURE = (
    nodes.drop_results,
    context.shorten_schedule,
    context.drop_feeds,
    context.one_device,
    context.default_settings,
    nodes.drop_control_edges,
    nodes.fetch_earlier,
    bodies.promote,
    bodies.inline,
    cuts.cut,
    nodes.bypass_many,
    nodes.fetch_an_input,
    nodes.shorten_lists,
    nodes.bypass,
    bodies.narrow,
    contents.fill_empties,
)
POLISH = (
    context.default_options,
    cuts.constants_to_inputs,
    contents.plain_dtypes,
    axes.shrink_lengths,
    axes.squeeze,
    axes.drop_axes,
    axes.shrink_single_axes,
    axes.shrink_single_inputs,
    contents.plain_values,
    contents.default_attributes,
)


def reduce(
    start: Runs,
    holds: Callable[[Runs], bool],
    is_spent: Callable[[], bool],
    *,
    polish: bool = True,
    keep_counters: bool = True,
    crew: Crew = ALONE,
) -> Case:
    """The simplest case within the budget for which `holds` is true. Node names must be `renumber`'s."""
    reducer = Reducer(start, holds, is_spent, crew)
    reducer.keeps_counters = keep_counters
    with contextlib.suppress(OutOfBudget):
        reducer.most_chunks = _COARSE_CHUNKS
        for each in COARSE if reducer.case.size > _LARGE else ():
            each(reducer)
        reducer.most_chunks, before = math.inf, None
        while before is not reducer.case:
            before = reducer.case
            for each in STRUCTURE:
                each(reducer)
            for each in POLISH if polish else ():
                each(reducer)
    return reducer.case
