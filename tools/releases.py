"""Bring the `releases` of each entry of corpus/known.toml up to date.

python tools/releases.py 1.13.1 2.14.1 2.18.1 2.21.0 2.22.0 nightly

With --new first, only of the entries that have none yet.
"""

import json
import re
import sys

from grapfuzz.catalogue import catalogue
from grapfuzz.known import SHIPPED
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets import interpreter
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
    text = SHIPPED.read_text()
    for entry, releases in shows.items():
        field = rf"(signature = {re.escape(json.dumps(entry.bug.signature))}\n(?:.+\n)*?releases = ).*"
        text = re.sub(field, rf"\g<1>{json.dumps(releases)}", text)
    SHIPPED.write_text(text)
