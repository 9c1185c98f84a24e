"""What stands between two runs and an all-clear: calls to examine, and what was not compared."""

from collections.abc import Iterable, Iterator

from grapfuzz.diagnose.captured import Examined
from grapfuzz.diagnose.outcome import GraphCall, Outcome
from grapfuzz.diagnose.results import Gap, gaps
from grapfuzz.diagnose.switches import has_xla_devices
from grapfuzz.oracles.checks.outcomes import summary

# Drift by rounding grows from call to call, and is not this far out when it first counts as a sign.
_SUDDEN = 30


def doubtful(baseline: Outcome, written: Outcome, *, all_graphs: bool = False) -> list[GraphCall]:
    """One call of each graph that differs, that the baseline never ran, or over which a pass has failed.

    With `all_graphs` the others follow, as something differs that no call was seen to explain.
    """
    found = list(gaps(baseline, written))
    compared = {each.call.name for each in baseline.results if not each.error}
    calls = [
        *(each.call for each in found if each.is_sign),
        *complaining(written),
        *(
            each.call
            for each in written.results
            if each.call.name not in compared and not each.error and each.call.runtime != "iterator"
        ),
    ]
    if all_graphs or has_xla_devices(written.journal):
        calls += [each.call for each in found]
        calls += [each.call for each in written.results if not each.call.is_on_data]
    return _one_a_graph(calls)


def complaining(outcome: Outcome) -> Iterator[GraphCall]:
    """The call during which each complaint of a pass was logged."""
    for complaint in outcome.complaints:
        yield from [each.call for each in outcome.results if each.logged > complaint.position][:1]


def sudden(baseline: Outcome, written: Outcome) -> Gap | None:
    """The first sign, if an output is at once too far out for rounding to be a likely cause."""
    for index, found in enumerate(gaps(baseline, written)):
        if found.is_sign:
            # An integer is infinitely far out as soon as an earlier rounding tips a comparison.
            may_be_a_tie = index and found.size == float("inf")
            return found if found.is_in_an_output and found.size > _SUDDEN and not may_be_a_tie else None
    return None


def reasons(
    baseline: Outcome, written: Outcome, seen: Iterable[Examined], steady_lines: int
) -> Iterator[str]:
    """Why there can be no all-clear, once the doubtful calls have been `seen`."""
    yield from (f"{each.call} could not be judged: {each.doubt}" for each in seen if each.doubt)
    yield from out_of_reach(written)
    if not baseline.succeeded:
        yield "without the optimizer it stops early, so what follows was not compared"
    elif not (written.results or steady_lines):
        yield "no graph's results could be seen, and it prints nothing that is the same in two runs"


def out_of_reach(outcome: Outcome) -> Iterator[str]:
    for program in outcome.programs[:1]:
        yield f"it starts another program, whose switches are out of reach: diagnose `{program}` itself"
    if oversight := outcome.journal.oversight:
        yield f"some results could not be read: {summary(oversight)}"


def _one_a_graph(calls: Iterable[GraphCall]) -> list[GraphCall]:
    by_graph: dict[int, GraphCall] = {}
    for call in calls:
        by_graph.setdefault(call.graph, call)
    return list(by_graph.values())
