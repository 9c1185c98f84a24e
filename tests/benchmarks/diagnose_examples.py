"""Diagnose each program in examples/, and compare the verdict with the right one.

usage: python tests/benchmarks/diagnose_examples.py [--old TARGET] [EXAMPLE...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
# The verdict, and the finding's kind and pass, or else what the explanation must name.
RIGHT = {
    "keras_fit_on_generator": ("optimizer", "leak memory_optimizer"),
    "gradients_through_map_fn": ("optimizer", "error memory_optimizer"),
    "large_batch_on_xla_cpu": ("optimizer", "kernel-gap memory_optimizer"),
    "oversized_evaluation_batch": ("fails-anyway", "hidden (MatMul)"),
    "variable_in_second_session": ("fails-anyway", "'dense/kernel'"),
}


def is_diagnosed_rightly(name, old):
    target = ["--target", old] if name == "gradients_through_map_fn" else []
    with tempfile.TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "grapfuzz",
            "diagnose",
            EXAMPLES / f"{name}.py",
            "--json",
            "--out",
            out,
        ]
        report = json.loads(subprocess.run([*command, *target], stdout=subprocess.PIPE).stdout)
    findings = [f"{each['kind']} {each['pass']}, {each['nodes']} nodes" for each in report["findings"]]
    verdict, words = RIGHT[name]
    is_right = report["verdict"] == verdict and words in "\n".join(findings or report["explanation"])
    print(
        f"{name}: {'right' if is_right else 'WRONG'}, {report['cases']} runs, {report['cpu_seconds']} CPU s"
    )
    print(*(f"  {line}" for line in (*report["explanation"], *findings)), sep="\n", flush=True)
    return is_right


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--old", default="1.13.1", help="the target for the example that needs TensorFlow 1.13"
    )
    parser.add_argument("examples", nargs="*", default=list(RIGHT))
    given = parser.parse_args()
    results = [is_diagnosed_rightly(name, given.old) for name in given.examples]
    sys.exit(not all(results))
