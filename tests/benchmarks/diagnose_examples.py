"""Diagnose each program in examples/ and in scripts/, and compare the verdict with the right one.

usage: python tests/benchmarks/diagnose_examples.py [--old TARGET] [NAME...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDERS = (Path(__file__).parents[2] / "examples", Path(__file__).with_name("scripts"))
# The verdict, and the finding's kind and pass, or else what the explanation must name.
RIGHT = {
    "keras_fit_on_generator": ("optimizer", "leak memory_optimizer"),
    "gradients_through_map_fn": ("optimizer", "error memory_optimizer"),
    "large_batch_on_xla_cpu": ("optimizer", "kernel-gap memory_optimizer"),
    "shifted_rows_under_xla": ("optimizer", "wrong-value algsimp"),
    "oversized_evaluation_batch": ("fails-anyway", "hidden (MatMul)"),
    "variable_in_second_session": ("fails-anyway", "'dense/kernel'"),
    "keras_convolution": ("no-divergence", "Compared: how the script ends"),
    "keras_compiled": ("no-divergence", "XLA draws its own random numbers"),
    "gradient_tape": ("optimizer", "wrong-value arithmetic_optimizer"),
    "session_on_a_dataset": ("optimizer", "wrong-value arithmetic_optimizer"),
    "rare_branch": ("optimizer", "wrong-value arithmetic_optimizer"),
    "floor_of_a_quotient": ("no-divergence", "is allowed to cause"),
    "absorbed_term": ("optimizer", "common_subgraph_elimination"),
}


def is_diagnosed_rightly(name, old):
    target = ["--target", old] if name == "gradients_through_map_fn" else []
    with tempfile.TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "grapfuzz",
            "diagnose",
            next(path for folder in FOLDERS for path in folder.glob(f"{name}.py")),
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
