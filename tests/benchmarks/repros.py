"""Hold each draft to its word, where nothing but TensorFlow is installed, and measure its length.

python tests/benchmarks/repros.py RELEASE [OUT...] [--every N] [--only PATTERN] [--keep DIR]

Without folders it drafts each entry of the catalogue. Scripts run in forks of one import of TensorFlow, and
every Nth in an interpreter of its own. It exits 1 unless each script
- fails on its optimized side and prints what its draft says, in both of oneDNN's modes if it sets neither,
- exits 0 with its workaround, and has a regression test that fails, and passes with the workaround.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.script import Bug, scripts, transcript
from grapfuzz.corpus.script.regression import python_test
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.known import labelled, load_known
from grapfuzz.oracles.lab import Lab
from grapfuzz.reports.issue import issue_text
from grapfuzz.store.folder import Folder
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.write_up import reproduce

MODE = "TF_ENABLE_ONEDNN_OPTS"
# What tells one process from another: the numbers of its functions and nodes, and its addresses.
SERIALS = re.compile(r"(?<=[_.])\d+\b|0x[0-9a-f]+")


def with_its_twin(lab, finding):
    loops = re.search(r"range\((\d+)\):  # It is a race", finding.script)
    raises = any(call.error for call in lab.run(finding.case, BASELINE).calls[:1])
    for repeats in (1, int(loops[1])) if loops else (1,):
        bug = Bug(finding.kind, finding.cure, repeats, finding.varies, raises, MODE not in finding.script)
        for script, cured in scripts(finding.case, lab.target, bug, lab.protos):
            # A stored case has its feeds in another order.
            if sorted(script.text) == sorted(finding.script):
                return script, cured
    return None, None


def run_alone(lab, text, *, onednn):
    done = subprocess.run(
        [lab.python, "-I", "-u", "-c", text],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | {MODE: str(int(onednn))},
        check=False,
    )
    return done.returncode, done.stdout


def faults(lab, finding, *, alone):
    onednn, (script, cured) = finding.case.settings.onednn, with_its_twin(lab, finding)
    if script is None:
        yield "this grapfuzz would not write that script"
        return
    status, output = (run_alone if alone else Lab.run_script)(lab, finding.script, onednn=onednn)
    if not script.shows(status, output):
        yield f"the script exits {status} without its bug"
    elif not finding.varies and SERIALS.sub("", transcript(output)) != SERIALS.sub("", finding.printed):
        yield f"it prints\n{transcript(output)}\nand not\n{finding.printed}"
    if MODE not in finding.script and not script.shows(*lab.run_script(finding.script, onednn=not onednn)):
        yield "it does not show in oneDNN's other mode"
    if status := lab.run_script(cured.text, onednn=onednn)[0]:
        yield f"with its workaround it exits {status}"
    if not finding.tests.fails:
        yield "its test does not fail"
    if lab.run_script(python_test(cured, "Cured", lab.homes), onednn=onednn)[0]:
        yield "its test fails with the workaround"


def drafted(lab, arguments):
    """Each id with its finding, or with None for an entry that should show on this release and does not."""
    for path in arguments.folders:
        yield from ((each.id, each) for each in Folder(path, create=False).findings())
    known = load_known()
    release = "nightly" if "dev" in lab.target.version else lab.target.version
    for entry in () if arguments.folders else catalogue():
        if release in entry.bug.releases and re.search(arguments.only, entry.id):
            finding = reproduce(lab, entry)
            yield entry.id, finding and labelled(finding, known)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release")
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--every", type=int, default=25)
    parser.add_argument("--only", default="", help="a pattern for the entries' ids")
    parser.add_argument("--keep", type=Path, help="an output folder for the entries' findings")
    arguments = parser.parse_args()
    found, total, failed = [], 0, 0
    with Lab(interpreter(arguments.release, print)) as lab:
        for total, (name, finding) in enumerate(drafted(lab, arguments), 1):
            wrong = (
                list(faults(lab, finding, alone=total % arguments.every == 0)) if finding else ["no finding"]
            )
            found += filter(None, [finding])
            if finding and arguments.keep:
                Folder(arguments.keep).update_finding(finding, lambda _, new=finding: new)
            if wrong:
                failed += 1
                print(f"{name}: {'; '.join(wrong)}", flush=True)
    print(f"{total - failed} of {total} drafts keep their word")
    drafts = list(map(issue_text, found))
    for what, texts in (("scripts", [each.script for each in found]), ("drafts", drafts)):
        lengths = [len(each.splitlines()) for each in texts] or [0]
        print(f"{what}: median {statistics.median(lengths):g} lines, longest {max(lengths)}")
    shared = [title for title, count in Counter(each.splitlines()[0] for each in drafts).items() if count > 1]
    print(f"titles that several drafts share: {len(shared)}", *shared, sep="\n")
    needs = Counter(
        need
        for each in found
        for need in {re.sub(r"(?<=raw_ops)\..*", "", x) for x in each.needs or ["nothing"]}
    )
    print("needs:", ", ".join(f"{need} {count}" for need, count in needs.most_common()))
    return int(bool(failed or shared or not found))


if __name__ == "__main__":
    sys.exit(main())
