"""Measure the `ordinary` of the entries of corpus/known.toml, on the TensorFlow that is installed.

An entry is ordinary if its script calls public functions in a `tf.function`, and sets nothing but oneDNN's
mode, whose default depends on the processor. Whether its shapes and values are likely is not measured.
"""

import argparse

from editing import add_selection, selected, update

from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.needs import ONEDNN_MODES
from grapfuzz.triage.shipped import reproduce

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    measured = {}
    with Lab() as lab:
        for entry in selected(parser.parse_args()):
            if (finding := reproduce(lab, entry)) is None:
                print(f"{entry.id}: it does not show, and stays as it is", flush=True)
                continue
            beyond = [each for each in finding.needs or () if each not in ONEDNN_MODES]
            if entry.bug.ordinary == bool(beyond):
                measured[entry] = {"ordinary": not beyond}
                print(f"{entry.id}: {', '.join(beyond) or 'ordinary'}", flush=True)
    update(measured)
