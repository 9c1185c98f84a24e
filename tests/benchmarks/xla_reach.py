"""The blocks of XLA's passes that its own generators reach, beside those that Grappler's reach.

python tests/benchmarks/xla_reach.py 400

Each side compiles that many blind cases in new workers. Grappler's are compiled as a whole, if they run as a
function on one CPU and read no dataset. One that XLA refuses counts, as it would in a campaign.
"""

import argparse
import itertools
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.coverage.blocks import block_map
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import case_at
from grapfuzz.oracles.lab import Lab

# These are no HLO passes.
BEFORE_HLO = ("xla/lowering", "xla/clustering")


def compiled(cases):
    for case in cases:
        is_placed = case.settings.device or any(node.device for node in case.walk())
        if case.settings.runtime == "function" and not (case.datasets or is_placed):
            yield replace(case, settings=Settings(xla="compile"))


def reach(blocks, cases):
    with Lab(breakpoints=blocks.plan()) as lab:
        start = lab.cpu_seconds()
        covered = {block for case in cases for block in lab.run(case, OPTIMIZED).blocks}
        return blocks.by_pass(covered), lab.cpu_seconds() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--against", type=Path, help="A folder of case files, in place of Grappler's of today."
    )
    arguments = parser.parse_args()
    with Lab() as lab:
        target = lab.target
    blocks = block_map(target, XLA)

    def drawn(focus):
        return (case_at(arguments.seed, index, target, focus=focus) for index in itertools.count())

    theirs = map(read_case, sorted(arguments.against.glob("*.json"))) if arguments.against else drawn(Focus())
    sides = [
        reach(blocks, itertools.islice(cases, arguments.cases))
        for cases in (compiled(theirs), drawn(Focus(XLA.name)))
    ]
    rows = {name: (total, *(side[name][0] for side, _ in sides)) for name, (_, total) in sides[0][0].items()}
    rows["all HLO passes"] = tuple(
        map(sum, zip(*(rows[name] for name in rows if name not in BEFORE_HLO), strict=True))
    )
    print(f"{'':40} {'blocks':>7} {'Grappler':>13} {'XLA':>13}")
    for name, (total, *covered) in rows.items():
        print(f"{name:40} {total:>7,}", *(f"{each:>8,} {each / total:>4.0%}" for each in covered))
    print("CPU seconds:", *(f"{seconds:.0f}" for _, seconds in sides))


if __name__ == "__main__":
    main()
