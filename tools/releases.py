"""Bring the `releases` of the entries of corpus/known.toml up to date. Other releases stay as they are."""

import argparse

from editing import add_selection, selected, update
from packaging.version import Version

from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.presence import presence_of


def oldest_first(release: str) -> Version:
    return Version("999" if release == "nightly" else release)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="+", metavar="RELEASE", help="such as 2.22.0 or nightly")
    parser.add_argument("--new", action="store_true", help="only the entries that have no release yet")
    add_selection(parser)
    arguments = parser.parse_args()
    entries = [each for each in selected(arguments) if not (arguments.new and each.bug.releases)]
    shows = {each: set(each.bug.releases).difference(arguments.releases) for each in entries}
    for target in arguments.releases:
        with Lab(interpreter(target, print)) as lab:
            for entry, releases in shows.items():
                presence = presence_of(lab, entry.case(), entry.kind, (entry.cause.guilty,))
                if presence == "shows":
                    releases.add(target)
                else:
                    print(f"{target}: {entry.id}: {presence}", flush=True)
    update({entry: {"releases": sorted(each, key=oldest_first)} for entry, each in shows.items()})
