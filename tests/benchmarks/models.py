"""Real architectures, with random weights: does `check` cry wolf, and how far does `reduce` get?

python tests/benchmarks/models.py [--size PIXELS] [--step inference|training] [NAME...]
python tests/benchmarks/models.py --graft [--size PIXELS]

It exits 1 if a model has a serious finding, fails or is inconclusive, or if the grafted bug is not reduced
to 6 ops.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from grapfuzz.checking.verdict import answer
from grapfuzz.loading.load import load
from grapfuzz.loading.sources import sources
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.budget import Budget

ZOO = Path(__file__).with_name("models_zoo.py")
NAMES = (
    "mlp",
    "convnet",
    "lstm",
    "gru",
    "transformer",
    "unet",
    "mobilenet_v2",
    "mobilenet_v3",
    "efficientnet",
    "resnet50",
)
MOST_OPS = 6


def checked(lab, call, folder):
    """The answer for the function that `call` makes from the zoo."""
    script, start = Path(folder, "model.py"), lab.cpu_seconds() + time.process_time()
    script.write_text(f"import runpy\nstep = runpy.run_path({str(ZOO)!r})[{call[0]!r}](*{call[1:]!r})\n")
    (loaded,) = load(lab, *sources(f"{script}:step"), None, ())
    case, given = loaded.case, answer(lab, loaded.case, Budget(cpu_seconds=45), provenance=loaded.provenance)
    seconds = lab.cpu_seconds() + time.process_time() - start
    print(f"{call[1]:<14}{call[0]:<11}{case.size:>6} nodes  {given.verdict:<15}{seconds:>6.1f} CPU s")
    findings = (f"{each.kind}: {each.title} {each.where.layers}" for each in given.findings)
    for line in (*findings, *given.reasons, *given.failure, *given.notes):
        print(f"    {line}")
    sys.stdout.flush()
    return given


def is_cleared(given):
    return not (given.reasons or given.failure or any(each.is_serious for each in given.findings))


def is_reduced(given):
    cases = [each.case for each in given.findings if each.kind.serious]
    ops = [[node.op for node in case.walk() if node.op not in ("Placeholder", "Const")] for case in cases]
    print(ops)
    return ops and max(map(len, ops)) <= MOST_OPS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--step", choices=("inference", "training"))
    parser.add_argument("--graft", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        if options.graft:
            sys.exit(not is_reduced(checked(lab, ("grafted", "resnet50", options.size), folder)))
        steps = [options.step] if options.step else ["inference", "training"]
        calls = [(step, name, options.size) for name in options.names for step in steps]
        cleared = [is_cleared(checked(lab, call, folder)) for call in calls]
        sys.exit(not all(cleared))
