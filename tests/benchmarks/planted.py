"""Planted regressions: does `grapfuzz compare` catch a build of TensorFlow that lacks one check?

python tests/benchmarks/planted.py [named|guards|branches|xla] [--only NAME ...] [--time 2m] [--warm]
python tests/benchmarks/planted.py unchanged [--optimizer xla] [--times 10]

A planted build is this interpreter's environment with its own copy of TensorFlow's library, which has one
of the mutants of tools/mutants.py in it. A mutant counts only if it is proved to do harm:

named     the guards of planted_guards.py, each proved by its small graph in plain TensorFlow
guards    the third of Grappler's guards that no near miss was grown from, proved by tools/harm_search.py
branches  the same of the sampled branches
xla       the first ten mutants of XLA's algebraic simplifier, by their lots, that the search proves

Then `compare` tests the build against the stock wheel on one core, until its first serious regression. It is
caught if that is written up within the time, counted from the command's start. The cache is empty, unless
--warm has a comparison of the stock wheel with itself fill it first. It needs x86-64 Linux, and 2 GB in the
temporary folder. `unchanged` compares the stock wheel with itself and with a copy in turn.

It exits 1 if a proof or a run fails, or if `unchanged` is not green. A mutant that is missed is only counted.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

import planted_guards
from planted_guards import GUARDS, LIBRARY

from grapfuzz.cli.options import duration
from grapfuzz.oracles.lab import Lab

sys.path.append(str(Path(__file__).parents[2] / "tools"))
from harm_search import verdicts
from mutants import SAMPLED_BRANCHES, branch_mutants, guard_mutants

STOCK = Path(sys.executable)
SITE = Path(sysconfig.get_path("platlib"))
NEW = re.compile(r"new +(wrong-value|lost-effect|crash|hang|leak|error|kernel-gap|oom|device) +(.*)")
SECONDS_TO_PROVE = 300
# Of the mutant's CPU. It is twice what growing the near misses gets.
SECONDS_TO_SEARCH = 10
IN_XLA = 10


class Failed(Exception):
    """A step that says nothing about whether the fuzzer catches the guard."""


def share(source, destination):
    # Not a symbolic link: the other libraries look for the planted one beside their real path.
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


@contextlib.contextmanager
def planted(patches):
    """The interpreter of a planted build, and its folder of libraries."""
    with tempfile.TemporaryDirectory(prefix="planted-") as scratch:
        home = Path(scratch).resolve()
        venv.create(home, symlinks=True)
        site = Path(sysconfig.get_path("platlib", "venv", {"base": home, "platbase": home}))
        for entry in SITE.iterdir():
            if entry.name not in ("tensorflow", "__pycache__"):
                (site / entry.name).symlink_to(entry)
        package, copied = site / "tensorflow", {each.library.name for each in patches} or {LIBRARY}
        skip = shutil.ignore_patterns(*copied, "include")
        shutil.copytree(SITE / "tensorflow", package, ignore=skip, copy_function=share)
        (package / "include").symlink_to(SITE / "tensorflow/include")
        for name in copied:
            # "x", because a write through a link would reach every environment that shares the stock library.
            with (SITE / "tensorflow" / name).open("rb") as stock, (package / name).open("xb") as copy:
                shutil.copyfileobj(stock, copy)
                for patch in (each for each in patches if each.library.name == name):
                    copy.seek(patch.position)
                    copy.write(patch.code)
                # The disk is not to be busy with it while the comparison is timed.
                copy.flush()
                os.fsync(copy.fileno())
        yield home / "bin" / "python", package


def outcomes(python, library, names):
    """Each graph's results with the optimizer off and on, from one process."""
    done = subprocess.run(
        (python, "-I", planted_guards.__file__, *names),
        capture_output=True,
        text=True,
        timeout=SECONDS_TO_PROVE,
        # Its default depends on the CPU, and changes the remapper's rules.
        env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"},
    )
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    if done.returncode < 0 and len(lines) == 2 * len(names):
        lines.append(f"a crash: {signal.Signals(-done.returncode).name}")
    if len(lines) != 1 + 2 * len(names):
        raise Failed(f"the graphs ended with status {done.returncode}: {done.stderr[-600:]}")
    if lines[0] != [str(library.resolve())]:
        raise Failed(f"TensorFlow loaded {lines[0]}, not {library}")
    return dict(zip(names, zip(lines[1::2], lines[2::2], strict=True), strict=True))


def prove(name, python, package):
    right = GUARDS[name].right
    stock = outcomes(STOCK, SITE / "tensorflow" / LIBRARY, [name])[name]
    off, on = outcomes(python, package / LIBRARY, [name])[name]
    if (*stock, off) != (right, right, right):
        raise Failed(f"{right} is right, but stock off, stock on and planted off give {(*stock, off)}")
    if on == right:
        raise Failed("its graph is right on the planted build too")


def compare(python, options, *, seconds=None, seed=None):
    """The exit status, the JSON, and the first serious regression as its second, kind and title."""
    with tempfile.TemporaryDirectory(prefix="planted-") as scratch, tempfile.TemporaryFile("w+") as output:
        command = [STOCK, "-m", "grapfuzz", "compare", STOCK, python, "--jobs", "1", "--json"]
        command += ["--time", str(seconds or options.time), "--seed", str(seed or options.seed)]
        command += ["--optimizer", options.optimizer, "--out", Path(scratch, "out")]
        cache = options.cache or Path(scratch, "cache")
        environment = os.environ | {"XDG_CACHE_HOME": str(cache), "NO_COLOR": "1"}
        first, log, start = None, [], time.monotonic()
        with subprocess.Popen(
            command, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace", env=environment
        ) as run:
            try:
                for line in run.stderr:
                    log.append(line)
                    if first is None and (shown := NEW.match(line)):
                        first = time.monotonic() - start, shown[1], shown[2].strip()
                        run.send_signal(signal.SIGINT)
            except BaseException:
                run.terminate()
                raise
        output.seek(0)
        text = output.read()
    # A regression that still waits at the deadline gives 3, and counts as missed.
    if run.returncode not in (0, 1, 3) or not text:
        raise Failed(f"the run ended with status {run.returncode}: {''.join(log)[-600:]}")
    return run.returncode, json.loads(text), first


def verdict(status, summary, first, most_seconds):
    """Whether it was caught, and a line."""
    counts = f"{summary['cases']} cases, {summary['changed']} changed"
    if status != 1 or first is None:
        return False, f"missed  exit {status}, {counts}, {summary['untriaged_serious']} in triage"
    seconds, *shown = first
    # Triage may end another finding while the run winds down.
    (meant, *_) = sorted(summary["findings"], key=lambda each: [each["kind"], each["title"]] != shown)
    is_in_time = seconds <= most_seconds
    word = "caught" if is_in_time else "late  "
    return is_in_time, f"{word}  {seconds:3.0f} s  {counts}: {meant['kind']}, {meant['signature']}"


def harmful_mutants(options):
    with Lab() as lab:
        guards, branches = (each(lab.target, options.optimizer) for each in (guard_mutants, branch_mutants))
    if options.set == "named":
        names = [f"{each.function}={str(each.returns).lower()}" for each in GUARDS.values()]
        return [each for name in names for each in guards if each.name == name]
    if options.set == "xla":
        candidates = sorted((*guards, *branches), key=lambda each: each.lot)
    else:
        sample = guards if options.set == "guards" else branches[:SAMPLED_BRANCHES]
        candidates = [each for each in sample if each.is_kept_out]
    with contextlib.closing(
        verdicts(candidates, SECONDS_TO_SEARCH, jobs=options.jobs, reduced=False)
    ) as searched:
        harmful = (mutant for mutant, found in searched if found.case)
        chosen = list(itertools.islice(harmful, IN_XLA if options.set == "xla" else None))
    print(f"{len(chosen)} mutants are proved to do harm, of {len(candidates)} candidates", flush=True)
    return chosen


def try_mutants(mutants, options):
    counted = caught = 0
    for mutant in mutants:
        try:
            with planted(mutant.patches) as (python, package):
                if options.set == "named":
                    prove(mutant.function.rpartition("::")[2], python, package)
                is_caught, result = verdict(*compare(python, options), options.time)
            counted, caught = counted + 1, caught + is_caught
        except (Failed, subprocess.TimeoutExpired) as error:
            result = f"failed  {error}"
        print(f"{mutant.name:<70} {result}", flush=True)
    print(f"{caught} of {counted} planted regressions caught")
    return int(counted < len(mutants))


def try_unchanged(options):
    green = 0
    with planted(()) as (copy, _):
        for number, python in zip(range(options.times), itertools.cycle((STOCK, copy))):
            status, summary, _ = compare(python, options, seed=options.seed + number)
            green += (status, summary["changed"], summary["findings"], summary["fixes"]) == (0, 0, [], [])
            against = "itself" if python is STOCK else "a copy"
            counts = {
                each: summary[each] for each in ("replayed", "cases", "changed", "inconclusive", "faults")
            }
            print(f"against {against}: exit {status}, {counts}, {summary['groups']}", flush=True)
    print(f"{green} of {options.times} are green, with no changed graph")
    return int(green < options.times)


def main():
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "set", nargs="?", choices=("named", "guards", "branches", "xla", "unchanged"), default="named"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the mutants whose names hold one of these")
    parser.add_argument("--share", default="1/1", metavar="K/N", help="every Nth mutant, from the Kth on")
    parser.add_argument("--optimizer", choices=("grappler", "xla"), default="grappler")
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--time", type=duration, default=120, help="the longest that one run takes")
    parser.add_argument("--warm", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1, help="for the search that proves the mutants")
    parser.add_argument("--core", type=int, choices=cores, default=cores[-1])
    options = parser.parse_args()
    options.optimizer = "xla" if options.set == "xla" else options.optimizer
    # So that a cancelled benchmark deletes its build.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    mutants = [] if options.set == "unchanged" else harmful_mutants(options)
    first, step = map(int, options.share.split("/"))
    mutants = [
        each for each in mutants[first - 1 :: step] if any(part in each.name for part in options.only or [""])
    ]
    os.sched_setaffinity(0, {options.core})  # Every process that follows inherits it.
    with tempfile.TemporaryDirectory(prefix="planted-") as cache:
        options.cache = cache if options.warm else None
        try:
            if options.warm:
                compare(STOCK, options, seconds=300)
            return try_unchanged(options) if options.set == "unchanged" else try_mutants(mutants, options)
        except Failed as error:
            sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
