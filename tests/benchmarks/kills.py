"""`kill -9` at random moments: the folder must open, keep every finding that was shown, and leave no process.

python tests/benchmarks/kills.py [--kills N] [--seed N] [--longest SECONDS]

Every other kill hits the main process, and the rest one of its descendants; that run must then go on, and
end well at SIGTERM. All runs share one folder. It exits 1 if any of this fails, or if no finding was shown.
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

from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry

# Every process of a run inherits it, so those that have lost their parent can still be told from others.
MARK = "GRAPFUZZ_KILLS_RUN"
SECONDS_TO_RECOVER = 4
SECONDS_TO_END = 30
CASES = Path(__file__).parents[1] / "reference" / "cases"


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


def trial(out, rng, longest, *, main):
    """What was killed, the findings that the run showed, and all that went wrong."""
    mark, problems = secrets.token_hex(8), []
    command = (sys.executable, "-m", "grapfuzz", "run", "--jobs", "2", "--no-known", "--out", out)
    with tempfile.TemporaryFile("w+") as log:
        run = psutil.Popen(command, stdout=log, stderr=log, env=os.environ | {MARK: mark})
        time.sleep(rng.uniform(0, longest))
        if main:
            victim = "the main process"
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
        log.seek(0)
        output = log.read()
    if not main and status not in (0, 1):
        problems.append(f"the run ended with status {status}: {output[-600:]}")
    return victim, set(re.findall(r"/findings/([^/\s]+)/repro\.py", output)), problems


def damage(out, shown):
    try:
        folder = Folder(out, create=False)
        folder.progress()
        whole = {each.id for each in folder.findings() if (folder.path_of(each) / "repro.py").read_text()}
    except (BadInput, OSError) as error:
        return [f"the folder does not open: {error}"]
    torn = folder.corpus_size() - len(list(folder.corpus()))
    return [f"lost: {each}" for each in shown - whole] + ([f"{torn} torn corpus entries"] if torn else [])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longest", type=float, default=25, help="the most seconds before a kill")
    options = parser.parse_args()
    rng, shown, failed = random.Random(options.seed), set(), 0
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        # So that even a short run has findings to write.
        for path in CASES.glob("*.json"):
            Folder(out).add_to_corpus(Entry(read_case(path)))
        for number in range(options.kills):
            victim, seen, problems = trial(out, rng, options.longest, main=number % 2 == 0)
            shown |= seen
            problems += damage(out, shown)
            failed += bool(problems)
            print(f"{number + 1:>3} {victim}: {'; '.join(problems) or 'ok'}", flush=True)
    print(f"{options.kills - failed} of {options.kills} kills did no harm; findings shown: {len(shown)}")
    return int(failed > 0 or not shown)


if __name__ == "__main__":
    sys.exit(main())
