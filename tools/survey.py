"""Make corpus/calls.json.xz from the TensorFlow beside this Python. It takes a few minutes.

python tools/survey.py [OP...]   With names, only those ops are asked about again.

Each run also drops the calls of the ops that have got a hand-written form since the last one.
"""

import lzma
import sys
from pathlib import Path

import msgspec

from grapfuzz.corpus.calls import Survey, shipped
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.op_survey.survey import survey, unwritten

FILE = Path(__file__).parents[1] / "corpus/calls.json.xz"


def main():
    asked = sys.argv[1:]
    with Lab() as lab:
        ops, version = unwritten(lab.target), lab.target.version
        if unknown := set(asked) - set(ops):
            sys.exit(f"these ops are not for a survey: {', '.join(sorted(unknown))}")
        calls = {op: each for op, each in shipped().calls.items() if op in ops} if asked else {}
        for op, found in survey(lab, asked or ops, calls):
            calls[op] = found
            print(op, len(found), flush=True)
    FILE.write_bytes(lzma.compress(msgspec.json.encode(Survey(version, dict(sorted(calls.items()))))))
    print(f"{sum(map(bool, calls.values()))} of {len(calls)} ops have calls")


if __name__ == "__main__":
    main()
