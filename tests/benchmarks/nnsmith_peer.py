"""NNSmith as a Grappler fuzzer, for comparisons of speed and reach. Prints one JSON object.

NNSmith gets an environment of its own, with the TensorFlow that grapfuzz is measured on:

    uv venv --python 3.11 /tmp/nnsmith
    uv pip install --python /tmp/nnsmith/bin/python nnsmith==0.1.0 "z3-solver<4.16" tensorflow==2.22.0

Then, with the interpreter that has grapfuzz:

    python tests/benchmarks/nnsmith_peer.py /tmp/nnsmith --cpu-seconds 60 --nodes 30 [--coverage]

Each model is generated with NNSmith's defaults, traced and run once per side, and compared at NNSmith's
tolerance. `cases` counts those comparisons. `cpu_seconds` leaves out imports, NNSmith's probing of its
ops, and models that killed the process.
"""

import argparse
import itertools
import json
import os
import pickle
import resource
import runpy
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

BREAKPOINTS = Path(__file__).parents[2] / "oracles" / "worker" / "breakpoints.py"
SECONDS_PER_MODEL = 60
MOST_DEATHS_IN_A_ROW = 3


def measure(python, *, cpu_seconds, nodes, seed=0, memory_gib=6, onednn=False, coverage=False):
    """Runs `fuzz` in NNSmith's interpreter, and again from the next seed whenever a model kills it."""
    from grapfuzz.coverage.blocks import block_map
    from grapfuzz.oracles.lab import Lab

    blocks = None
    if coverage:
        with Lab(python) as lab:
            blocks = block_map(lab.target)
    outcomes, covered, spent, barren = Counter(), set(), 0.0, 0
    while spent < cpu_seconds:
        job = {
            "cpu_seconds": cpu_seconds - spent,
            "nodes": nodes,
            "first_seed": (seed << 20) + outcomes.total(),
            "memory_gib": memory_gib,
            "plan": blocks.plan(skip=covered) if coverage else None,
        }
        done = subprocess.run(
            [python, "-P", __file__, "--fuzz"],
            input=pickle.dumps(job),
            capture_output=True,
            env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": str(int(onednn)), "OPENBLAS_NUM_THREADS": "1"},
        )
        models = [json.loads(line) for line in done.stdout.splitlines()]
        for model in models:
            outcomes[model["outcome"]] += 1
            covered.update(model["blocks"])
            spent += model["cpu_seconds"]
        outcomes["died"] += bool(done.returncode)
        barren = 0 if models else barren + 1
        if barren == MOST_DEATHS_IN_A_ROW:
            raise RuntimeError(f"NNSmith does not run:\n{done.stderr.decode(errors='replace')[-2000:]}")
    cases = outcomes["agree"] + outcomes["differ"]
    figures = {"cases": cases, "cpu_seconds": round(spent, 2), "nodes": nodes, "outcomes": dict(outcomes)}
    if coverage:
        passes = blocks.by_pass(covered).items()
        figures["passes"] = {name: {"covered": hit, "total": total} for name, (hit, total) in passes}
    return figures


def fuzz(cpu_seconds, nodes, first_seed, memory_gib, plan):
    """Prints a line of JSON per model. It runs without grapfuzz."""
    lines = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_DATA, (memory_gib << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    from nnsmith.abstract.extension import activate_ext
    from nnsmith.graph_gen import model_gen
    from nnsmith.materialize.tensorflow import TFModelCPU
    from nnsmith.narrow_spec import auto_opset
    from nnsmith.util import set_seed

    TFModelCPU.add_seed_setter()
    ops = auto_opset(TFModelCPU)
    activate_ext(opset=ops)
    take_blocks = runpy.run_path(str(BREAKPOINTS))["Breakpoints"](plan).take if plan else list
    for seed in itertools.count(first_seed):
        signal.alarm(SECONDS_PER_MODEL)
        start = time.process_time()
        set_seed(seed)
        try:
            graph = model_gen(ops, "symbolic-cinit", nodes, seed, max_elem_per_tensor=1 << 16).make_concrete()
            outcome = compare(TFModelCPU.from_gir(graph))
        except Exception:
            outcome = "invalid"
        seconds = time.process_time() - start
        print(json.dumps({"outcome": outcome, "cpu_seconds": seconds, "blocks": take_blocks()}), file=lines)
        lines.flush()
        cpu_seconds -= seconds
        if cpu_seconds <= 0:
            return


def compare(model):
    import numpy as np
    import tensorflow as tf
    from nnsmith.difftest import assert_allclose

    inputs = model.random_inputs()
    # Beneath NNSmith's two layers of tf.function, whose traces both sides would share.
    forward = type(model.net)._TFNet__forward.python_function

    def run(*, optimized):
        tf.config.optimizer.set_experimental_options(
            {"disable_meta_optimizer": not optimized, "min_graph_nodes": -1}
        )
        results = tf.function(lambda feeds: forward(model.net, **feeds), autograph=False)(inputs)
        return {name: np.asarray(value) for name, value in results.items()}

    baseline = run(optimized=False)
    try:
        assert_allclose(run(optimized=True), baseline, "optimized", "baseline", equal_nan=True)
    except (AssertionError, tf.errors.OpError):
        return "differ"
    return "agree"


def main():
    from grapfuzz.targets.environments import interpreter

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("environment", help="the virtual environment that has NNSmith")
    parser.add_argument("--cpu-seconds", type=float, default=60)
    parser.add_argument("--nodes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--memory-gib", type=int, default=6)
    parser.add_argument("--onednn", action="store_true")
    parser.add_argument("--coverage", action="store_true", help="add the blocks covered, by pass")
    options = vars(parser.parse_args())
    print(json.dumps(measure(interpreter(options.pop("environment"), print), **options)))


if __name__ == "__main__":
    if sys.argv[1:] == ["--fuzz"]:
        fuzz(**pickle.load(sys.stdin.buffer))
    else:
        main()
