"""Which reference bugs, and which founding bugs, some finished campaigns found in half an hour, and when.

grapfuzz run --fresh --time 30m --jobs 2 --out OUT
python tests/benchmarks/discovery.py OUT...

A campaign has found a reference graph's bug if a finding has that graph's name. Some bugs share one.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import reference
from sketch import with_settings
from triaging import cause_of

from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.census import distinct
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.store.folder import Folder

SECONDS = 30 * 60
FOUNDING = {
    "leak by the memory optimizer": ("leak", "memory_optimizer"),
    "kernel-gap by the memory optimizer": ("kernel-gap", "memory_optimizer"),
    "error by the memory optimizer": ("error", "memory_optimizer"),
    "any oom": ("oom", None),
    "any wrong-value": ("wrong-value", None),
}
TEN_PASSES = [name for name, each in PASSES.items() if each.default and not each.data]
DATA_PASSES = [name for name, each in PASSES.items() if each.data]
for name in ("tfg_optimizer", "implementation_selector", "layout"):
    TEN_PASSES.remove(name)


def signatures(lab, case):
    runs = Runs(lab, with_settings(case, runtime="function"))
    causes = (cause_of(runs, each.kind) for each in judge(runs).divergences)
    return {each.signature for each in causes if each}


def row(name, found):
    times = [min((each.found_after for each in findings), default=None) for findings in found]
    print(f"{name:36}", *(f"{'-' if time is None else f'{time:.0f} s':>8}" for time in times), flush=True)
    return [time is not None for time in times]


def main():
    folders = [Folder(Path(each), create=False) for each in sys.argv[1:]]
    campaigns = [[each for each in folder.findings() if each.found_after <= SECONDS] for folder in folders]
    for name, (kind, guilty) in FOUNDING.items():
        row(
            name,
            [
                [each for each in found if each.kind == kind and guilty in (None, each.guilty)]
                for found in campaigns
            ],
        )
    rows = []
    with Lab() as lab:
        for name in reference.LIVE:
            wanted = signatures(lab, reference.load(name))
            rows.append(
                row(name, [[each for each in found if each.signature in wanted] for found in campaigns])
            )
    print(
        f"{f'of {len(rows)} reference bugs':36}", *(f"{sum(column):>8}" for column in zip(*rows, strict=True))
    )
    entries = (each for each in catalogue() if each.kind.serious and each.cause.optimizer == "grappler")
    causes = [{each.bug.name for each in family} for family in distinct(entries)]
    for minutes in (5, 10, 20, 30):
        seen = [
            {each.signature for each in found if each.kind.serious and each.found_after <= 60 * minutes}
            for found in campaigns
        ]
        label = f"of {len(causes)} serious causes, {minutes} min"
        print(f"{label:36}", *(f"{sum(bool(each & names) for names in causes):>8}" for each in seen))
    passes = [folder.progress().passes for folder in folders]
    if all(passes):
        groups = {each: [each] for each in TEN_PASSES} | {"all ten": TEN_PASSES, "tf.data": DATA_PASSES}
        for name, members in groups.items():
            shares = [
                sum(each[one][0] for one in members) / sum(each[one][1] for one in members) for each in passes
            ]
            print(f"{name:36}", *(f"{share:8.0%}" for share in shares))


if __name__ == "__main__":
    main()
