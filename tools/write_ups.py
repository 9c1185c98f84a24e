"""Write up the entries of the catalogue on this TensorFlow, for campaigns to show in place of their own.

Run it with --new after adding an entry, and without --new after a change to how scripts are written. For an
entry that shows only on nightly, add --target nightly.
"""

import argparse
import lzma

import msgspec
from editing import add_selection, selected
from msgspec.structs import replace

from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.shipped_cases import WRITE_UPS, pack_file, write_ups
from grapfuzz.oracles.lab import Lab
from grapfuzz.reports.wording import scrubbed
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.write_up import reproduce

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--new", action="store_true", help="only the entries that have none yet")
    parser.add_argument("--target", help="another TensorFlow, for the entries that show only there")
    add_selection(parser)
    arguments, made = parser.parse_args(), {}
    with Lab(interpreter(arguments.target, print)) as lab:
        for entry in (
            each for each in selected(arguments) if not (arguments.new and each.bug.name in write_ups())
        ):
            if finding := reproduce(lab, entry):
                texts = {
                    name: scrubbed(getattr(finding, name))
                    for name in ("expected", "actual", "log", "printed")
                }
                made[entry.bug.name] = replace(finding, **texts)
            else:
                print(f"{entry.id}: it does not show here", flush=True)
    write_ups.cache_clear()  # Another run of this tool may have ended meanwhile.
    kept = filter(None, ((write_ups() | made).get(each.bug.name) for each in catalogue()))
    pack_file(WRITE_UPS).write_bytes(lzma.compress(msgspec.json.Encoder().encode_lines(kept), preset=9))
