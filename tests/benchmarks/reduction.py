"""Bury each reference bug in 200 random nodes, and triage it.

python tests/benchmarks/reduction.py [NAME...]

The random nodes come both before the bug's graph (it waits for them) and after it (they read its result), and
are drawn again until they have no divergence of their own.
"""

import itertools
import statistics
import sys
import time
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parent.parent))

import founding
import reference

from grapfuzz.corpus.edits import prune, renumber
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.graph import Graph, Node, producer
from grapfuzz.corpus.state import mutates
from grapfuzz.corpus.tensor import Type
from grapfuzz.corpus.validate import validate
from grapfuzz.finding import Finding
from grapfuzz.generators.choices import Choices
from grapfuzz.generators.generate import generate
from grapfuzz.oracles.judge import invalidity, judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import triage

FOUNDING = {
    "founding leak": (founding.leak(), "leak", "memory_optimizer"),
    "founding kernel gap": (founding.kernel_gap(), "kernel-gap", "memory_optimizer"),
    "founding oom": (founding.running_sum(), "oom", "arithmetic_optimizer"),
}


def size(case):
    return case.size


def soil(lab, settings, name):
    """Random cases that are valid, stateless and free of divergences under these settings."""
    for attempt in itertools.count():
        case = generate(Choices.seeded(f"{name}:{attempt}"), lab.target, size=25)
        case = replace(case, feeds=case.feeds[:1], schedule=founding.kernel_gap().schedule, settings=settings)
        runs = Runs(lab, case)
        judgement = judge(runs)
        is_quiet = not (judgement.divergences or judgement.invalid or runs.baseline.calls[0].error)
        if is_quiet and not (mutates(case) or case.datasets) and runs.baseline.peak_bytes < 1 << 20:
            yield case


def joined(first, second):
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
        (*nodes, *first.graph.nodes),
        prefixed(second.graph.results) + first.graph.results,
        first.graph.effects,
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


def buried(lab, name, case):
    goal, pieces = size(case) + 200, soil(lab, replace(case.settings, device=""), name)
    while size(case) < goal:
        case = joined(case, next(pieces))
    return entwined(case)


def buried_alive(lab, name, original, kind):
    """Random nodes can keep a rewrite from firing, as by making its pass fail. Then others are drawn."""
    for draw in range(10):
        case = buried(lab, f"{name} {draw}" if draw else name, original)
        judged = (judge(Runs(lab, case)) for _ in range(10 if kind in ("leak", "oom") else 1))
        if divergence := next(
            (each for one in judged for each in one.divergences if each.kind == kind), None
        ):
            return case, divergence
        print(f"{name}: hidden in draw {draw}, with {judge(Runs(lab, case))}"[:300])
    sys.exit(f"{name} never shows")


def removable(lab, finding):
    """The nodes without which, their readers given one of their inputs, the bug still shows."""
    case, types = finding.case, finding.case.graph.types()
    for node in case.graph.nodes:
        for stand_in in [ref for ref in node.inputs if (types[ref],) == node.outputs] or [None]:
            swap = {node.name: stand_in}
            nodes = tuple(
                replace(
                    each,
                    inputs=tuple(swap.get(ref, ref) or ref for ref in each.inputs),
                    after=tuple(set(each.after) - {node.name}),
                )
                for each in case.graph.nodes
                if each is not node
            )
            results = tuple(swap.get(ref, ref) or ref for ref in case.graph.results)
            smaller = replace(case, graph=replace(case.graph, nodes=nodes, results=results))
            try:
                validate(smaller)
            except BadInput:
                continue
            runs = Runs(lab, prune(replace(smaller, settings=replace(case.settings, memory_cap_mib=None))))
            if not invalidity(runs) and any(each.kind is finding.kind for each in judge(runs).divergences):
                yield node.op


def main():
    subjects = {
        name: (reference.load(name), None, guilty) for name, (_, guilty) in reference.LIVE.items()
    } | FOUNDING
    seconds = []
    with Lab() as lab:
        for name in sys.argv[1:] or subjects:
            original, kind, guilty = subjects[name]
            kind = kind or judge(Runs(lab, original)).divergences[0].kind
            case, divergence = buried_alive(lab, name, original, kind)
            start = time.monotonic()
            found = triage(lab, case, divergence, seconds=100)
            seconds.append(time.monotonic() - start)
            if not isinstance(found, Finding):
                print(f"{name:28} FAILED: {found}", flush=True)
                continue
            spare = list(removable(lab, found))
            is_right = (
                (found.kind, found.guilty) == (kind, guilty)
                and size(found.case) <= size(original)
                and not spare
            )
            print(
                f"{name:28} {size(case)} -> {size(found.case):2} nodes (given: {size(original):2})",
                f"{seconds[-1]:5.1f} s  {len(found.script.splitlines()):3} lines ",
                found.kind,
                found.guilty,
                "ok" if is_right else f"WRONG {spare}",
                flush=True,
            )
    print(f"median {statistics.median(seconds):.1f} s")


if __name__ == "__main__":
    main()
