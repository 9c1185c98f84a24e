"""What the runs of one variant showed, whatever the oracles make of it."""

import dataclasses
from dataclasses import dataclass

from grapfuzz.checking.datasets import first_epoch, is_read_by_element
from grapfuzz.checking.locating import NUMBERED, in_users_words, output_gaps, with_users_names
from grapfuzz.checking.variants import Variant
from grapfuzz.oracles.checks.outcomes import outcome, raiser
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.lab import Observation
from grapfuzz.oracles.runs import Runs

# A refusal begins with this.
DECLINES = "XLA declines to compile"


@dataclass(frozen=True)
class Trial:
    variant: Variant
    # Without its values.
    baseline: Observation
    # The numbers of the sets of feeds that gave values on both sides, and whether variables were among those.
    feeds: frozenset[int]
    has_variables: bool
    is_exact: bool
    # Of a dataset: the elements of its first epoch that both sides gave, and the size of the largest.
    elements: int
    element_bytes: int
    # How XLA declines to compile it, if it does.
    refusal: str
    optimized_dies: bool
    # What the optimized side gives for the first call that the baseline rejects, if it gives anything.
    value_for_an_error: str


def trial_of(variant: Variant, runs: Runs) -> Trial:
    case, calls = runs.case, runs.baseline.calls
    pairs = runs.pairs if calls else []
    compared = [pair for pair in pairs if pair.has_values]
    elements = first_epoch(case, (pair.baseline for pair in compared)) if is_read_by_element(case) else []
    returned = (outcome(pair.optimized) for pair in pairs if pair.baseline.error and not pair.optimized.error)
    return Trial(
        variant,
        dataclasses.replace(
            runs.baseline, calls=tuple(dataclasses.replace(call, outputs=(), variables={}) for call in calls)
        ),
        feeds=frozenset(case.schedule[pair.baseline.step].feeds for pair in compared),
        has_variables=any(pair.baseline.variables for pair in compared),
        is_exact=not (compared and any(output_gaps(runs))),
        elements=len(elements),
        element_bytes=max((sum(each.nbytes for each in call.outputs) for call in elements), default=0),
        refusal=_refusal(runs) if calls else "",
        optimized_dies=bool(calls and runs.optimized.death),
        value_for_an_error=next(returned, ""),
    )


def _refusal(runs: Runs) -> str:
    """With the user's own node and line."""
    if not (said := refusal(runs)):
        return ""
    error = next(
        pair.optimized.error for pair in runs.pairs if pair.optimized.error and not pair.baseline.error
    )
    nodes = {node.name: node for node in runs.case.walk()}
    named = (
        nodes[name]
        for name in (*NUMBERED.findall(error.message), raiser(runs.case, error)[0])
        if name in nodes
    )
    # The message also names the calls and the loops around the op.
    place = min(named, key=lambda node: any(node.bodies()), default=None)
    said = with_users_names(said, runs.case).rstrip(". ")
    return f"{DECLINES} {in_users_words(place) if place else 'it'}: {said}"
