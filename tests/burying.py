"""A case among random nodes, which come both before it (it waits for them) and after it."""

import itertools

from judging import obstacles
from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import mutates, needs_a_session
from grapfuzz.corpus.case import Graph, Node, Step, Type, producer
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import generate
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs


def soil(lab, settings, name, size=25):
    """Random cases that are valid, stateless and free of divergences under these settings."""
    for attempt in itertools.count():
        case = generate(
            Choices.seeded(f"{name}:{attempt}"),
            lab.target,
            size=size,
            focus=Focus("xla" if settings.xla else "grappler"),
        )
        if needs_a_session(case):
            continue
        case = replace(case, feeds=case.feeds[:1], schedule=(Step("call"),), settings=settings)
        runs = Runs(lab, case)
        judgement = judge(runs)
        is_quiet = not (judgement.divergences or obstacles(runs, judgement).keys() - {"by_chance"})
        if is_quiet and not (mutates(case) or case.datasets) and runs.baseline.peak_bytes < 1 << 20:
            yield case


def joined(first, second, *, keep_names=False):
    """Both cases in one; `second` gets a prefix. Its inputs have the same values in every call."""

    def prefixed(refs):
        return tuple(f"x{ref}" for ref in refs)

    nodes = [
        replace(
            node,
            name=f"x{node.name}",
            inputs=prefixed(node.inputs),
            after=prefixed(node.after),
            device=node.device or "CPU:0",
        )
        for node in second.graph.nodes
    ]
    graph = Graph(
        (*first.graph.nodes, *nodes) if keep_names else (*nodes, *first.graph.nodes),
        prefixed(second.graph.results) + first.graph.results,
        first.graph.effects + prefixed(second.graph.effects),
    )
    feeds = tuple(
        each | {f"x{name}": value for name, value in second.feeds[0].items()} for each in first.feeds
    )
    variables = first.variables | {f"x{name}": value for name, value in second.variables.items()}
    return renumber(prune(replace(first, graph=graph, feeds=feeds, variables=variables)))


def entwined(case):
    """The bug's fetch waits for one random result, and another random result waits for the bug's."""
    *others, own = case.graph.results
    types, nodes = case.graph.types(), case.graph.by_name()
    waiting = replace(nodes[producer(own)], after=(*nodes[producer(own)].after, producer(others[0])))
    rank = Node("rank", "Rank", (own,), (Type("int32"),), device="CPU:0")
    last = Node("last", "Identity", (others[-1],), (types[others[-1]],), after=("rank",), device="CPU:0")
    kept = [waiting if node.name == waiting.name else node for node in case.graph.nodes]
    return renumber(
        replace(
            case, graph=replace(case.graph, nodes=(*kept, rank, last), results=(*others[:-1], "last", own))
        )
    )
