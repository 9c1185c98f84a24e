"""Halve a model, to find the small parts in which something starts.

The second half is fed what the first gives without the optimizer. So all the runs on the way to one part
cost about as much as two pairs of runs of the whole.
"""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.case import VALUE_DTYPES, Case, Graph, Node, Ref, Step, Tensor, producer
from grapfuzz.corpus.case.edits import fresh_names, prune, redirect, with_fetches
from grapfuzz.corpus.op_traits import PLUMBING, READ_ONLY_SHAPES
from grapfuzz.corpus.words import counted
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.locating import as_compiled
from grapfuzz.triage.reduce.cuts import fed_nodes

_FEW_OPS = 12
# The halves share this many ops, or a quarter of all, so that a rewrite's pattern lies whole in one.
_MOST_SHARED = 40


def narrowed(
    runs: Runs, shows: Callable[[Runs], bool], progress: Callable[[str], None]
) -> Iterator[tuple[Runs, bool]]:
    """Parts that together cover the graph, in its order, each with whether it shows what the whole does.

    Those that do are as small as halving makes them.
    """
    flat = flattened(runs.case)
    is_flatter = len(flat.graph.nodes) > len(runs.case.graph.nodes)
    return _halved(flat_runs if is_flatter and shows(flat_runs := runs.of(flat)) else runs, shows, progress)


def flattened(case: Case) -> Case:
    """A saved model is a single call. What XLA compiled as a call, it then compiles as a whole."""
    case = next(as_compiled(case), case) if case.settings.xla == "calls" else case
    graph = without_calls(case.graph, compiled_too=case.settings.xla == "compile", scoped=False)
    return replace(case, graph=graph)


def _halved(
    runs: Runs, shows: Callable[[Runs], bool], progress: Callable[[str], None]
) -> Iterator[tuple[Runs, bool]]:
    case, is_split = runs.case, False
    ops = _ops(case.graph)
    # The edges of a raw loop or branch cannot be fetched.
    if len(ops) > _FEW_OPS and not any(node.op.endswith("Merge") for node in case.graph.nodes):
        progress(f"looking for where a difference starts, among {counted(len(ops), 'op')}")
        shared = min(len(ops) // 4, _MOST_SHARED)
        early, first = (set(ops[: (len(ops) + each) // 2]) for each in (-shared, shared))
        needed_later = _crossing(case.graph, early)
        front = runs.of(_front(case, first, [*needed_later, *_crossing(case.graph, first)]))
        # A caller that stops at the first part may never need the second half, nor the run that feeds it.
        for is_front in (True, False):
            half = front if is_front else runs.of(_back(case, early, needed_later, front))
            if len(_ops(half.case.graph)) >= len(ops):
                continue
            if shows(half):
                is_split = True
                yield from _halved(half, shows, progress)
            else:
                yield half, False
    if not is_split:
        yield runs, True


def _ops(graph: Graph) -> list[str]:
    """In order, but for inputs, weights, constants and shapes, of which each half gets its own."""
    known: set[str] = set()
    for node in graph.nodes:
        is_derived = known.issuperset(map(producer, node.inputs)) and node.op not in (
            "Placeholder",
            "IteratorV2",
        )
        if node.op in READ_ONLY_SHAPES or (is_derived and node.outputs):
            known.add(node.name)
    return [node.name for node in graph.nodes if node.name not in known and node.op not in PLUMBING]


def _crossing(graph: Graph, ops: set[str]) -> list[Ref]:
    """The values of these ops that something else reads."""
    types = graph.types()
    read = (*(ref for node in graph.nodes if node.name not in ops for ref in node.inputs), *graph.results)
    return [ref for ref in dict.fromkeys(read) if producer(ref) in ops and types[ref].dtype in VALUE_DTYPES]


def _front(case: Case, ops: set[str], refs: list[Ref]) -> Case:
    """These ops, with `refs` as their results."""
    effects = tuple(node.name for node in case.graph.nodes if node.name in ops and not node.outputs)
    graph = with_fetches(Graph(case.graph.nodes, (), effects), list(dict.fromkeys(refs)), fresh_names(case))
    return prune(replace(case, graph=graph))


def _back(case: Case, gone: set[str], refs: list[Ref], front: Runs) -> Case:
    """Without these ops. `refs` are the first results of `front`, and become inputs."""
    calls = [call for call in front.baseline.calls if not call.error]
    if not calls:
        return case
    graph, names = case.graph, fresh_names(case)
    values = [list(map(Tensor.of, call.outputs[: len(refs)])) for call in calls]
    inputs: list[Node] = []
    moved: dict[Ref, Ref] = {}
    feeds = [dict(case.feeds[case.schedule[call.step].feeds]) for call in calls]
    types, is_static = graph.types(), all(node.outputs[0].is_fixed for node in graph.parameters())
    for index, ref in enumerate(refs):
        seen = {each[index].type for each in values}
        type_ = seen.pop() if len(seen) == 1 and is_static else types[ref]
        added = fed_nodes(type_, case.settings.runtime, names)
        for given, each in zip(feeds, values, strict=True):
            given[added[0].name] = each[index]
        inputs += added
        moved[ref] = added[-1].name
    kept = (
        replace(node, after=tuple(each for each in node.after if each not in gone)) for node in graph.nodes
    )
    results = tuple(ref for ref in graph.results if ref not in moved)
    effects = tuple(name for name in graph.effects if name not in gone)
    graph = redirect(Graph((*inputs, *kept), results, effects), moved)
    schedule = tuple(Step("call", index) for index in range(len(calls)))
    return prune(replace(case, graph=graph, feeds=tuple(feeds), schedule=schedule))
