"""Bring the `releases` of each entry of corpus/known.toml up to date.

python tools/releases.py 1.13.1 2.14.1 2.18.1 2.21.0 2.22.0 nightly

With --new first, only of the entries that have none yet.
"""

import sys

import tomlkit

from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.known import SHIPPED
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.presence import presence_of

if __name__ == "__main__":
    only_new = sys.argv[1:2] == ["--new"]
    shows = {entry: [] for entry in catalogue() if not (only_new and entry.bug.releases)}
    for target in sys.argv[1 + only_new :]:
        with Lab(interpreter(target, print)) as lab:
            for entry, releases in shows.items():
                if presence_of(lab, entry.case(), entry.kind, (entry.cause.guilty,)) == "shows":
                    releases.append(target)
            print(f"{lab.target.version}: {sum(target in each for each in shows.values())} of {len(shows)}")
    document = tomlkit.parse(SHIPPED.read_text())
    tables = {(table["signature"], table.get("variant", "")): table for table in document["bug"]}
    for entry, releases in shows.items():
        tables[entry.bug.signature, entry.bug.variant]["releases"] = releases
    SHIPPED.write_text(tomlkit.dumps(document))
