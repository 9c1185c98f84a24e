"""The order of the passes: those that take most away, first."""

import contextlib
from collections.abc import Callable

from grapfuzz.corpus.case import Case
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.reduce import bodies, contents, context, cuts, nodes
from grapfuzz.triage.reduce.reducer import OutOfBudget, Reducer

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
    contents.shrink_dimensions,
    contents.lower_ranks,
    contents.plain_values,
    contents.default_attributes,
)


def reduce(
    start: Runs, holds: Callable[[Case], bool], is_spent: Callable[[], bool], *, polish: bool = True
) -> Case:
    """The simplest case within the budget for which `holds` is true. Node names must be `renumber`'s."""
    reducer = Reducer(start, holds, is_spent)
    with contextlib.suppress(OutOfBudget):
        before = None
        while before is not reducer.case:
            before = reducer.case
            for each in STRUCTURE:
                each(reducer)
            for each in POLISH if polish else ():
                each(reducer)
    return reducer.case
