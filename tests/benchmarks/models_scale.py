"""Does the cost of `check` grow in step with the graph?

python tests/benchmarks/models_scale.py [NODES...]

The driver's time and memory are all grapfuzz's own; tracing the memory inflates the time.
The workers' time is mostly TensorFlow's.
It exits 1 if the driver's cost for a node doubles from the smallest graph to the largest.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from grapfuzz.checking.load import cases_of
from grapfuzz.checking.sources import sources
from grapfuzz.examination.verdict import answer
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.reduce.reducer import Budget

LAYER = (("Sin", 1), ("Mul", 2), ("AddV2", 2), ("Tanh", 1), ("Sub", 2))


def graph_text(count):
    """One chain, as deep as it is large, in which each binary op also reads a node a little further back."""
    lines = ['node {name: "n0" op: "Placeholder" attr {key: "dtype" value {type: DT_FLOAT}}']
    lines.append('attr {key: "shape" value {shape {dim {size: 4}}}}}')
    for index in range(1, count):
        op, arity = LAYER[index % len(LAYER)]
        inputs = " ".join(f'input: "n{max(index - back, 0)}"' for back in (1, 4)[:arity])
        lines.append(
            f'node {{name: "n{index}" op: "{op}" {inputs} attr {{key: "T" value {{type: DT_FLOAT}}}}}}'
        )
    return "\n".join(lines)


def measure(count):
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        path = Path(folder, "graph.pbtxt")
        path.write_text(graph_text(count))
        for onednn in (False, True):
            lab.run_script("", onednn=onednn)  # The imports are no cost of the graph.
        version = lab.target.version
        start, workers = time.process_time(), lab.cpu_seconds()
        tracemalloc.start()
        ((_, case),) = cases_of(lab, *sources(str(path)), None, ())
        verdict = answer(lab, case, Budget()).verdict
        seconds, workers = time.process_time() - start, lab.cpu_seconds() - workers
        memory = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    print(
        f"{count:,}, {version}: {verdict}; ours {seconds:.1f} s, {memory:.0f} MiB; workers {workers:.0f} s",
        flush=True,
    )
    return seconds / count, memory / count


if __name__ == "__main__":
    costs = [measure(count) for count in sorted(map(int, sys.argv[1:])) or [5_000, 50_000]]
    sys.exit(any(large > 2 * small for small, large in zip(costs[0], costs[-1], strict=True)))
