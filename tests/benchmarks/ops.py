"""The ops that appear in valid cases, and the share of cases that are valid.

python tests/benchmarks/ops.py 10000 --source tensorflow/core/grappler

The first `--sample` cases all run on the baseline, and give the share. Of the rest, only those run that hold
an op which no valid case has had yet. With Grappler's source it also lists the ops that a default pass or
op_types.cc names, that have a kernel for the CPU, and that did not appear.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from grapfuzz.generators.generate import case_at
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.targets.op_survey.survey import surveyed

PASSES = """
    arithmetic_optimizer constant_folding remapper shape_optimizer loop_optimizer dependency_optimizer
    memory_optimizer function_optimizer model_pruner common_subgraph_elimination
"""


def named(source, target):
    files = [source / "op_types.cc", *(source / f"optimizers/{name}.cc" for name in PASSES.split())]
    words = {word for file in files for word in re.findall(r'"(\w+)"', file.read_text(encoding="utf-8"))}
    # Those with an underscore are the runtime's own, which no program holds.
    return {op for op in words if target.has_kernel(op, "CPU", {}) and not op.startswith("_")}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=int)
    parser.add_argument("--sample", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--source", type=Path, help="The folder that holds op_types.cc.")
    arguments = parser.parse_args()
    seen, tried, complaints = set(), set(), Counter()
    sample = min(arguments.sample, arguments.cases)
    with Lab() as lab:
        target = surveyed(lab)
        for index in range(arguments.cases):
            case = case_at(arguments.seed, index, target)
            ops = {node.op for node in case.walk()}
            if index >= sample and ops <= seen:
                continue
            tried |= ops
            if not (complaint := invalidity(Runs(lab, case))):
                seen |= ops
            elif index < sample:
                complaints[re.sub(r"\d+", "N", complaint)[:160]] += 1
    for complaint, count in complaints.most_common():
        print(f"{count:>4}  {complaint}")
    print(f"valid: {1 - complaints.total() / sample:.1%} of {sample:,} cases")
    print(f"ops in valid cases: {len(seen)} of {len(target.ops):,}")
    print("only in invalid cases:", *sorted(tried - seen))
    if arguments.source:
        wanted = named(arguments.source, target)
        print(f"named and missing, {len(wanted - seen)} of {len(wanted)}:", *sorted(wanted - seen))


if __name__ == "__main__":
    main()
