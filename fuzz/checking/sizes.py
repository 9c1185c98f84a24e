"""Watched tensors in batches that fit in memory."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.checking.inline import with_shapes_of
from grapfuzz.checking.watching import Layout
from grapfuzz.corpus.case import Ref, Type, producer
from grapfuzz.oracles.runs import Runs

# Of one batch in all calls. The worker, its reply and the baseline's feeds each hold a copy.
_MOST_BYTES = 256 << 20
# A bound that takes each tensor for the largest is far above their sum.
_MOST_BY_THE_BOUND = 8 * _MOST_BYTES


def in_batches(runs: Runs, layout: Layout, refs: list[Ref]) -> Iterator[tuple[list[Ref], set[Ref]]]:
    """The tensors to fetch in one run, and those of them and of the model's results to compare in it."""
    results, calls = set(layout.graph.results), len(runs.case.schedule)
    # No tensor is larger than what a call takes and gives back, so most models need no shapes worked out.
    largest = max(call.peak_bytes - call.held_bytes for call in runs.baseline.calls)
    if largest * len(refs) * calls <= _MOST_BY_THE_BOUND:
        batches = [refs] if refs else []
    else:
        totals = itertools.accumulate(size * calls for size in _sizes(runs, layout, refs))
        groups = itertools.groupby(zip(refs, totals, strict=True), lambda each: each[1] // _MOST_BYTES)
        batches = [[ref for ref, _ in group] for _, group in groups]
    for batch in batches:
        judged = {*batch, *(results if batch is batches[-1] else ())}
        yield (refs if len(batches) == 1 else _with_what_they_read(layout, refs, judged)), judged


def _sizes(runs: Runs, layout: Layout, refs: list[Ref]) -> list[int]:
    """With the largest set of feeds. A size that depends on data counts as none."""
    types: dict[Ref, Type] = layout.types
    if not all(types[ref].is_fixed for ref in refs):
        largest = max(runs.case.feeds, key=lambda each: sum(value.size for value in each.values()))
        types = with_shapes_of(runs.lab, replace(runs.case, graph=layout.graph), largest).graph.types()
    return [types[ref].bytes for ref in refs]


def _with_what_they_read(layout: Layout, refs: list[Ref], judged: set[Ref]) -> list[Ref]:
    watchable, wanted = set(refs), set(judged)
    needed = set(map(producer, judged))
    for node in (each for each in reversed(layout.graph.nodes) if each.name in needed):
        wanted.update(watchable.intersection(node.inputs))
        needed.update(producer(ref) for ref in node.inputs if ref not in watchable)
    return [ref for ref in refs if ref in wanted]
