"""How much of XLA the cases of a default campaign reach: the ops of its registry, and its blocks.

python tests/benchmarks/xla_reach.py SECONDS [--seed N]

For that many CPU seconds it draws cases from the guided engine and runs both sides, with no oracle or triage.
An op counts as built once a compiled case that holds it is valid on the baseline, and as compiled once XLA
has run such a case to its end.
"""

import argparse
import itertools

from grapfuzz.corpus.optimizers import XLA
from grapfuzz.coverage.blocks import block_map
from grapfuzz.engines import open_engine
from grapfuzz.engines.reach import Reach, fired_in
from grapfuzz.generators.focus import Focus
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget

# These are no HLO passes.
BEFORE_HLO = ("xla/lowering", "xla/clustering")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--seed", type=int, default=0)
    given, built, compiled, covered = parser.parse_args(), set(), set(), set()
    with Lab() as lab:
        target, blocks = lab.target, block_map(lab.target, XLA)
        lab.breakpoints = blocks.plan()
        engine = open_engine(
            "guided", target, seed=given.seed, focus=Focus(XLA.name), differentiate=lab.differentiate
        )
        is_spent = Budget(cpu_seconds=given.seconds).opened(lab)
        for index in itertools.takewhile(lambda _: not is_spent(), itertools.count()):
            runs = Runs(lab, engine.next_case(index))
            new = set(runs.optimized.blocks) - covered
            covered |= new
            engine.feedback(
                Reach(new, fired=fired_in(runs), new_blocks=len(new)), wasted=bool(invalidity(runs))
            )
            if runs.case.settings.xla == "compile" and not invalidity(runs):
                ops = {node.op for node in runs.case.walk()}
                built |= ops
                compiled |= ops if runs.pairs and all(pair.has_values for pair in runs.pairs) else set()
    registry = {
        op for op, kernels in target.kernels.items() if any(each.device == "XLA_CPU_JIT" for each in kernels)
    }
    rows = blocks.by_pass(covered)
    rows["all HLO passes"] = tuple(
        map(sum, zip(*(rows[name] for name in rows if name not in BEFORE_HLO), strict=True))
    )
    rows |= {
        "ops built": (len(built & registry), len(registry)),
        "ops compiled": (len(compiled & registry), len(registry)),
    }
    for name, (reached, total) in rows.items():
        print(f"{name:40} {reached:>7,} of {total:>7,} {reached / total:>6.1%}")
    print(f"{index + 1:,} cases. Never built:", *sorted(registry - built))


if __name__ == "__main__":
    main()
