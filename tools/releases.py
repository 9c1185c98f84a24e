"""Bring `releases` and `absent` in corpus/known.toml up to date. Other releases stay as they are.

python tools/releases.py [--new] 1.13.1 2.14.1 2.18.1 2.21.0 2.22.0 nightly

An entry that shows on none of the given releases stays as it is too, because some bugs need a particular
processor. So name an affected release beside a new one.
"""

import argparse

from editing import add_selection, selected, update
from packaging.version import Version

from grapfuzz.findings.catalogue import NIGHTLY, catalogue
from grapfuzz.findings.finding import Presence
from grapfuzz.findings.known import shipped_nightly
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.presence import presence_of


def oldest_first(release: str) -> Version:
    return Version("999" if release == NIGHTLY else release)


def fields(measured: dict[str, Presence]) -> dict[str, object]:
    order = sorted(measured, key=oldest_first)
    return {
        "releases": [each for each in order if measured[each] == "shows"],
        "absent": [each for each in order if measured[each] == "absent"] or None,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="+", metavar="RELEASE", help="such as 2.22.0 or nightly")
    parser.add_argument("--new", action="store_true", help="only the entries that have no release yet")
    add_selection(parser)
    arguments = parser.parse_args()
    entries = [each for each in selected(arguments) if not (arguments.new and each.bug.releases)]
    measured = {each: each.bug.measured for each in entries}
    for target in arguments.releases:
        with Lab(interpreter(target, print)) as lab:
            if target == NIGHTLY and lab.target.version != shipped_nightly():
                if len(entries) < len(catalogue()):
                    parser.error(f"nightly is now {lab.target.version}, so all entries must be measured")
                update({}, nightly=lab.target.version)
            for entry, releases in measured.items():
                releases[target] = presence_of(lab, entry.case(), entry.kind, (entry.cause.guilty,))
                if releases[target] != "shows":
                    print(f"{target}: {entry.id}: {releases[target]}", flush=True)
    # Some bugs need a kind of processor. One that shows nowhere on this machine is not known to be fixed.
    seen = [each for each in entries if any(measured[each][name] == "shows" for name in arguments.releases)]
    update({entry: fields(measured[entry]) for entry in seen})
