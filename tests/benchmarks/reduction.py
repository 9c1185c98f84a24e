"""Bury each reference bug in 200 random nodes, and triage it.

python tests/benchmarks/reduction.py [NAME...]

The random nodes come both before the bug's graph (it waits for them) and after it (they read its result), and
are drawn again until they have no divergence of their own.
"""

import statistics
import sys
import time
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parent.parent))

import founding
import reference
from burying import entwined, joined, soil

from grapfuzz.corpus.case.edits import prune
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.judge import invalidity, judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.sorting import Context, Suspect
from grapfuzz.triage.write_up import write_up

FOUNDING = {
    "founding leak": (founding.leak(), "leak", "memory_optimizer"),
    "founding kernel gap": (founding.kernel_gap(), "kernel-gap", "memory_optimizer"),
    "founding oom": (founding.running_sum(), "oom", "arithmetic_optimizer"),
}


def size(case):
    return case.size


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
            found = triage(lab, Suspect(case, divergence), Context(), Budget(cpu_seconds=100)).bug
            found = found and write_up(found)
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
