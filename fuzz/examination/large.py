"""Examining a model that is too large to measure rounding on.

That passes every tensor through Python dozens of times. So a coarse comparison looks for signs of a
divergence, the model is cut down to where a sign starts, and the oracles judge that part.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterator

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import mutates
from grapfuzz.corpus.case import Array, Case, float_info, producer
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.examination.examine import Examination, describe, examine, variants
from grapfuzz.examination.limits import is_large
from grapfuzz.oracles.checks.graphs import failed_passes, missing_kernels
from grapfuzz.oracles.checks.memory import growth, peaks
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Call, Lab, Limits
from grapfuzz.oracles.rounding import arrays
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.reduce import bodies, context, cuts, nodes
from grapfuzz.triage.reduce.reducer import Budget, OutOfBudget, Reducer

# How many times the baseline's own rounding error a difference must be.
_MARGIN = 32
_COARSE_PASSES = (
    context.shorten_schedule,
    bodies.inline,
    nodes.drop_control_edges,
    nodes.fetch_earlier,
    cuts.cut,
)


def examine_large(
    lab: Lab, case: Case, budget: Budget, limits: Limits, *, progress: Callable[[str], None]
) -> Examination:
    """As `examine`, but it stops at the first part that holds a serious finding."""
    result, followed = Examination(), set[Hashable]()
    # Each call of a training step hands back all of the weights.
    if mutates(case) and all(step.action == "call" for step in case.schedule):
        case = replace(case, schedule=case.schedule[:2])
    for variant in variants(renumber(prune(case)), lab.target):
        progress(f"running it {describe(variant)}")
        runs = Runs(lab, variant, limits=limits)
        calls = tuple(dataclasses.replace(call, variables={}) for call in runs.baseline.calls)
        result.tried.append((variant, dataclasses.replace(runs.baseline, calls=calls)))
        for sign in (each for each in _signs(runs) if each not in followed):
            followed.add(sign)
            progress("looking for where a difference starts")
            part = examine(lab, _part_with(sign, runs), budget, limits, progress=progress)
            result.findings += part.findings
            result.unjudged += part.unjudged
            result.has_legal_differences |= not (part.findings or part.unjudged)
            if any(each.kind.serious for each in part.findings):
                return result
    return result


def _part_with(sign: Hashable, runs: Runs) -> Case:
    def holds(candidate: Case) -> bool:
        return sign in _signs(runs.of(candidate))

    reducer = Reducer(runs, holds, Budget(cpu_seconds=runs.limits.cpu_seconds).opened(runs.lab))
    with contextlib.suppress(OutOfBudget):
        for each in _COARSE_PASSES * 2:
            if is_large(reducer.case):
                each(reducer)
    return reducer.case


def _signs(runs: Runs) -> Iterator[Hashable]:
    if not runs.baseline.calls:
        return
    if runs.optimized.rejected:
        yield "rejected"
        return
    if runs.optimized.death:
        yield runs.optimized.death.cause
        return
    for pair in (each for each in runs.pairs if each.settled):
        # A later step of training starts from weights that rounding has already moved.
        is_comparable = not (pair.index and pair.baseline.variables)
        errors = tuple(call.error and call.error.code for call in (pair.baseline, pair.optimized))
        if errors.count(None) == 1:
            yield errors
        elif is_comparable and not any(errors) and any(_differences(runs, pair.index, pair.optimized)):
            yield "values"
    for oracle in (missing_kernels, failed_passes, peaks, growth):
        yield from (each.kind if isinstance(each, Divergence) else each for each in oracle(runs))


def _differences(runs: Runs, index: int, optimized: Call) -> Iterator[bool]:
    """For each result and variable, whether it differs in half its digits, and by more than rounding does."""

    def values(call: Call) -> dict[str, Array]:
        return dict(zip(runs.case.graph.results, call.outputs, strict=False)) | call.variables

    actual = values(optimized)
    for ref, expected in values(runs.baseline.calls[index]).items():
        if arrays.identical(expected, actual[ref]) or producer(ref) in runs.unpredictable:
            continue
        if not (arrays.alike(expected, actual[ref]) and arrays.is_inexact(expected)):
            yield True
            continue
        gap = arrays.distance(expected, actual[ref]).max()
        size = np.abs(arrays.widened(expected[arrays.finite(expected)])).max(initial=0)
        if gap > size * float(float_info(expected.dtype.name).eps) ** 0.5:
            calls = runs.wide.baseline.calls[index : index + 1] if runs.wide else ()
            exact = values(calls[0]).get(ref) if calls else None
            yield (
                exact is None
                or exact.shape != expected.shape
                or gap > _MARGIN * arrays.distance(exact, expected).max()
            )
