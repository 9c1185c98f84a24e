"""Peak resident memory of each command on an output folder whose corpus is at its bound. It needs Linux.

python tests/benchmarks/large_folder.py [--home DIR] [--only WORD...] [--seconds N] [--suspects N]

The cases are generated, and their coverage is made up. It exits 1 if a command's own process passes 400 MB.
"""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from msgspec.structs import replace

from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.kinds import Kind
from grapfuzz.coverage.blocks import block_map
from grapfuzz.engines.reach import pairs_of
from grapfuzz.findings.shipped_cases import starting_corpus
from grapfuzz.generators.generate import case_at
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Lab
from grapfuzz.store.folder import Folder
from grapfuzz.store.pruning import MOST_ENTRIES
from grapfuzz.store.records import Entry
from grapfuzz.triage.sorting import Suspect

MOST_MB = 400
# Each generated case is stored with so many schedules, as generating is slow.
VARIANTS = 8
# The kernel's own count for a child includes that child's children, so the command reports its own.
MEASURED = """
import atexit, pathlib, sys
report = pathlib.Path(sys.argv.pop(1))
atexit.register(lambda: report.write_text(pathlib.Path("/proc/self/status").read_text()))
from grapfuzz.cli import main
main()
"""


def build(home):
    """A folder `same` of this build, and a folder `other` with the same cases from another."""
    with Lab() as lab:
        target, key = lab.target, block_map(lab.target).key
    same, other = Folder(home / "same"), Folder(home / "other")
    seeds = frozenset(map(digest, starting_corpus()))
    cases = (case for index in range(10**6) if (case := case_at(1, index, target)).size >= 52)
    for number, case in zip(range(0, MOST_ENTRIES, VARIANTS), cases, strict=False):
        fired = {node.name: f"{node.op}>" for node in case.walk()}
        pairs = frozenset(pairs_of(case, fired))
        for variant in range(VARIANTS):
            longer = replace(case, schedule=case.schedule + case.schedule[-1:] * variant)
            entry = Entry(longer, target.version, frozenset({number + variant}), pairs, key, fired)
            same.add_to_corpus(entry)
            other.add_to_corpus(replace(entry, build="another"))
    for folder in (same, other):
        folder.update_progress(lambda stored: replace(stored, seeds_run=seeds))
    # One real run gives the folder its coverage and its report.
    command = ("run", "--out", same.path, "--fresh", "--cases", "5", "--jobs", "1", "--seed", "1")
    subprocess.run((sys.executable, "-m", "grapfuzz", *command), capture_output=True)
    for path in sorted(same.path.glob("corpus/*.json"))[MOST_ENTRIES:]:
        path.unlink()


def add_suspects(folder, count):
    for entry, _ in zip(folder.corpus(), range(count), strict=False):
        folder.add_suspects([Suspect(entry.case, Divergence(Kind.PRECISION, "1", "2"))])


def peak_mb(status):
    found = re.search(r"VmHWM:\s*(\d+)", status)
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def measure(arguments, scratch, seconds):
    """The peaks of the command's own process and of its largest job, and its own CPU seconds."""
    report, own, job, cpu = scratch / "status", 0.0, 0.0, 0.0
    command = (sys.executable, "-c", MEASURED, report, *arguments)
    with (scratch / "log").open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=log, cwd=scratch)
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            cpu = sum(process.cpu_times()[:2])
            own = max(own, peak_mb(Path(f"/proc/{process.pid}/status").read_text()))
            for child in process.children():
                if "spawn_main" in " ".join(child.cmdline()):
                    job = max(job, peak_mb(Path(f"/proc/{child.pid}/status").read_text()))
        if time.monotonic() > deadline:
            process.kill()
        time.sleep(0.2)
    # Suspects may take all of a run's time.
    if process.returncode > 1 and "nothing was fuzzed" not in (printed := (scratch / "log").read_text()):
        sys.exit(printed)
    return peak_mb(report.read_text()) if report.exists() else own, job, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="keep the built folders here, for the next time")
    parser.add_argument("--only", nargs="*", default=[""], help="the commands whose labels hold a word")
    parser.add_argument("--seconds", type=int, default=60, help="of each run, and of a prune that replays")
    parser.add_argument("--suspects", type=int, default=0, help="that wait in the folder")
    options = parser.parse_args()
    fuzzing = ("--jobs", "1", "--seed", "1", "--time", str(options.seconds))
    with tempfile.TemporaryDirectory() as temporary:
        home, worst = (options.home or Path(temporary)).resolve(), 0.0
        if not (home / "same").exists():
            build(home)
        commands = {
            "corpus list": ("same", "corpus", "list"),
            "corpus list --json": ("same", "corpus", "list", "--json"),
            "corpus prune --quick": ("same", "corpus", "prune", "--quick"),
            "corpus prune, cut short": ("same", "corpus", "prune"),
            "corpus merge, past the bound": ("same", "corpus", "merge", home / "other"),
            "report": ("same", "report"),
            "coverage": ("same", "coverage"),
            "run, past the bound": ("same", "run", *fuzzing),
            "run --replay": ("same", "run", "--replay", *fuzzing),
            "run on another build": ("other", "run", *fuzzing),
            "compare": ("same", "compare", sys.executable, *fuzzing),
        }
        size = sum(path.stat().st_size for path in home.glob("same/corpus/*.json"))
        print(f"{MOST_ENTRIES:,} cases, {size / 1e6:.0f} MB")
        print(f"{'':<30}{'own MB':>8}{'job MB':>8}{'own CPU s':>11}")
        for label, (name, *arguments) in commands.items():
            if not any(word in label for word in options.only):
                continue
            scratch = Path(tempfile.mkdtemp(dir=home))
            # A stored file is replaced and never changed, so links are as good as copies.
            out = shutil.copytree(home / name, scratch / "grapfuzz-out", copy_function=os.link)
            (out / ".lock").unlink()
            add_suspects(Folder(out), options.suspects)
            own, job, cpu = measure(arguments, scratch, options.seconds * (1 if "short" in label else 20))
            shutil.rmtree(scratch)
            worst = max(worst, own)
            print(f"{label:<30}{own:>8.0f}{f'{job:.0f}' if job else '':>8}{cpu:>11.1f}", flush=True)
    return int(worst > MOST_MB)


if __name__ == "__main__":
    sys.exit(main())
