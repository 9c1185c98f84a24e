"""Real architectures, with random weights: does `check` cry wolf, and how far does `reduce` get?

python tests/benchmarks/models.py [--size PIXELS] [--step inference|training] [NAME...]
python tests/benchmarks/models.py --graft [--size PIXELS]

It exits 1 if a model has a serious finding, or if the grafted bug is not reduced to 6 ops in 5 minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from grapfuzz.corpus.case.file import read_case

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
MOST_OPS, MOST_SECONDS = 6, 300


def grapfuzz(command, call, folder):
    """Run the command on the function that `call` makes from the zoo."""
    script = Path(folder, "model.py")
    script.write_text(f"import runpy\nstep = runpy.run_path({str(ZOO)!r})[{call[0]!r}](*{call[1:]!r})\n")
    arguments = [command, f"{script}:step", "--json", "--no-known", "--out", str(Path(folder, "out"))]
    done = subprocess.run([sys.executable, "-m", "grapfuzz", *arguments], stdout=subprocess.PIPE, check=False)
    if done.returncode > 1:
        sys.exit(done.returncode)
    return json.loads(done.stdout)


def passes_check(name, step, size, folder):
    report = grapfuzz("check", (step, name, size), folder)
    print(
        f"{name:<14}{step:<11}{report['verdict']:<15}{report['cpu_seconds']:>6.0f} CPU s",
        flush=True,
    )
    for line in (
        *(f"{each['kind']}: {each['title']}" for each in report["findings"]),
        *report["sources"][0]["notes"],
    ):
        print(f"    {line}")
    return report["valid"] and not any(each["serious"] for each in report["findings"])


def reduces_graft(size, folder):
    report = grapfuzz("reduce", ("grafted", "resnet50", size), folder)
    cases = [read_case(Path(each["path"], "case.json")) for each in report["findings"] if each["serious"]]
    ops = [[node.op for node in case.walk() if node.op not in ("Placeholder", "Const")] for case in cases]
    print(f"{report['seconds']:.0f} s, {report['cpu_seconds']:.0f} CPU s: {ops}")
    return ops and max(map(len, ops)) <= MOST_OPS and report["seconds"] <= MOST_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--step", choices=("inference", "training"))
    parser.add_argument("--graft", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.graft:
            sys.exit(not reduces_graft(options.size, folder))
        steps = [options.step] if options.step else ["inference", "training"]
        passed = [passes_check(name, step, options.size, folder) for name in options.names for step in steps]
        sys.exit(not all(passed))
