"""Many a divergence is a plainer or a graver one in disguise, and is better reported as that."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.corpus.case import COMPLEX, DTYPES, INEXACT, Case, Graph, Node, Tensor, Type, producer
from grapfuzz.corpus.case.edits import fetching, map_graphs, map_tensors, prune, renumber
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import writes_variable
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import is_seen_at_work
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.plainer import unpreserved
from grapfuzz.triage.reduce.bodies import bodies_alone
from grapfuzz.triage.reduce.cuts import as_input, stand_in
from grapfuzz.triage.symptom import Symptom

_MINOR_VALUES = (Kind.SPECIAL_VALUE, Kind.PRECISION)
_FAILURES = (Kind.ERROR, Kind.CRASH, Kind.HANG, Kind.LOST_ERROR, Kind.INVALID_GRAPH)


def plainer_harm(runs: Runs, kind: Kind, switch: str) -> tuple[Runs, Experiment] | None:
    """A variant of the case in which the same rewrite does plainer harm, if there is one."""
    for case, wanted in _variants(runs, kind):
        variant = runs.of(renumber(prune(case)))
        shown = Experiment(Symptom(wanted, (wanted,))).seen_in(variant)
        if isinstance(shown, Divergence) and _is_behind(switch, variant, Experiment.for_harm(wanted)):
            return variant, Experiment(Symptom.of(shown))
    return None


def _is_behind(switch: str, runs: Runs, harm: Experiment) -> bool:
    """With it off, another rewrite of its pass may take its place and do the same harm."""
    if harm.shows(runs.without([switch])) is False:
        return True
    whole = runs.optimizer.pass_of.get(switch, switch)
    return is_seen_at_work(runs, switch) and harm.shows(runs.without([whole])) is False


def _variants(runs: Runs, kind: Kind) -> Iterator[tuple[Case, Kind]]:
    case = runs.case
    in_session = replace(case, settings=replace(case.settings, runtime="session"))
    if kind in (Kind.WRONG_VALUE, *_MINOR_VALUES) and any(map(_is_update, case.walk())):
        yield unpreserved(_with_failing_updates(in_session)), Kind.LOST_EFFECT
    if kind in _MINOR_VALUES:
        yield from ((each, Kind.WRONG_VALUE) for each in _with_ordinary_inputs(case))
    if kind in _FAILURES:
        for part in itertools.chain(_before_the_last_op(case), bodies_alone(runs.lab, case, runs.limits)):
            yield part, Kind.WRONG_VALUE
            if (undecided := _with_fed_predicates(part)) != part:
                yield undecided, Kind.WRONG_VALUE
    if kind is Kind.INVALID_GRAPH:
        # A function falls back on its graph as it was written. A Session may run the malformed one.
        yield in_session, Kind.ERROR


def _is_update(node: Node) -> bool:
    return writes_variable(node.op) and not node.outputs


def _with_failing_updates(case: Case) -> Case:
    """An update that is skipped, or is no longer waited for, shows as any kind of wrong value."""

    def in_graph(graph: Graph) -> Graph:
        nodes: list[Node] = []
        for node in graph.nodes:
            if _is_update(node):
                never = Tensor("bool", (), (False,))
                nodes.append(Node(f"{node.name}_never", "Const", (), (never.type,), {"value": never}))
                node = Node(node.name, "Assert", (nodes[-1].name,) * 2, after=node.after)
            nodes.append(node)
        return replace(graph, nodes=tuple(nodes))

    return map_graphs(case, in_graph)


def _with_fed_predicates(case: Case) -> Case:
    """Behind a constant predicate other passes tidy a dead tensor away, each with harm of its own."""
    for node in case.graph.nodes:
        if node.op == "Const" and node.outputs[0] == Type("bool"):
            case = as_input(case, node)
    return case


def _with_ordinary_inputs(case: Case) -> Iterator[Case]:
    """The NaN or the huge number that made it minor may have been there by chance."""

    def ordinary(value: Tensor, scale: float) -> Tensor:
        counting = stand_in(value.type) if value.dtype in INEXACT else None
        factor = scale * (1 + 0.5j if value.dtype in COMPLEX else 1)
        return Tensor.of((counting.array() * factor).astype(counting.array().dtype)) if counting else value

    for sign in (1, -1):
        feeds = tuple(
            {name: ordinary(value, sign * (2.75 + index)) for index, (name, value) in enumerate(each.items())}
            for each in case.feeds
        )
        yield replace(case, feeds=feeds)
    yield map_tensors(case, lambda value: ordinary(value, 2.75))


def _before_the_last_op(case: Case) -> Iterator[Case]:
    """The op that fails may only be the first to notice."""
    nodes, types = case.graph.by_name(), case.graph.types()
    for result in case.graph.results:
        last = nodes[producer(result)]
        is_fetch = last.op == "Identity"
        for ref in nodes[producer(last.inputs[0])].inputs if is_fetch else last.inputs:
            if types[ref].dtype in DTYPES and nodes[producer(ref)].inputs:
                fetch = replace(last, op="Identity", inputs=(ref,), outputs=(types[ref],), attrs={})
                graph = replace(
                    case.graph, nodes=tuple(fetch if each is last else each for each in case.graph.nodes)
                )
                yield fetching(replace(case, graph=graph), [fetch.name])
