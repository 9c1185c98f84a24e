"""`kill -9` at random moments: the next run must resume, with no finding or suspect lost and no process left.

python tests/benchmarks/kills.py [--kills N] [--seed N] [--longest SECONDS] [--helpers]

All runs share one folder. Each gets a few more of the catalogue's cases, so that it has findings to store.
The kill comes at most `longest` seconds after the first of them; every fifth, at any time from the start.
With --helpers it hits one of the run's descendants; that run must then go on, and end well at SIGTERM.
It exits 1 if any of this fails, or if no finding was shown.
"""

import argparse
import contextlib
import os
import random
import re
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from grapfuzz.corpus.errors import BadInput
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry

# Every process of a run inherits it, so those that have lost their parent can still be told from others.
MARK = "GRAPFUZZ_KILLS_RUN"
SECONDS_TO_RECOVER = 4
SECONDS_TO_END = 60
SECONDS_TO_FIND = 300
CASES_PER_RUN = 4


def marked(mark):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                found.append(process)
    return found


def survivors(mark):
    deadline = time.monotonic() + SECONDS_TO_END
    while (left := marked(mark)) and time.monotonic() < deadline:
        time.sleep(0.2)
    return left


def kill_a_descendant(run, rng):
    while run.poll() is None:
        with contextlib.suppress(psutil.Error, IndexError):
            victim = rng.choice(run.children(recursive=True))
            described = " ".join(victim.cmdline()[1:])[-60:]
            victim.kill()
            return described
    return "nothing"


def await_words(log, words, run):
    deadline = time.monotonic() + SECONDS_TO_FIND
    while words not in log.read_text() and run.poll() is None and time.monotonic() < deadline:
        time.sleep(0.02)


def trial(out, rng, longest, *, main, early):
    """What was killed, the findings that the run showed, and all that went wrong."""
    mark, problems = secrets.token_hex(8), []
    command = (sys.executable, "-m", "grapfuzz", "run", "--jobs", "1", "--no-known", "--out", out)
    log = out.with_name("log")
    with log.open("w") as file:
        run = psutil.Popen(command, stdout=file, stderr=file, env=os.environ | {MARK: mark})
        if not early:
            await_words(log, "repro.py", run)
        time.sleep(rng.uniform(0, 5 * longest if early else longest))
        if run.poll() is not None:
            problems.append("the run did not resume")
        if main:
            victim = "the main process"
            with contextlib.suppress(psutil.NoSuchProcess):
                run.kill()
        else:
            victim = kill_a_descendant(run, rng)
            time.sleep(SECONDS_TO_RECOVER)
            if run.poll() is None:
                run.terminate()
            else:
                problems.append("the run did not go on")
        try:
            status = run.wait(SECONDS_TO_END)
        except (psutil.TimeoutExpired, subprocess.TimeoutExpired):
            status = None
        for process in survivors(mark):
            with contextlib.suppress(psutil.Error):
                problems.append(f"left running: {' '.join(process.cmdline())}")
                process.kill()
    output = log.read_text()
    if not early and "repro.py" not in output:
        problems.append(f"the run stored no finding: {output[-600:]}")
    if not main and status not in (0, 1) and "nothing was fuzzed" not in output:
        problems.append(f"the run ended with status {status}: {output[-600:]}")
    return victim, set(re.findall(r"/findings/([^/\s]+)/repro\.py", output)), problems


def losses(out, shown, waited):
    """`waited` are suspects that were on disk, whose cases are reduced, so that their names are final."""
    try:
        folder = Folder(out, create=False)
        whole = [each for each in folder.findings() if (folder.path_of(each) / "repro.py").read_text()]
        waiting, unjudged = folder.suspects(), [case for case, _ in folder.inconclusive()]
        folder.progress(), list(folder.corpus()), folder.last_runs()
    except (BadInput, OSError) as error:
        return [f"the folder does not open: {error}"]
    named = {each.signature for each in whole}
    return [
        *(f"lost: {each}" for each in shown - {each.id for each in whole}),
        *(f"torn: {each}" for each in folder.damage.names()),
        *(
            f"lost a suspect: {each.cause.signature}"
            for each in waited
            if not (each in waiting or each.cause.signature in named or each.case in unjudged)
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longest", type=float, default=2)
    parser.add_argument("--helpers", action="store_true")
    options = parser.parse_args()
    rng, shown, failed, resumed = random.Random(options.seed), set(), 0, 0
    cases = [each.case() for each in catalogue() if not each.case().settings.xla]
    rng.shuffle(cases)
    with tempfile.TemporaryDirectory() as scratch:
        folder, given = Folder(Path(scratch, "out")), 0
        # The last is there to resume after the one before.
        for number in range(options.kills + 1):
            early, waited = number % 5 == 3, [each for each in folder.suspects() if each.case in cases]
            for entry in [each for each in folder.corpus() if each.is_users and not early]:
                folder.remove_from_corpus(entry)
            for case in cases[given : (given := given + CASES_PER_RUN * (len(waited) < CASES_PER_RUN))]:
                folder.add_to_corpus(Entry(case))
            victim, seen, problems = trial(
                folder.path, rng, options.longest, main=not options.helpers, early=early
            )
            shown |= seen
            problems += losses(folder.path, shown, waited)
            failed, resumed = failed + bool(problems), resumed + len(waited)
            print(f"{number + 1:>3} {victim}, {len(seen)} shown: {'; '.join(problems) or 'ok'}", flush=True)
    print(f"{failed} kills did harm; findings shown: {len(shown)}; suspects found waiting: {resumed}")
    return int(failed > 0 or not shown)


if __name__ == "__main__":
    sys.exit(main())
