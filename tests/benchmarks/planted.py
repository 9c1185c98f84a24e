"""Planted regressions: does the pull-request job catch a build of TensorFlow that lacks one check?

python tests/benchmarks/planted.py [--prove] [--guard NAME ...] [--time 4m] [--seed N] [--core N] [--stock]

A planted build is this interpreter's environment with its own copy of TensorFlow's library, in which one of
Grappler's guards returns a constant. A small graph first proves that the build is wrong. Then `grapfuzz run`
tests it against the stock wheel on one core, until its first new serious finding. The seconds count from the
command's start, with an empty cache. It needs x86-64 Linux, `nm`, and 1 GB in the temporary folder.

It exits 1 if a proof or a run fails, or if --stock finds anything. A guard that is missed is only counted.
"""

import argparse
import base64
import contextlib
import csv
import hashlib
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
from collections import Counter
from pathlib import Path

import planted_guards
from elftools.elf.elffile import ELFFile
from planted_guards import GUARDS, LIBRARY

STOCK = Path(sys.executable)
SITE = Path(sysconfig.get_path("platlib"))
IN_SITE = f"tensorflow/{LIBRARY}"
# `xor eax, eax; ret` and `mov eax, 1; ret`.
STUBS = {False: bytes.fromhex("31c0c3"), True: bytes.fromhex("b801000000c3")}
INT3 = b"\xcc"
NEW = re.compile(r"new +(wrong-value|lost-effect|crash|hang|leak|error|kernel-gap|oom|device) +(.*)")
SECONDS_TO_PROVE = 300


class Failed(Exception):
    """A step that says nothing about whether the fuzzer catches the guard."""


def locate(names):
    """The offset in the library's file, and the size, of each guard's code."""
    command = ("nm", "--defined-only", "--print-size", "--no-sort", SITE / IN_SITE)
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    functions = set(re.findall(r"^(\w+) (\w+) [TtW] (_ZNK?10tensorflow8grappler\S+)$", listing, re.MULTILINE))
    sharers = Counter(address for address, _, _ in functions)
    places = {}
    with (SITE / IN_SITE).open("rb") as file:
        elf = ELFFile(file)
        for name in names:
            guard = GUARDS[name]
            mangled = "".join(f"{len(part)}{part}" for part in guard.function.split("::"))
            pattern = re.compile(rf"_ZNK?10tensorflow8grappler(12_GLOBAL__N_1)?{mangled}E.*{guard.overload}")
            found = [(address, size) for address, size, symbol in functions if pattern.match(symbol)]
            if len(found) != 1 or sharers[found[0][0]] != 1:
                raise Failed(f"{guard.function} is not one function with an address of its own in {LIBRARY}")
            address, size = (int(each, 16) for each in found[0])
            places[name] = next(elf.address_offsets(address, size)), size
    return places


def share(source, destination):
    # Not a symbolic link: the other libraries look for the planted one beside their real path.
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


@contextlib.contextmanager
def planted(guard, offset, size):
    """The interpreter of a planted build, and its library."""
    with tempfile.TemporaryDirectory(prefix="planted-") as scratch:
        home = Path(scratch).resolve()
        venv.create(home, symlinks=True)
        site = Path(sysconfig.get_path("platlib", "venv", {"base": home, "platbase": home}))
        (info,) = {each.parent.name for each in SITE.glob("*.dist-info/RECORD") if lists_library(each)}
        for entry in SITE.iterdir():
            if entry.name not in ("tensorflow", info, "__pycache__"):
                (site / entry.name).symlink_to(entry)
        skip = shutil.ignore_patterns(LIBRARY, "include")
        shutil.copytree(SITE / "tensorflow", site / "tensorflow", ignore=skip, copy_function=share)
        shutil.copytree(SITE / info, site / info)
        library = site / IN_SITE
        # "x", because a write through a link would reach every environment that shares the stock library.
        with (SITE / IN_SITE).open("rb") as stock, library.open("xb") as copy:
            shutil.copyfileobj(stock, copy)
            copy.seek(offset)
            copy.write(STUBS[guard.returns].ljust(size, INT3))
        record_hash(site / info / "RECORD", library)
        yield home / "bin" / "python", library


def lists_library(record):
    return f"{IN_SITE}," in record.read_text(encoding="utf-8")


def record_hash(record, library):
    """grapfuzz tells builds apart by this hash, and would take the stock wheel's map of blocks otherwise."""
    with library.open("rb") as file:
        digest = base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest()).rstrip(b"=").decode()
    rows = list(csv.reader(record.read_text(encoding="utf-8").splitlines()))
    with record.open("w", encoding="utf-8", newline="") as file:
        for path, hashed, size in rows:
            csv.writer(file).writerow((path, f"sha256={digest}" if path == IN_SITE else hashed, size))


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


def prove(name, stock, python, library):
    """What the graph gives on the planted build."""
    right = GUARDS[name].right
    off, on = outcomes(python, library, [name])[name]
    if (*stock, off) != (right, right, right):
        raise Failed(f"{right} is right, but stock off, stock on and planted off give {(*stock, off)}")
    if on == right:
        raise Failed("its graph is right on the planted build too")
    return on


def fuzz(python, options, *, stop_early):
    """The exit status, the JSON, and the first new serious finding as its second, kind and title."""
    with tempfile.TemporaryDirectory(prefix="planted-") as scratch, tempfile.TemporaryFile("w+") as output:
        command = [STOCK, "-m", "grapfuzz", "run", "--jobs", "1", "--time", options.time]
        command += ["--seed", str(options.seed), "--target", python, "--base-target", STOCK]
        command += ["--out", Path(scratch, "out"), "--json"]
        # A pull request's build was never scanned before, so no run may profit from an earlier one.
        environment = os.environ | {"XDG_CACHE_HOME": str(Path(scratch, "cache")), "NO_COLOR": "1"}
        first, log, start = None, [], time.monotonic()
        with subprocess.Popen(
            command, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace", env=environment
        ) as run:
            try:
                for line in run.stderr:
                    log.append(line)
                    if first is None and (shown := NEW.match(line)):
                        first = time.monotonic() - start, shown[1], shown[2].strip()
                        if stop_early:
                            run.send_signal(signal.SIGINT)
            except BaseException:
                run.terminate()
                raise
        output.seek(0)
        text = output.read()
    # A traceback exits 1 too. A regression that still waits at the deadline gives 3, and counts as missed.
    if run.returncode not in (0, 1, 3) or not text:
        raise Failed(f"the run ended with status {run.returncode}: {''.join(log)[-600:]}")
    return run.returncode, json.loads(text), first


def verdict(status, summary, first):
    if status != 1:
        return f"missed  {'':>5}  {summary['cases']} cases"
    seconds, *shown = first or (None,)
    new = [each for each in summary["findings"] if each["serious"] and not each["known"]]
    # Triage may end another finding while the run winds down.
    meant = [each for each in new if [each["kind"], each["title"]] == shown] or new
    when = "?" if seconds is None else f"{seconds:.0f} s"
    return f"caught  {when:>5}  {meant[0]['signature'] if meant else '?'}"


def try_stock(options):
    status, summary, _ = fuzz(STOCK, options, stop_early=False)
    print(f"stock on both sides: exit status {status} after {summary['cases']} cases")
    for finding in summary["findings"]:
        if not finding["known"]:
            print(f"  new: {finding['signature']}")
    return status


def try_guards(options):
    names = list(dict.fromkeys(options.guard or GUARDS))
    places, stock = locate(names), outcomes(STOCK, SITE / IN_SITE, names)
    counted, caught = 0, 0
    for name in names:
        guard = GUARDS[name]
        try:
            with planted(guard, *places[name]) as (python, library):
                wrong = prove(name, stock[name], python, library)
                if options.prove:
                    result = f"proved  {guard.right} becomes {str(wrong)[:100]}"
                else:
                    status, summary, first = fuzz(python, options, stop_early=True)
                    result = verdict(status, summary, first)
                    caught += status == 1
            counted += 1
        except (Failed, subprocess.TimeoutExpired) as error:
            result = f"failed  {error}"
        print(f"{name:<36} {guard.pass_name:<17} {result}", flush=True)
    if options.prove:
        print(f"{counted} of {len(names)} guards proved")
    elif counted:
        print(f"{caught} of {counted} planted regressions caught ({caught / counted:.0%})")
    return int(counted < len(names))


def main():
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--prove", action="store_true", help="only check the small graphs")
    mode.add_argument("--stock", action="store_true", help="the stock wheel on both sides, for all the time")
    parser.add_argument("--guard", nargs="+", action="extend", choices=GUARDS, metavar="NAME")
    parser.add_argument("--time", default="4m", help="the longest that one run takes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--core", type=int, choices=cores, default=cores[-1])
    options = parser.parse_args()
    os.sched_setaffinity(0, {options.core})  # Every process that follows inherits it.
    # So that a cancelled benchmark deletes its build.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return try_stock(options) if options.stock else try_guards(options)
    except Failed as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
