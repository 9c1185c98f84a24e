"""Three nights of ci/'s nightly scripts, on two shards each, laid out as the workflow does it.

python tests/benchmarks/nights.py [--cases N]

The first night runs without the shipped list, and its bugs are accepted. In the second, one shard is killed,
and a finding's file is damaged in both. The third has nothing new. It exits 1 if a check fails.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil

from grapfuzz.corpus.case.file import digest
from grapfuzz.store.folder import Folder

CI = Path(__file__).parents[2] / "ci"


def start(home, job, *arguments, **variables):
    environment = {f"GRAPFUZZ_{name.upper()}": str(value) for name, value in variables.items()}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (home / "log").open("w") as log:
        command = [CI / f"{job}.sh", *arguments]
        return psutil.Popen(command, cwd=home, env=os.environ | environment, stdout=log, stderr=log)


def kill_once_it_has_saved(shard, out):
    """As when a runner is lost: the script, and the command that it runs."""
    while not any(run.cases and not run.shard for run in Folder(out).last_runs()) and shard.poll() is None:
        time.sleep(0.5)
    for process in (shard, *shard.children()):
        process.send_signal(signal.SIGKILL)


def night(home, cache, known, cases, arguments, *, kills=False):
    """The merge's status and summary. Its folder replaces the cache."""
    shards = [home / f"shard-{number}" for number in (1, 2)]
    for shard in shards:
        shard.mkdir(parents=True)
        if cache.exists():
            shutil.copytree(cache, shard / shard.name)
    settings = {"target": sys.executable, "known": known}
    # The one that is to be killed must not be done before.
    limits = [f"--cases={cases}", "--time=1h" if kills else f"--cases={cases}"]
    running = [
        start(each, "nightly-shard", "--jobs=1", limit, *arguments, out=each.name, **settings)
        for each, limit in zip(shards, limits, strict=True)
    ]
    if kills:
        kill_once_it_has_saved(running[1], shards[1] / shards[1].name)
    statuses = [each.wait() for each in running]
    status = start(home, "nightly-merge", *(each / each.name for each in shards), shards=2).wait()
    shutil.rmtree(cache, ignore_errors=True)
    shutil.copytree(home / "grapfuzz-out", cache)
    summary = (home / "grapfuzz-reports/summary.md").read_text()
    print(f"{home.name}: the shards exit with {statuses}, and the merge with {status}")
    print(*(line for line in summary.splitlines() if line.startswith(("## ", "- "))), sep="\n", flush=True)
    with known.open("a") as file:
        file.write((home / "grapfuzz-reports/accept.toml").read_text())
    return status, summary


def holdings(*paths):
    folders = [Folder(each, create=False) for each in paths]
    findings = {each.id for folder in folders for each in folder.findings()}
    return findings | {digest(each.case) for folder in folders for each in folder.corpus()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200, help="that a shard adds each night to its replay")
    cases = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        cache, known = home / "cache", home / "known.toml"
        known.touch()
        first, _ = night(home / "first", cache, known, cases, ["--no-known"])
        held, victim = holdings(cache), Folder(cache).findings()[0].id
        (cache / "findings" / victim / "finding.json").write_text('{"id": "half a rec')
        second, summary = night(home / "second", cache, known, 2 * cases, [], kills=True)
        held |= holdings(*home.glob("second/shard-*/shard-*"))
        third, last_summary = night(home / "third", cache, known, 3 * cases, [])
        checks = {
            "the first night fails on its findings": first == 1,
            "the killed shard shows": second == 3 and "1 of 2 shards failed" in summary,
            "the damaged file is named": f"{victim}/finding.json" in summary,
            f"all {len(held):,} findings and cases are kept, the damaged one too": held <= holdings(cache),
            "the third night is green": third == 0 and "nothing new" in last_summary,
        }
    for what, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':<7}{what}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
