"""Engines at equal CPU time: the distinct serious causes that each sights from nothing.

python tests/benchmarks/engines.py [--cpu-seconds 150] [--seeds 11 12 13] [--engines guided random]

The engines run side by side, one job each. The time counts generating, running, judging and naming, and no
reduction. So a cause is `listed` if the catalogue has it, and the `others` are not confirmed.
"""

import argparse
import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.campaign.tally import Tally
from grapfuzz.engines import DEFAULT_ENGINE, ENGINES
from grapfuzz.findings.catalogue import entry_of

BATCH_CASES = 10
COLUMNS = ("cases", "triage %", "blocks", "pairs", "listed", "others")


def fuzz(engine, seed, cpu_seconds):
    tally, seen = Tally(), {}
    with contextlib.closing(Job(Setup(seed, engine), 0)) as job:
        job.fuzz(Batch(0, 0, 0, {}))  # Takes the imports off the account.
        while tally.stages.total() < cpu_seconds:
            harvest = job.fuzz(Batch(tally.cases, BATCH_CASES, 3600, seen))
            tally.add(harvest)
            seen |= {each: entry_of(each).kind for each in harvest.repeats if each not in seen}
            for each in harvest.suspects:
                if each.cause.signature not in seen or each.divergence.kind.serious:
                    seen[each.cause.signature] = each.divergence.kind
    serious = {signature for signature, kind in seen.items() if kind.serious}
    listed = {each for each in serious if entry_of(each) and entry_of(each).kind.serious}
    triage = round(
        100 * sum(tally.stages[each] for each in tally.stages if each.is_triage) / tally.stages.total()
    )
    return tally.cases, triage, len(tally.blocks), len(tally.pairs), len(listed), len(serious - listed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpu-seconds", type=float, default=150)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13, 14, 15])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=[DEFAULT_ENGINE, "random"])
    arguments = parser.parse_args()
    print(f"{'seed':<6}{'engine':<9}" + "".join(f"{each:>10}" for each in COLUMNS))
    for seed in arguments.seeds:
        with ProcessPoolExecutor(len(arguments.engines), multiprocessing.get_context("spawn")) as pool:
            runs = {each: pool.submit(fuzz, each, seed, arguments.cpu_seconds) for each in arguments.engines}
        for engine, run in runs.items():
            print(f"{seed:<6}{engine:<9}" + "".join(f"{each:>10,}" for each in run.result()), flush=True)


if __name__ == "__main__":
    main()
