"""What does the size of a model cost, beside what it costs TensorFlow itself?

python tests/benchmarks/models_scale.py nodes [COUNT...]
python tests/benchmarks/models_scale.py constants [MEGABYTES...]

TensorFlow's own cost is that of a script which loads the graph and runs it in a Session, once without the
optimizer and once with it. `nodes` checks a chain with one bug, and compares CPU seconds. `constants` checks
a sound model, and compares the peak memory of all processes, less that for a model of no size.
It exits 1 past 20 times TensorFlow's time, or past 5 times the constants in memory beyond TensorFlow's.
"""

import contextlib
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.loading.load import load
from grapfuzz.loading.sources import sources
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.triage.budget import Budget

MOST_TIME, MOST_MEMORY = 20, 5
AMPLE = Limits(3600, 600, 16 << 30)
WRITE = """
import numpy as np, tensorflow as tf
with tf.Graph().as_default() as graph:
{}
    tf.identity(x, "y")
open({!r}, "wb").write(graph.as_graph_def().SerializeToString())
"""
CHAIN = """
    x = tf.compat.v1.placeholder(tf.float32, [2, 2], "x")
    for link in range({0} // 2):
        x = tf.asin(tf.sin(tf.stack([tf.unstack(x)[1]] * 2) if link == {0} // 3 else x))
"""
LAYERS = """
    x = tf.compat.v1.placeholder(tf.float32, [2, 500], "x")
    for seed in range({}):
        x = tf.tanh(x @ np.random.default_rng(seed).normal(0, 0.045, (500, 500)).astype("f"))
"""
PAIR = """
import numpy as np, tensorflow as tf
with tf.Graph().as_default() as graph:
    tf.import_graph_def(tf.compat.v1.GraphDef.FromString(open({!r}, "rb").read()), name="")
for is_off in (True, False):
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = is_off
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        session.run("y:0", dict.fromkeys(["x:0"], np.ones(graph.get_tensor_by_name("x:0").shape) / 2))
"""


def run(lab, folder, script):
    """In a fork of the Lab's, so that the import of TensorFlow counts on neither side."""
    Path(folder, "script.py").write_text(script)
    assert lab.ask("script", AMPLE, path=str(Path(folder, "script.py"))) == 0


@contextlib.contextmanager
def measured(lab, figures):
    """Appends the CPU seconds, and the peak of the memory that all our processes take together, in MB."""

    def megabytes():
        total = 0
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss if watches_memory else 0
        return total / 1e6

    def watch():
        while not done.wait(0.2):
            samples.append(megabytes())

    watches_memory = sys.argv[1] == "constants"
    done, samples, start = threading.Event(), [megabytes()], lab.cpu_seconds() + time.thread_time()
    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    figures.append((lab.cpu_seconds() + time.thread_time() - start, max(samples) - samples[0]))


def costs(body, expected):
    """TensorFlow's own, and grapfuzz's."""
    figures = []
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        path = str(Path(folder, "graph.pb"))
        lab.run_script("", onednn=True)
        run(lab, folder, WRITE.format(body, path))
        assert lab.switches
        with measured(lab, figures):
            run(lab, folder, PAIR.format(path))
        with measured(lab, figures):
            (loaded,) = load(lab, *sources(path), None, ())
            given = answer(lab, loaded.case, Budget(cpu_seconds=45), provenance=loaded.provenance)
            assert given.verdict is expected
    return np.array(figures)


def by_nodes(count):
    theirs, ours = costs(CHAIN.format(count), Verdict.OPTIMIZER)[:, 0]
    print(
        f"{count:,} nodes: TensorFlow {theirs:.1f} s, grapfuzz {ours:.0f} s, {ours / theirs:.1f} times",
        flush=True,
    )
    return ours / theirs < MOST_TIME


def by_constants(megabytes, least):
    (their_time, theirs), (our_time, ours) = costs(
        LAYERS.format(megabytes), Verdict.NO_DIVERGENCE
    ) - least * [0, 1]
    print(
        f"{megabytes} MB: TensorFlow {theirs:.0f} MB and {their_time:.1f} s, grapfuzz {ours:.0f} MB and "
        f"{our_time:.0f} s: {(ours - theirs) / megabytes:.1f} times the constants more",
        flush=True,
    )
    return ours - theirs < MOST_MEMORY * megabytes


if __name__ == "__main__":
    sizes = sorted(map(int, sys.argv[2:]))
    if sys.argv[1] == "nodes":
        within = [by_nodes(count) for count in sizes or (3_000, 30_000)]
    else:
        least = costs(LAYERS.format(1), Verdict.NO_DIVERGENCE)
        within = [by_constants(megabytes, least) for megabytes in sizes or (10, 100)]
    sys.exit(not within[-1])
