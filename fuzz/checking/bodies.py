"""The bodies of a model's loops, branches and datasets as cases, on the values that reach them.

No tensor inside a body can be fetched, so a decision there hides what it reads from the model's regions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.checking.watching import may_flip
from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import VALUE_DTYPES, Case, Graph, Node, Ref, Step, Tensor, Type, producer
from grapfuzz.corpus.case.edits import fresh_names, prune, with_fetches
from grapfuzz.corpus.op_traits import CALLS, PLUMBING, is_dataset, must_compile
from grapfuzz.corpus.target import Target
from grapfuzz.oracles.rounding.taps import Request, probe
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.reduce.cuts import fed_nodes

# How many of the first passages through a body are compared, and how many of the last.
_OF_A_LOOP, _OF_A_DATASET = 4, 32


@dataclass(frozen=True)
class Body:
    """The ops of one body that keep no state. All else that they read is an input."""

    graph: Graph
    pure: frozenset[str]
    inputs: tuple[Ref, ...]
    is_per_element: bool
    passages: tuple[dict[Ref, Tensor], ...] = ()

    def cases(self, model: Case) -> Iterator[Case]:
        """With its declared shapes, and with those of its last passage, which a loop's optimizer may know."""
        declared = {ref: self.graph.types()[ref] for ref in self.inputs}
        yield self._case(model, declared, self.passages)
        seen = {ref: value.type for ref, value in self.passages[-1].items()}
        if seen != declared and not self.is_per_element:
            alike = (each for each in self.passages if all(each[ref].type == seen[ref] for ref in seen))
            yield self._case(model, seen, tuple(alike))

    def _case(self, model: Case, types: dict[Ref, Type], passages: tuple[dict[Ref, Tensor], ...]) -> Case:
        graph, names, settings = self.graph, fresh_names(model), model.settings
        if self.is_per_element or settings.xla:
            runtime = "session" if settings.runtime == "session" and not settings.xla else "function"
            settings = replace(settings, runtime=runtime, xla=settings.xla and "compile", data={})
        inputs = {ref: fed_nodes(types[ref], settings.runtime, names) for ref in self.inputs}
        nodes = (
            replace(
                node,
                inputs=tuple(inputs[ref][-1].name if ref in inputs else ref for ref in node.inputs),
                after=(),
            )
            for node in graph.nodes
            if node.name in self.pure
        )
        read = (
            *graph.results,
            *(ref for node in graph.nodes if node.name not in self.pure for ref in node.inputs),
        )
        alone = Graph((*(node for each in inputs.values() for node in each), *nodes), ())
        alone = with_fetches(alone, [ref for ref in dict.fromkeys(read) if producer(ref) in self.pure], names)
        feeds = tuple({inputs[ref][0].name: value for ref, value in each.items()} for each in passages)
        schedule = tuple(Step("call", index) for index in range(len(feeds)))
        return prune(Case(alone, feeds, schedule=schedule, settings=settings))


def bodies(runs: Runs, *, with_decisions: bool) -> Iterator[Body | Unknown]:
    """Those that ran, or only those of them that decide something."""
    case = runs.case
    found = [_pure_part(graph, node, runs.lab.target) for node, graph in _within_reach(case)]
    found = [body for body in found if _is_worth_it(body, with_decisions=with_decisions)]
    counts = {
        ref: _OF_A_DATASET if body.is_per_element else _OF_A_LOOP for body in found for ref in body.inputs
    }

    def plan(node: Node, _: list[Type], is_input: bool, index: int) -> Request | None:
        count = None if is_input else counts.get(node.ref(index))
        return Request(keep=count, keep_last=count) if count else None

    if not found:
        return
    seen = probe(runs.lab, case, plan, ["plain"], runs.limits)
    if seen is None:
        yield Unknown(
            "a loop, a branch or a dataset has an op that rounding can flip, such as a "
            "comparison, and the inputs of that op could not be inspected"
        )
        return
    values = {tap.node.ref(tap.index): facts.values for tap, facts in zip(seen.taps, seen.facts, strict=True)}
    for body in found:
        # The runtime leaves out what no result needs, such as a loop's own counter.
        idle = {ref for ref in body.inputs if not values.get(ref)}
        for node in body.graph.nodes:
            if node.name in body.pure and not idle.isdisjoint(node.inputs):
                idle.update(map(node.ref, range(len(node.outputs))))
        inputs = tuple(ref for ref in body.inputs if values.get(ref))
        rows = dict.fromkeys(zip(*(values[ref] for ref in inputs), strict=False))
        if (pure := body.pure - idle) and rows:
            passages = tuple(dict(zip(inputs, row, strict=True)) for row in rows)
            yield Body(body.graph, pure, inputs, body.is_per_element, passages)


def _within_reach(case: Case) -> Iterator[tuple[Node, Graph]]:
    """Grappler leaves a compiled function alone, and XLA a dataset's."""

    def inside(graph: Graph) -> Iterator[tuple[Node, Graph]]:
        for node in graph.nodes:
            is_out_of_reach = is_dataset(node.op) if case.settings.xla else must_compile(node)
            for body in () if is_out_of_reach else node.bodies():
                if node.op not in CALLS:
                    yield node, without_calls(body, compiled_too=bool(case.settings.xla), scoped=False)
                yield from inside(body)

    for graph in (case.graph, *case.datasets.values()):
        yield from inside(graph)


def _pure_part(graph: Graph, owner: Node, target: Target) -> Body:
    types = graph.types()

    def is_pure(node: Node) -> bool:
        is_on_values = all(
            each.dtype in VALUE_DTYPES for each in (*map(types.__getitem__, node.inputs), *node.outputs)
        )
        is_plain = not (target.ops[node.op].stateful or any(node.bodies()) or node.op == "Placeholder")
        return is_plain and is_on_values and bool(node.outputs)

    pure = [node for node in graph.nodes if is_pure(node)]
    names = frozenset(node.name for node in pure)
    inputs = dict.fromkeys(ref for node in pure for ref in node.inputs if producer(ref) not in names)
    return Body(graph, names, tuple(inputs), is_dataset(owner.op))


def _is_worth_it(body: Body, *, with_decisions: bool) -> bool:
    types = body.graph.types()
    ops = [node for node in body.graph.nodes if node.name in body.pure and node.op not in PLUMBING]
    return bool(ops) and (not with_decisions or any(may_flip(node, types) for node in ops))
