"""Where a compiled case first goes wrong. XLA's result cannot be read as a graph, so experiments must say."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from grapfuzz.corpus.analysis.deadness import may_be_dead
from grapfuzz.corpus.analysis.inlining import inlined
from grapfuzz.corpus.analysis.state import descendants, needs_a_session
from grapfuzz.corpus.case import DTYPES, Case, Graph, Node, Ref, Step, Tensor, producer
from grapfuzz.corpus.case.edits import graphs, on_one_cpu, prune, redirect
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.op_traits import BRANCHES, PASS_HANDLES_ON
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.harm import Harm
from grapfuzz.triage.reduce.bodies import bodies_alone
from grapfuzz.triage.reduce.nodes import LEAVES, fresh_names

_MOST_FED_ELEMENTS = 1 << 20
_MOST_DEPTH = 4
_SIZED_BY_DATA = ("Where", "Unique", "DynamicPartition")
_COMPUTE_NOTHING = (*LEAVES, "Identity", "EnsureShape", "NoOp", "VariableV2")


@dataclass(frozen=True)
class Location:
    # Of as little of the case around the node as still shows the harm, and how that shows it.
    runs: Runs
    divergence: Divergence
    node: Node
    # The top-level node of the whole case that is it, or holds it.
    owner: str
    # The node alone shows it. If not, a start of the graph could not be judged, or it takes several results.
    is_certain: bool

    @cached_property
    def has_dynamic_size(self) -> bool:
        """Whether it needs a size that only the data tell. What could be fed in its place has been."""
        case = self.runs.case
        nodes = (self.runs.lab.infer(case) or case).graph.nodes
        read = {ref for node in nodes if node.op != "Identity" for ref in node.inputs}
        types = ((node.ref(port), each) for node in nodes for port, each in enumerate(node.outputs))
        # Shapes are inferred at the top level alone, and the inference may reject what runs.
        return any(node.op.startswith(_SIZED_BY_DATA) for node in case.walk()) or any(
            ref in read and each.dtype in DTYPES and not each.is_fixed for ref, each in types
        )


class _Search:
    """`runs` always shows the harm."""

    def __init__(self, runs: Runs, divergence: Divergence, harm: Harm) -> None:
        self.runs, self.divergence, self._harm = runs, divergence, harm

    def adopt(self, cases: Iterable[Case]) -> bool:
        """The first of them that shows it."""
        for case in filter(_is_well_formed, cases):
            runs = self.runs.of(prune(case))
            if runs.case == self.runs.case:
                return True
            if isinstance(seen := self._harm.seen_in(runs), Divergence):
                self.runs, self.divergence = runs, seen
                return True
        return False

    def narrow(self) -> None:
        """To what the differing result, or the node that raises, waits for."""
        case = self.runs.case
        node = case.graph.by_name().get(self.divergence.node)
        if node and node.name not in case.variables:
            is_only = case.graph.results == (node.name,) and not case.graph.effects
            self.adopt([] if is_only else [_ending_with(case, node, alone=True)])


def locate(runs: Runs, divergence: Divergence, harm: Harm) -> Location:
    """Most bugs lie in one op, and show with all ops taken apart. The others need a search of the graph."""
    search = _Search(runs, divergence, harm)
    search.adopt(_single_calls(runs.case))
    search.narrow()
    if search.adopt([_taken_apart(search.runs)]):
        search.narrow()
    node = _first_wrong(search)
    is_certain = search.adopt([_ending_with(search.runs.case, node, alone=True)])
    search.adopt(_with_fed_operands(search.runs, node))
    search.adopt(as_compiled(search.runs.case))
    owners = (
        each.name for each in runs.case.graph.nodes if node.name in (inner.name for inner in each.walk())
    )
    owner = next(owners, node.name)
    if any(node.bodies()) and search.adopt(_opened(search.runs, node)):
        return dataclasses.replace(locate(search.runs, search.divergence, harm), owner=owner)
    node = search.runs.case.graph.by_name().get(node.name, node)
    return Location(search.runs, search.divergence, node, owner, is_certain)


def in_the_lowering(place: Location) -> Location:
    """Each op is lowered on its own. One that is right on fed operands was handed a wrong one, though that
    looked right when it was fetched: a single complex number passes for a real one."""
    case = place.runs.case
    if place.has_dynamic_size or case.settings.xla == "cluster" or any(place.node.bodies()):
        return place
    if place.node.name not in case.graph.by_name():  # What was left of the case showed it without the node.
        return place
    before, ops = case.graph.ancestors([place.node.name], control=False), place.runs.lab.target.ops
    needed = [node for node in case.graph.nodes if node.name in before and node.op not in _COMPUTE_NOTHING]
    is_pure = not any(ops[node.op].stateful or any(node.bodies()) for node in needed)
    return dataclasses.replace(place, node=needed[0]) if needed and is_pure else place


def as_compiled(case: Case) -> Iterator[Case]:
    """As one function that must compile, which is the form that most users meet."""
    if not needs_a_session(case):
        settings = replace(case.settings, xla="compile", runtime="function", threads=1, onednn=False)
        yield on_one_cpu(replace(case, settings=settings))


def unaffected(case: Case, name: str) -> Case | None:
    """What is left of the case without the node and all that depends on it; None if nothing is."""
    gone = descendants(case.graph, [name])
    for node in case.graph.nodes:
        gone.update([node.name] if gone.intersection(node.predecessors()) else [])
    results = tuple(ref for ref in case.graph.results if producer(ref) not in gone)
    effects = tuple(each for each in case.graph.effects if each not in gone)
    rest = prune(replace(case, graph=replace(case.graph, results=results, effects=effects)))
    return rest if rest.graph.nodes and name not in rest.graph.by_name() else None


def _opened(runs: Runs, node: Node) -> Iterator[Case]:
    """Each body on its own. Then each in the node's place: XLA compiles an untaken branch too."""
    case = runs.case
    yield from bodies_alone(runs.lab, case, runs.limits)
    for body in node.bodies() if node.op in BRANCHES and node.name in case.graph.by_name() else ():
        whole = replace(body, effects=(*body.effects, *map(producer, body.results)))
        graph = inlined(case.graph, lambda each, whole=whole: whole if each.name == node.name else None)  # type: ignore[misc]
        yield replace(case, graph=replace(graph, effects=(*graph.effects, node.name)))


def _single_calls(case: Case) -> Iterator[Case]:
    for feeds in case.feeds:
        yield replace(case, feeds=(feeds,), schedule=(Step("call"),))


def _taken_apart(runs: Runs) -> Case:
    """Each op that keeps no state, in bodies too, on its own and with the operands that it first gets."""
    case, names, ops = runs.case, fresh_names(runs.case), runs.lab.target.ops
    seen = values_seen(runs.lab, case, _MOST_FED_ELEMENTS, runs.limits)
    constants = {node.name: replace(node, after=()) for node in case.graph.walk() if node.op == "Const"}
    parts = [
        node
        for node in case.graph.walk()
        if node.op not in (*_COMPUTE_NOTHING, *PASS_HANDLES_ON, "LoopCond")
        if not (ops[node.op].stateful or any(node.bodies()))
        if all(ref in seen or ref in constants for ref in node.inputs)
    ]
    computed = dict.fromkeys(ref for node in parts for ref in node.inputs if ref not in constants)
    inputs = {ref: _input(next(names), seen[ref]) for ref in computed}
    nodes = [
        replace(
            node, inputs=tuple(inputs[ref].name if ref in inputs else ref for ref in node.inputs), after=()
        )
        for node in parts
    ]
    read = {
        ref for graph in graphs(case) for ref in (*graph.results, *(r for n in graph.nodes for r in n.inputs))
    }
    fetches = [
        Node(next(names), "Identity", (ref,), (seen[ref].type,))
        for node in parts
        for ref in map(node.ref, range(len(node.outputs)))
        if ref in seen and ref in read
    ]
    graph = Graph(
        (*constants.values(), *inputs.values(), *nodes, *fetches), tuple(each.name for each in fetches)
    )
    return Case(graph, ({node.name: seen[ref] for ref, node in inputs.items()},), settings=case.settings)


def _input(name: str, value: Tensor) -> Node:
    return Node(name, "Placeholder", (), (value.type,), {"shape": value.shape})


def _first_wrong(search: _Search) -> Node:
    """By bisection over the starts of the graph. A start that cannot be judged counts for nothing."""
    whole = search.runs.case
    nodes = [node for node in whole.graph.nodes if node.op not in _COMPUTE_NOTHING] or [whole.graph.nodes[-1]]
    right, wrong = -1, len(nodes) - 1
    while wrong - right > 1:
        # The node that raises is most likely the one, and it stands last.
        index = wrong - 1 if search.divergence.raiser == nodes[wrong].name else (right + wrong) // 2
        shows = search.adopt([_ending_with(whole, nodes[index], alone=False)])
        right, wrong = (right, index) if shows else (index, wrong)
    return nodes[wrong]


def _ending_with(case: Case, last: Node, *, alone: bool) -> Case:
    """The graph up to a node. It gives what the rest would have read; or if `alone`, what that node gives."""
    graph, names = case.graph, fresh_names(case)
    count = [node.name for node in graph.nodes].index(last.name) + 1
    kept, rest, types, dead = graph.nodes[:count], graph.nodes[count:], graph.types(), may_be_dead(graph)
    read = {*graph.results, *(ref for node in rest for ref in node.inputs)}
    awaited = {*graph.effects, *map(producer, read), *(name for node in rest for name in node.after)}
    ends = [last] if alone else [node for node in kept if node.name in awaited and node.op not in LEAVES]
    ends = [node for node in ends if node.name not in dead]
    fetches = [
        Node(next(names), "Identity", (ref,), (types[ref],))
        for node in ends
        for ref in map(node.ref, range(len(node.outputs)))
        if ref in read and types[ref].dtype in DTYPES
    ]
    fetched = {producer(each.inputs[0]) for each in fetches}
    effects = tuple(node.name for node in ends if node.name not in fetched)
    return replace(case, graph=Graph((*kept, *fetches), tuple(each.name for each in fetches), effects))


def _with_fed_operands(runs: Runs, node: Node) -> Iterator[Case]:
    """With inputs in place of what the node reads; then further up, above any dynamic size."""
    case = runs.case
    nodes = case.graph.by_name()
    if all(nodes[producer(ref)].op in LEAVES for ref in node.inputs):
        return
    seen = values_seen(runs.lab, case, _MOST_FED_ELEMENTS, runs.limits)
    types = (runs.lab.infer(case) or case).graph.types()

    def border(depth: int) -> tuple[Ref, ...]:
        reached, pending = dict[Ref, bool](), deque((ref, 1) for ref in node.inputs)
        while pending:
            ref, distance = pending.popleft()
            source = nodes[producer(ref)]
            if ref not in reached and source.op not in LEAVES:
                reached[ref] = ref in seen and distance >= depth and (types[ref].is_fixed or not depth)
                pending.extend((each, distance + 1) for each in source.inputs if not reached[ref])
        return tuple(ref for ref, is_fed in reached.items() if is_fed)

    for refs in dict.fromkeys(map(border, range(_MOST_DEPTH + 1))):
        names = dict(zip(refs, fresh_names(case), strict=False))
        inputs = (_input(name, seen[ref]) for ref, name in names.items())
        unordered = (replace(each, after=()) for each in case.graph.nodes)
        graph = redirect(replace(case.graph, nodes=(*inputs, *unordered)), names)
        values = {name: seen[ref] for ref, name in names.items()}
        if values:
            yield replace(case, graph=graph, feeds=tuple(feeds | values for feeds in case.feeds))


def _is_well_formed(case: Case) -> bool:
    try:
        validate(prune(case))
    except (BadInput, KeyError):  # A start of the graph may cut a hand-made loop in two.
        return False
    return True
