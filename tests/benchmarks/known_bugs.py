"""What known bugs cost, and what their short cut hides.

python tests/benchmarks/known_bugs.py runs A.json B.json   # compare the output of `run --json`
python tests/benchmarks/known_bugs.py audit --seed 5       # every use of the short cut gets the experiments
python tests/benchmarks/known_bugs.py planted              # `run`, with no base, on builds that lack a guard
python tests/benchmarks/known_bugs.py stripped             # the catalogue's cases, without symbols
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from planted import SITE, STOCK, guard_mutants, planted
from triaging import cause_of

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.findings.catalogue import catalogue, entry_of
from grapfuzz.findings.cause import Cause
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs

# Guards of rewrites that have known bugs, each with the rewrite at which its run is aimed.
GUARDS = {
    "IsValuePreserving=true": "ReorderCastLikeAndValuePreserving",
    "IsInvolution=true": "RemoveInvolution",
    "SimplifyEmbeddingLookupStage::IsAxis0=true": "SimplifyEmbeddingLookupStage",
    "ShapesSymbolicallyEqual=true": "SimplifyArithmeticOperations",
    "IsValidConstShapeForMulConvPushDown=true": "MulConvPushDown",
    "IsCpuCompatibleDataType=true": "FindContractionWithBias",
    "IsInPreserveSet=false": "FindContractionWithBias",
    "IsSupportedActivation=true": "FindContractionWithBiasAndActivation",
    "ArithmeticOptimizerStage::IsDrivenByControlDependency=false": "HoistCWiseUnaryChainsStage",
}


def runs(options):
    for path in options.files:
        run = json.loads(path.read_text())
        serious = [each for each in run["findings"] if each["serious"]]
        # Release 435e230 does not tell variants apart, and an unlike finding may be its entry's bug.
        general = {Cause.parse(each["signature"]).general.signature for each in serious}
        families = {(entry := entry_of(each)) and (entry.bug.family or each) for each in general} - {None}
        unlisted = sorted(each for each in general if not entry_of(each))
        print(f"{path}: {run['cases']} cases, triage {run['triage_share']:.1%}, {run['untriaged']} untriaged")
        print(f"  {len(general)} serious names; {len(families)} listed causes; unlisted: {unlisted}")
        print(f"  unlike: {[each['signature'] for each in run['findings'] if each.get('unlike')]}")
        print(f"  {run.get('stages')} {run.get('short_cut')}")


def audit(options):
    setup = Setup(options.seed, "guided", optimizer=options.optimizer, audit_every=1, debug_log=options.log)
    counts, named, index, end = Counter(), {}, 0, time.monotonic() + options.seconds
    with contextlib.closing(Job(setup, 0)) as job:
        while time.monotonic() < end:
            harvest = job.fuzz(Batch(index, 50, 5, named))
            named |= {each: entry_of(each).kind for each in harvest.repeats if each not in named}
            counts, index = counts + harvest.short_cut + Counter(faults=len(harvest.faults)), index + 50
    print(dict(counts))


def on_planted_builds(options):
    with Lab() as lab:
        mutants = {each.name: each for each in guard_mutants(lab.target)}
    for name, rewrite in GUARDS.items():
        if options.only not in name:
            continue
        with planted(mutants[name].patches) as (python, _), tempfile.TemporaryDirectory() as out:
            command = [STOCK, "-m", "grapfuzz", "run", "--fresh", "--jobs", "1", "--json", "--out", out]
            command += ["--target", python, "--time", f"{options.seconds}s", "--seed", str(options.seed)]
            done = subprocess.run([*command, "--focus", rewrite], capture_output=True, text=True)
            found = json.loads(done.stdout)["findings"]
            news = [each for each in found if each["serious"] and (each["unlike"] or not each["known"])]
            # It counts only if the stock build does its case right.
            command = [STOCK, "-m", "grapfuzz", "check", "--json", "--out", Path(out, "checked")]
            planted_ones = (
                f"{each['signature']} after {each['found_after']:.0f} s"
                for each in news
                if subprocess.run([*command, each["path"]], capture_output=True).returncode == 0
            )
            print(f"{name}: exit {done.returncode}, {next(planted_ones, 'missed')}", flush=True)


def stripped(options):
    counts = Counter()
    with planted(()) as (python, package):
        for library in ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2"):
            (package / library).unlink()  # It may be a link to the stock one.
            subprocess.run(["strip", "-o", package / library, SITE / "tensorflow" / library], check=True)
        with Lab(python) as lab:
            assert not lab.switches.stubs
            for entry in (each for each in catalogue() if each.cause.optimizer == options.optimizer):
                for case in entry.bug.all_cases() if options.only in entry.id else ():
                    cause = cause_of(Runs(lab, case), entry.kind)
                    is_known = cause and entry_of(cause.signature)
                    word = (
                        "its entry" if cause == entry.cause else "another entry" if is_known else "not known"
                    )
                    counts[word] += 1
                    if cause != entry.cause:
                        print(f"{entry.id}: {word}: {cause and cause.signature}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    modes = {"runs": runs, "audit": audit, "planted": on_planted_builds, "stripped": stripped}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--optimizer", default="grappler")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="")
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    modes[arguments.mode](arguments)
