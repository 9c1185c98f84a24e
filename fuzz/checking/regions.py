"""A model's values, compared region by region.

The optimized model is run with the tensors between its regions fetched. The baseline then computes each
region from the very tensors that reached it there. So no rounding adds up from region to region, and no
region's error is hidden by what follows it. The oracles judge each result that differs.

If fetching those tensors changes the model's outputs, or a region cannot be judged, the oracles judge the
outputs of the whole model instead.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from grapfuzz.checking.locating import ref_of
from grapfuzz.checking.sizes import in_batches
from grapfuzz.checking.watching import (
    Layout,
    around_decisions,
    around_rewrites,
    disturbed,
    in_calls_that_stay,
    undisturbing,
    watched,
)
from grapfuzz.corpus.analysis.state import mutates
from grapfuzz.corpus.case import Graph, Node, Ref, Step, Tensor, Type, behind_identities, producer
from grapfuzz.corpus.case.edits import fresh_names, prune, with_fetches
from grapfuzz.corpus.op_traits import CALLS
from grapfuzz.coverage.rewrites import rewrites
from grapfuzz.oracles.checks.values import Gap, Ruling, gaps, ruling
from grapfuzz.oracles.lab import Call, Observation
from grapfuzz.oracles.rounding.arrays import Comparison, compare
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.reduce.cuts import fed_nodes

_MOST_TRIES = 4
# A probe hands each result back a dozen times, and holds its operands in double precision.
_MOST_PROBED_BYTES = 32 << 20
# How many regions before a wrong one are tried with it, so that the rewrite finds its pattern again.
_DEPTHS = (0, 1, 2, 4, 8)


@dataclass(frozen=True)
class Result:
    """One tensor that leaves a region, in a call in which it is not what the baseline computes."""

    # As the graph without its calls names it. For a variable, its handle.
    ref: Ref
    call: int
    comparison: Comparison
    ruling: Ruling
    # The watch that saw it.
    watch: "Watch"


class Regions:
    """Of one variant of a model."""

    def __init__(self, runs: Runs) -> None:
        self.runs, self.layout = runs, Layout(runs.case)
        self.flat = replace(runs.case, graph=self.layout.graph)
        # Its outputs are not those of the model once tensors are watched.
        self.is_disturbed = False

    @cached_property
    def fates(self) -> dict[str, str]:
        fates = rewrites(self.flat, self.runs.optimized.graph)
        return {name: fate for name, fate in fates.items() if name not in self.unseen}

    @cached_property
    def unseen(self) -> set[str]:
        """The nodes of which the optimized graph tells nothing."""
        case = self.runs.case
        if case.settings.xla:
            return {node.name for node in case.walk()}
        return in_calls_that_stay(case, self.runs.optimized.graph)

    @cached_property
    def by_chance(self) -> set[str]:
        return self.whole.unpredictable

    @cached_property
    def whole(self) -> Runs:
        """The same runs with the calls written out, so that the oracles can tell the nodes inside apart."""
        if not any(node.op in CALLS for node in self.runs.case.graph.nodes):
            return self.runs
        graph = self.layout.graph
        graph = with_fetches(replace(graph, results=()), graph.results, fresh_names(self.runs.case))
        flat = self.runs.of(replace(self.flat, graph=graph))
        return dataclasses.replace(flat, stand_in=self.runs.optimized)

    def in_the_whole(self, gap: Gap) -> Gap:
        key = gap.slot.key
        node = key if isinstance(key, str) else producer(self.whole.case.graph.results[key])
        return dataclasses.replace(gap, slot=dataclasses.replace(gap.slot, node=node))

    def node_of(self, gap: Gap) -> str:
        """Of the graph without its calls, for a gap in the model's own results."""
        return producer(ref_of(gap, self.flat))

    def watches(self) -> Iterator["Watch"]:
        """One, unless the tensors would not fit in memory together. None if no region can be told apart."""
        runs = self.runs
        if any(step.action != "call" for step in runs.case.schedule):
            return
        seen = around_rewrites(self.layout, runs.optimized.graph, self.fates) if self.fates else []
        refs = list(dict.fromkeys((*seen, *around_decisions(self.layout, self.unseen))))
        for batch, judged in in_batches(runs, self.layout, refs):
            if watch := self._watch(batch, judged):
                yield watch

    def _watch(self, refs: list[Ref], judged: set[Ref]) -> "Watch | None":
        """To fetch a tensor inside a rewrite's pattern keeps the rewrite from firing, so those are left."""
        runs = self.runs
        for attempt in range(_MOST_TRIES):
            seen = runs.of(watched(runs.case, refs))
            if [bool(call.error) for call in seen.optimized.calls] != [
                bool(call.error) for call in runs.optimized.calls
            ]:
                break
            moved = disturbed(self.layout, runs.optimized.graph, seen.optimized.graph)
            fewer = undisturbing(self.layout, refs, moved, gently=not attempt) if moved else refs
            if fewer != refs and attempt < _MOST_TRIES - 1:
                refs = fewer
                continue
            watch = Watch(self, seen, refs, judged, moved)
            self.is_disturbed |= not watch.has_the_models_outputs
            if watch.can_be_taken_apart:
                return watch
            break
        self.is_disturbed = True
        return None


class Watch:
    """One optimized run with `refs` fetched. Of those and the model's own results, `judged` are compared."""

    def __init__(
        self, regions: Regions, seen: Runs, refs: list[Ref], judged: set[Ref], moved: set[str]
    ) -> None:
        self._regions, self._layout, self._seen = regions, regions.layout, seen
        self._refs, self._judged, self._moved = refs, judged, moved
        self._all = (*self._layout.graph.results, *refs)
        self._places = {ref: index for index, ref in enumerate(self._all)}
        self._keeps_state = mutates(regions.flat)

    @cached_property
    def _calls(self) -> list[Call]:
        """Those that gave values on both sides. Without state, one for each set of feeds is enough."""
        runs = self._regions.runs
        pairs = itertools.takewhile(lambda pair: pair.has_values or not self._keeps_state, runs.pairs)
        calls = [self._seen.optimized.calls[pair.index] for pair in pairs if pair.has_values]
        by_feeds = {runs.case.schedule[call.step].feeds: call for call in calls}
        return calls if self._keeps_state else list(by_feeds.values())

    @property
    def has_the_models_outputs(self) -> bool:
        real, results = self._regions.runs.optimized.calls, self._layout.graph.results
        return not any(
            compare(output, call.outputs[index]).differs
            for own, call in zip(real, self._seen.optimized.calls, strict=True)
            for index, output in enumerate(own.outputs)
            if producer(results[index]) not in self._regions.by_chance
        )

    @property
    def can_be_taken_apart(self) -> bool:
        calls = self._apart.baseline.calls if self._calls else ()
        return bool(calls) and not any(call.error for call in calls)

    def results(self, is_settled: set[int]) -> Iterator[Result]:
        """Each that differs, with the oracle's ruling. `is_settled` gains those that are only rounded."""
        layout, doubtful = self._layout, dict[Ref, list[Gap]]()
        for gap in gaps(self._apart):
            ref = self._ref_of(gap, self._wanted)
            if producer(ref) in self._regions.by_chance or _key(ref, gap) in is_settled:
                continue
            if gap.comparison.differs or gap.comparison.zeros_differ_in_sign:
                doubtful.setdefault(ref, []).append(gap)
        doubtful = {ref: each for ref, each in doubtful.items() if self._moved.isdisjoint(self.region(ref))}
        on_state = [ref for ref in doubtful if not layout.stateful.isdisjoint(self.region(ref))]
        on_state += [ref for ref in doubtful if ref in self._regions.flat.variables]
        groups = [*self._by_size([ref for ref in doubtful if ref not in on_state]), on_state]
        for refs in filter(None, groups):
            calls = sorted({gap.pair.index for ref in refs for gap in doubtful[ref]})
            part = self._apart if refs is on_state else self._part(refs, self._refs, calls)
            results, calls = (self._wanted, self._every_call) if refs is on_state else (refs, calls)
            for gap in gaps(part):
                if (ref := self._ref_of(gap, results)) in refs:
                    if (found := ruling(part, gap)) is None:
                        is_settled.add(_key(ref, gap))
                    else:
                        yield Result(ref, calls[gap.pair.index], gap.comparison, found, self)

    def region(self, ref: Ref) -> set[str]:
        """The nodes that compute it from watched tensors."""
        return self._before([ref], 0)[0]

    def reproducing(self, result: Result) -> Runs:
        """As little of the model as the optimizer gets wrong in the same way. At worst that is all of it."""
        runs, ref = self._regions.runs, result.ref
        for depth, is_static in itertools.product(_DEPTHS, (True, False)):
            names, fed = self._before([ref], depth)
            if ref in runs.case.variables or not self._layout.stateful.isdisjoint(names):
                break
            part = runs.of(self._part([ref], fed, [result.call], is_static=is_static).case)
            outputs = [each for call in part.optimized.calls for each in call.outputs]
            if outputs and not compare(result.comparison.actual, outputs[0]).differs:
                return part
        return runs.of(watched(runs.case, [ref] if ref in self._refs else []))

    def flips(self) -> Iterator[str]:
        """The decisions that come out otherwise than in the whole baseline, in the graph's order."""
        made = [ref for ref in self._all if self._decider(ref)]
        pairs = [pair for pair in self._seen.pairs if pair.has_values] if made else []
        order = {name: position for position, name in enumerate(self._layout.nodes)}
        for ref in sorted(set(made), key=lambda each: order[self._decider(each)]):
            index = self._places[ref]
            if any(
                compare(pair.baseline.outputs[index], pair.optimized.outputs[index]).differs for pair in pairs
            ):
                yield self._decider(ref)

    def _decider(self, ref: Ref) -> str:
        node = behind_identities(self._layout.nodes, ref)
        return node.name if node.name in self._layout.flipping else ""

    @cached_property
    def _wanted(self) -> list[Ref]:
        return [ref for ref in dict.fromkeys(self._all) if ref in self._judged]

    @property
    def _every_call(self) -> list[int]:
        return list(range(len(self._calls)))

    @cached_property
    def _apart(self) -> Runs:
        return self._part(self._wanted, self._refs, self._every_call, in_order=self._keeps_state)

    @staticmethod
    def _ref_of(gap: Gap, results: Sequence[Ref]) -> Ref:
        return gap.slot.key if isinstance(gap.slot.key, str) else results[gap.slot.key]

    @cached_property
    def _is_watched(self) -> frozenset[Ref]:
        return frozenset(self._refs)

    def _before(self, refs: Iterable[Ref], depth: int) -> tuple[set[str], list[Ref]]:
        """The nodes of their regions and of `depth` regions before, and the watched tensors they read."""
        nodes, names, border = self._layout.nodes, set[str](), list(refs)
        for _ in range(depth + 1):
            pending, border = [producer(ref) for ref in border], []
            while pending:
                if (name := pending.pop()) not in names:
                    names.add(name)
                    for ref in nodes[name].inputs:
                        (border if ref in self._is_watched else pending).append(
                            ref if ref in self._is_watched else producer(ref)
                        )
        return names, [ref for ref in dict.fromkeys(border) if producer(ref) not in names or not depth]

    def _by_size(self, refs: list[Ref]) -> Iterator[list[Ref]]:
        group, size = list[Ref](), 0
        for ref in refs:
            weight = sum(call.outputs[self._places[ref]].nbytes for call in self._calls)
            if group and size + weight > _MOST_PROBED_BYTES:
                yield group
                group, size = [], 0
            group.append(ref)
            size += weight
        yield group

    def _part(
        self,
        results: Sequence[Ref],
        fed: Sequence[Ref],
        calls: Sequence[int],
        *,
        is_static: bool = False,
        in_order: bool = False,
    ) -> Runs:
        """What computes `results` when each of `fed` is an input. The watched run is its optimized side."""
        runs, seen = self._regions.runs, [self._calls[index] for index in calls]
        values = [{ref: Tensor.of(call.outputs[self._places[ref]]) for ref in fed} for call in seen]
        types = {
            ref: _type_of([each[ref] for each in values], self._layout.types[ref], is_static) for ref in fed
        }
        graph, inputs = _taken_apart(self._layout, results, types, in_order=in_order)
        feeds = tuple(
            runs.case.feeds[runs.case.schedule[call.step].feeds] | {inputs[ref]: each[ref] for ref in fed}
            for call, each in zip(seen, values, strict=True)
        )
        settings = runs.case.settings
        if settings.xla == "calls":
            settings = replace(settings, xla="compile", runtime="function")
        schedule = tuple(Step("call", index) for index in range(len(seen)))
        case = prune(replace(runs.case, graph=graph, feeds=feeds, schedule=schedule, settings=settings))
        theirs = (
            Call(index, tuple(call.outputs[self._places[ref]] for ref in results), call.variables)
            for index, call in enumerate(seen)
        )
        return dataclasses.replace(runs.of(case), stand_in=Observation(tuple(theirs)))


def _key(ref: Ref, gap: Gap) -> int:
    """The same difference in another variant needs no second judgement."""
    return hash((ref, gap.comparison.expected.tobytes(), gap.comparison.actual.tobytes()))


def _type_of(values: list[Tensor], declared: Type, is_static: bool) -> Type:
    """A tensor that has gone wrong may not have its declared shape."""
    if is_static:
        return values[0].type
    return declared if all(declared.admits(each.shape) for each in values) else Type(declared.dtype, None)


def _taken_apart(
    layout: Layout, results: Sequence[Ref], fed: Mapping[Ref, Type], *, in_order: bool
) -> tuple[Graph, dict[Ref, str]]:
    """The graph in which the readers of each of `fed` read an input, and the names of those inputs.

    If `in_order`, they still wait for the tensor and all effects run, so that the state changes as it did.
    """
    names, runtime = fresh_names(layout.case), layout.case.settings.runtime
    nodes, inputs, moved = list[Node](), dict[Ref, str](), dict[Ref, Ref]()
    for node in layout.graph.nodes:
        # Inside a raw loop or branch, a control edge says where a node belongs.
        after = node.after if in_order else tuple(each for each in node.after if each in layout.enclosed)
        nodes.append(replace(node, inputs=tuple(moved.get(ref, ref) for ref in node.inputs), after=after))
        for ref in filter(fed.__contains__, map(node.ref, range(len(node.outputs)))):
            added = fed_nodes(fed[ref], runtime, names)
            if in_order:
                added.append(
                    Node(next(names), "Identity", (added[-1].name,), (fed[ref],), after=(node.name,))
                )
            nodes += added
            inputs[ref], moved[ref] = added[0].name, added[-1].name
    graph = Graph(tuple(nodes), (), layout.graph.effects if in_order else ())
    return with_fetches(graph, results, names), inputs
