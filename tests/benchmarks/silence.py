"""The oracles must stay silent where there is no bug.

python tests/benchmarks/silence.py baseline 20000   the baseline on both sides
python tests/benchmarks/silence.py xla 10000        the same, on the cases of a campaign on XLA
python tests/benchmarks/silence.py rounding 2000    legal rewrites feed the ops of random graphs

`rounding` passes each float input through a rewrite that only changes rounding, behind an opaque identity.
Random graphs have real bugs too, so a serious divergence is suspect only if the same graph with the legal
rewrites blocked does not have it. Each suspect is triaged and printed, for a person to judge.
"""

import argparse
import json
import random
import sys
from collections import Counter

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import FLOATS, Node, Tensor, numpy_dtype
from grapfuzz.corpus.case.edits import redirect, renumber
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.engines import open_engine
from grapfuzz.generators.focus import Focus
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.sorting import Context, Suspect

# Each is a chain of ops, with a constant second operand or none. Most are the identity over the reals, so
# that the whole numbers in generated inputs come out just beside the ties of the ops that follow.
LEGAL = (
    (("Mul", 41), ("RealDiv", 41)),
    (("RealDiv", 3), ("Mul", 3)),
    (("Mul", 0.1), ("Mul", 10)),
    (("AddV2", 0.1), ("AddV2", -0.1)),
    (("Square", None), ("AddV2", 1), ("Log", None)),
    (("Softmax", None), ("Log", None)),
)


def with_legal_rewrites(case, seed, *, blocked):
    rng, nodes, moved = random.Random(seed), [], {}

    def add(op, inputs, type_, **attrs):
        nodes.append(Node(f"legal{len(nodes)}", op, inputs, (type_,), attrs, device="CPU:0"))
        return nodes[-1].name

    for node in case.graph.parameters():
        (type_,) = node.outputs
        nodes.append(node)
        if type_.dtype not in FLOATS:
            continue
        ref = add("EnsureShape", (node.name,), type_, shape=type_.shape)
        for op, number in rng.choice(LEGAL if type_.shape and 0 not in type_.shape else LEGAL[:-1]):
            operands = [ref]
            if number is not None:
                value = Tensor.of(np.array(number, numpy_dtype(type_.dtype)))
                operands.append(add("Const", (), value.type, value=value))
            ref = add(
                op,
                tuple(add("GuaranteeConst", (each,), type_) if blocked else each for each in operands),
                type_,
            )
        moved[node.name] = add("GuaranteeConst", (ref,), type_)
    rest = redirect(
        replace(case.graph, nodes=tuple(each for each in case.graph.nodes if each.op != "Placeholder")), moved
    )
    return renumber(replace(case, graph=replace(rest, nodes=(*nodes, *rest.nodes))))


def outputs(observation):
    return [output.tobytes() for call in observation.calls for output in call.outputs]


def serious(lab, case):
    runs = Runs(lab, case)
    return runs, {each.kind: each for each in judge(runs).divergences if each.kind.serious}


def verdict(runs, divergence):
    outcome = triage(runs.lab, Suspect(runs.case, divergence), Context(), Budget(cpu_seconds=60))
    if outcome.bug is None:
        return f"{divergence.kind}, {[each.reason for each in outcome.rest.unjudged]}"
    return f"{outcome.bug.cause.signature}: {divergence.expected} against {divergence.actual}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["baseline", "xla", "rounding"])
    parser.add_argument("cases", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts, invalid = Counter(), Counter()
    with Lab() as lab:
        name, focus = ("guided", Focus("xla")) if arguments.mode == "xla" else ("random", Focus())
        engine = open_engine(
            name, lab.target, seed=arguments.seed, focus=focus, differentiate=lab.differentiate
        )
        for index in range(arguments.cases):
            case = engine.next_case(index)
            if arguments.mode != "rounding":
                judgement = judge(Runs(lab, case, side=BASELINE))
                false = [each.kind for each in judgement.divergences]
                invalid.update([judgement.invalid[:70]] if judgement.invalid else [])
            else:
                runs, found = serious(lab, with_legal_rewrites(case, index, blocked=False))
                counts["outputs differ"] += outputs(runs.baseline) != outputs(runs.optimized)
                _, real = (
                    serious(lab, with_legal_rewrites(case, index, blocked=True)) if found else (None, ())
                )
                false = [verdict(runs, each) for kind, each in found.items() if kind not in real]
            counts["suspects"] += bool(false)
            if index % 1000 == 999:
                print(f"{index + 1} cases: {dict(counts)}, {invalid.total()} invalid", file=sys.stderr)
            if false:
                print(f"case {index}: {', '.join(false)}", flush=True)
    print(
        json.dumps(
            {
                "cases": arguments.cases,
                **counts,
                "invalid": invalid.total(),
                "causes": dict(invalid.most_common(8)),
            },
            indent=1,
        )
    )


if __name__ == "__main__":
    main()
