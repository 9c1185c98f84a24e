"""Grow the near misses that ship: for each mutant of Grappler, a small case that it harms.

python tools/near_misses.py [--branches N] [--seconds 10] [--jobs 2]

Run it on each new pinned release. It takes every guard, and a sample of the branches, but for the third of
each that is kept out for tests/benchmarks/planted.py. The near misses that ship already stay. A mutant for
which no harm is found either does none, or needs a case that no pattern builds yet: read its check.
"""

import argparse

from harm_search import verdicts
from mutants import SAMPLED_BRANCHES, branch_mutants, guard_mutants

from grapfuzz.corpus.case.file import digest
from grapfuzz.findings.shipped_cases import NEAR_MISSES, read_pack, write_pack
from grapfuzz.oracles.lab import Lab

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--branches", type=int, default=SAMPLED_BRANCHES, help="how many mutants to sample")
    parser.add_argument("--seconds", type=float, default=5, help="of the mutant's CPU, for each search")
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help="a part of a mutant's name")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with Lab() as lab:
        mutants = [*guard_mutants(lab.target), *branch_mutants(lab.target)[: options.branches]]
    grown = [
        each for each in mutants if not each.is_kept_out and any(part in each.name for part in options.only)
    ]
    cases, harmful = {digest(case): case for case in read_pack(NEAR_MISSES)}, 0
    for mutant, verdict in verdicts(grown, options.seconds, jobs=options.jobs, reduced=True):
        print(f"{mutant.name:<80} {verdict}", flush=True)
        if verdict.case:
            cases[digest(verdict.case)], harmful = verdict.case, harmful + 1
    write_pack(NEAR_MISSES, sorted(cases.values(), key=lambda case: case.size))
    print(f"{harmful} of {len(grown)} mutants do harm, and {len(cases)} near misses ship")
