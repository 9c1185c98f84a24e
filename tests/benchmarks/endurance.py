"""One long campaign from nothing: its memory and its throughput, by the ten minutes.

python tests/benchmarks/endurance.py OUT [--minutes 60] [--seed N] > RESULT.json

Memory is the proportional set size, so that a page that forks share counts once. The table goes to stderr.
It exits 1 if the last ten minutes have less than 90% of the throughput of minutes 5 to 15.
"""

import argparse
import contextlib
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from grapfuzz.store.folder import Folder

SAMPLE_SECONDS = 20


def mebibytes(processes):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total >> 20


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    flags = ("--fresh", "--json", "--jobs", "2", "--seed", options.seed, "--time", f"{options.minutes}m")
    run = psutil.Popen((sys.executable, "-m", "grapfuzz", "run", *flags, "--out", options.out))
    start, samples = time.monotonic(), []
    while run.poll() is None:
        with contextlib.suppress(psutil.Error):
            groups = [run], run.children(), run.children(recursive=True)
            samples.append(((time.monotonic() - start) / 60, *map(mebibytes, groups)))
        time.sleep(SAMPLE_SECONDS)
    if run.returncode not in (0, 1):
        return f"the run ended with status {run.returncode}"
    timeline = Folder(options.out, create=False).progress().timeline

    def rate(first):
        ends = [60 * first, 60 * (first + 10)]
        before, after = np.interp(
            ends, [each.seconds for each in timeline], [each.cases for each in timeline]
        )
        return (after - before) / 600

    print("minutes   cases/s  median MiB: coordinator    jobs  with workers", file=sys.stderr)
    for first in (*range(5, options.minutes - 10, 10), options.minutes - 10):
        _, *columns = zip(*(each for each in samples if first <= each[0] < first + 10), strict=True)
        own, jobs, below = map(statistics.median, columns)
        print(
            f"{first:>2} to {first + 10:<3}{rate(first):>8.1f}{own:>25.0f}{jobs:>8.0f}{below:>14.0f}",
            file=sys.stderr,
        )
    return int(rate(options.minutes - 10) < 0.9 * rate(5))


if __name__ == "__main__":
    sys.exit(main())
