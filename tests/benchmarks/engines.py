"""The two engines at equal CPU time: blocks and pairs covered, and distinct bugs hit.

python tests/benchmarks/engines.py [--cpu-seconds 150] [--seeds 11 12 13]

The two run side by side, one job each. So that no reduction takes their time, a bug counts if its cause is
in the catalogue.
"""

import argparse
import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.campaign.tally import Tally
from grapfuzz.engines import ENGINES
from grapfuzz.findings.known import shipped_causes

BATCH_CASES = 400


def fuzz(engine, seed, cpu_seconds):
    tally, bugs = Tally(), set()
    with contextlib.closing(Job(Setup(seed, engine), 0)) as job:
        job.fuzz(Batch(0, 0, 0, {}))  # Takes the imports off the account.
        while tally.cpu_seconds < cpu_seconds:
            harvest = job.fuzz(Batch(tally.cases, BATCH_CASES, 2, dict(shipped_causes())))
            tally.add(harvest)
            bugs.update(harvest.repeats)
    return tally.cases, len(tally.blocks), len(tally.pairs), len(bugs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpu-seconds", type=float, default=150)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    arguments = parser.parse_args()
    print(f"{'seed':<6}{'engine':<9}{'cases':>8}{'blocks':>8}{'pairs':>8}{'bugs':>8}")
    for seed in arguments.seeds:
        with ProcessPoolExecutor(len(ENGINES), multiprocessing.get_context("spawn")) as pool:
            runs = {each: pool.submit(fuzz, each, seed, arguments.cpu_seconds) for each in ENGINES}
        for engine, run in runs.items():
            print(f"{seed:<6}{engine:<9}" + "".join(f"{each:>8,}" for each in run.result()), flush=True)


if __name__ == "__main__":
    main()
