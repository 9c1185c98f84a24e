"""What stands between two runs and an all-clear: calls to examine, and what was not compared."""

from collections.abc import Iterable, Iterator, Sequence

from grapfuzz.diagnose.captured import Examined
from grapfuzz.diagnose.outcome import GraphCall, Outcome
from grapfuzz.diagnose.results import Gap, gaps
from grapfuzz.diagnose.switches import has_xla_devices
from grapfuzz.oracles.checks.outcomes import summary

# Drift by rounding grows from call to call, and is not this far out when it first is clear.
# In float32 that is about 1%.
_SUDDEN = 360
# Nor does it grow this many times in one call.
_JUMP = 30


def doubtful(baseline: Outcome, written: Outcome, *, is_visible: bool = False) -> list[GraphCall]:
    """A call of each graph that shows a sign, over which a pass has failed, or that a failed baseline lacks.

    If a difference `is_visible`, the least gap counts too; and if there is none, any graph may be its cause.
    """
    found = list(gaps(baseline, written))
    compared = {each.call.name for each in baseline.results if not each.error}
    returned = [each.call for each in written.results if not each.error and each.call.runtime != "iterator"]
    calls = [
        *(each.call for each in found if each.is_clear),
        *(each.call for each in found if each.is_sign),
        *_complaining(written),
        *(each for each in returned if each.name not in compared and not baseline.succeeded),
        *(each.call for each in found if is_visible),
    ]
    if (is_visible and not found) or has_xla_devices(written.journal):
        calls += [each for each in returned if not each.is_on_data]
    if (first := _abrupt(found)) and first.call.runtime == "function":
        calls += _read_by_graphs(written)
    return list(dict.fromkeys([*_one_a_graph(calls), *_one_a_graph(_jumps(found))]))


def unsuspected(baseline: Outcome, written: Outcome, doubtful: Iterable[GraphCall]) -> list[GraphCall]:
    """The first call of each other graph. Equal results may hide a wrong tensor, as an argmax does."""
    graphs = {each.graph for each in doubtful}
    calls = [each.call for each in written.results if not each.error and each.call.runtime != "iterator"]
    if any(each.is_clear for each in gaps(baseline, written)):
        calls += _read_by_graphs(written)
    return [each for each in _one_a_graph(calls) if each.graph not in graphs]


def _read_by_graphs(outcome: Outcome) -> list[GraphCall]:
    """The start of each dataset that Python does not read. A graph's case has only one element of it."""
    calls = [each.call for each in outcome.results if not each.error]
    read = {each.graph for each in calls if each.runtime == "dataset"}
    return [each for each in calls if each.runtime == "iterator" and each.graph not in read]


def _abrupt(found: Iterable[Gap]) -> Gap | None:
    """The first clear sign, if it is as large as another element of a dataset would make it."""
    first = next((each for each in found if each.is_clear), None)
    return first if first and first.is_in_an_output and first.size > _SUDDEN else None


def _complaining(outcome: Outcome) -> Iterator[GraphCall]:
    """The call during which each complaint of a pass was logged."""
    for complaint in outcome.complaints:
        yield from [each.call for each in outcome.results if each.logged > complaint.position][:1]


def sudden(baseline: Outcome, written: Outcome) -> Gap | None:
    """The first clear sign, if an output is at once too far out for rounding to be a likely cause."""
    for index, found in enumerate(gaps(baseline, written)):
        if found.is_clear:
            # An integer is infinitely far out as soon as an earlier rounding tips a comparison.
            may_be_a_tie = index and found.size == float("inf")
            return found if found.is_in_an_output and found.size > _SUDDEN and not may_be_a_tie else None
    return None


def reasons(
    baseline: Outcome, written: Outcome, seen: Sequence[Examined], steady_lines: int
) -> Iterator[str]:
    """Why there can be no all-clear, once the doubtful calls have been `seen`."""
    yield from (f"{each.call} could not be judged: {each.doubt}" for each in seen if each.doubt)
    yield from out_of_reach(written)
    first = _abrupt(gaps(baseline, written))
    is_explained = any(each.is_guilty for each in seen)
    if first and first.call.runtime == "session" and written.journal.has_datasets and not is_explained:
        yield f"{first.call} differs, perhaps because of its dataset, which cannot be examined in a Session"
    if not baseline.succeeded:
        yield "without the optimizer the script stops early, so what follows was not compared"
    elif not (written.results or steady_lines):
        yield "no graph's results could be seen, and the script prints nothing that is the same in two runs"


def out_of_reach(outcome: Outcome) -> Iterator[str]:
    for program in outcome.programs[:1]:
        yield (
            "the script starts another program, whose optimizer grapfuzz "
            f"cannot switch off: diagnose `{program}` itself"
        )
    if outcome.has_graphs_in_forks:
        yield "a process that the script forks runs a graph, which was not compared: run it without a fork"
    if outcome.journal.unswitched:
        yield outcome.journal.unswitched
    if oversight := outcome.journal.oversight:
        yield f"some results could not be read: {summary(oversight)}"


def _jumps(found: Iterable[Gap]) -> Iterator[GraphCall]:
    """A bug that needs certain inputs may strike long after a graph's results have begun to drift."""
    widest: dict[int, float] = {}
    for each in (each for each in found if each.is_clear):
        earlier = widest.get(each.call.graph)
        if earlier and each.is_in_an_output and each.size > _JUMP * earlier:
            yield each.call
        # Where a gradient is all but zero, rounding alone decides which way Adam steps.
        widest[each.call.graph] = max(each.size if each.is_in_an_output else 1, earlier or 1)


def _one_a_graph(calls: Iterable[GraphCall]) -> list[GraphCall]:
    by_graph: dict[int, GraphCall] = {}
    for call in calls:
        by_graph.setdefault(call.graph, call)
    return list(by_graph.values())
