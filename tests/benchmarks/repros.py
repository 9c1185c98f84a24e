"""Run every finding's script where nothing but TensorFlow is installed, without and with its workaround.

python tests/benchmarks/repros.py RELEASE OUT... [--every N]

Scripts run in forks of one import of TensorFlow, and every Nth also in an interpreter of its own.
It exits 1 unless each script exits 1, and 0 with its workaround.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from grapfuzz.corpus.script import DIFFERS, scripts
from grapfuzz.oracles.lab import Lab
from grapfuzz.store.folder import Folder
from grapfuzz.targets.environments import interpreter


def with_workaround(lab, finding):
    loops = re.search(r"range\((\d+)\):  # It is a race", finding.script)
    options = {"title": finding.title, "repeats": int(loops[1]) if loops else 1}
    plain, cured = (
        scripts(finding.case, lab.target, finding.kind, lab.protos, off=off, **options)
        for off in ((), finding.cure)
    )
    # A stored case has its feeds in another order.
    return next(
        cure for each, cure in zip(plain, cured, strict=False) if sorted(each) == sorted(finding.script)
    )


def faults(lab, finding, path, *, alone):
    onednn = finding.case.settings.onednn
    if alone:
        done = subprocess.run([lab.python, "-I", path], capture_output=True, text=True, check=False)
        status, output = done.returncode, done.stdout
    else:
        status, output = lab.run_script(path.read_text(), onednn=onednn)
    if status != 1 or DIFFERS not in output:
        yield f"the script exits {status}"
    if status := lab.run_script(with_workaround(lab, finding), onednn=onednn)[0]:
        yield f"with its workaround it exits {status}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--every", type=int, default=25)
    arguments = parser.parse_args()
    folders = [Folder(each, create=False) for each in arguments.folders]
    found = [(each, folder.path_of(each) / "repro.py") for folder in folders for each in folder.findings()]
    failed = 0
    with Lab(interpreter(arguments.release, print)) as lab:
        for index, (finding, path) in enumerate(found):
            if wrong := list(faults(lab, finding, path, alone=index % arguments.every == 0)):
                failed += 1
                print(f"{path}: {'; '.join(wrong)}", flush=True)
    print(f"{len(found) - failed} of {len(found)} scripts show their bug, and are cured by their workaround")
    return int(failed > 0 or not found)


if __name__ == "__main__":
    sys.exit(main())
