"""How soon a default campaign, from nothing and on one job, shows the kinds that few graphs can give.

python tests/benchmarks/founding_kinds.py SEED... [--target 1.13.1]

Each campaign is stopped once all have shown. Times are the findings' own, from the start of the campaign.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from grapfuzz.store.folder import Folder

MOST_SECONDS = 600
TODAYS = {kind: lambda each, kind=kind: each.kind == kind for kind in ("leak", "kernel-gap", "oom")}
OF_RELEASE_1 = {
    "loop collision": lambda each: (
        each.kind == "error" and "AlreadyExists" in each.actual and "/body" in each.actual
    ),
    "kernel-gap": TODAYS["kernel-gap"],
}


def first_times(out, wanted):
    findings = Folder(out, create=False).findings() if (out / "findings").exists() else []
    return {
        name: min((each.found_after for each in findings if fits(each)), default=None)
        for name, fits in wanted.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seeds", nargs="+")
    parser.add_argument("--target")
    given = parser.parse_args()
    wanted = OF_RELEASE_1 if (given.target or "").startswith("1.") else TODAYS
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as folder:
            out, options = Path(folder, "out"), ["--target", given.target] if given.target else []
            options += ["--fresh", "--jobs", "1", "--time", f"{MOST_SECONDS}s", "--seed", seed, "--out", out]
            command = [sys.executable, "-m", "grapfuzz", "run", *options]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
                while run.poll() is None and None in first_times(out, wanted).values():
                    time.sleep(5)
                run.send_signal(signal.SIGINT)
            times = first_times(out, wanted).items()
            print(
                f"seed {seed}:",
                *(f"{name} {'never' if at is None else f'{at:.0f} s'};" for name, at in times),
                flush=True,
            )


if __name__ == "__main__":
    main()
