"""Bury 20 failures in graphs of 2,000 nodes, and run `grapfuzz reduce` on each with no option but the feeds.

Random layers compute the failing op's operands, and more of them read its result. A result is right if it
fails as the bare failure does, with the same verdict, and if no node of it can be bypassed, or replaced by
its value. The times are CPU seconds of all processes, from the command's start to its end.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from grapfuzz.corpus.case import port, producer
from grapfuzz.corpus.case.edits import map_graphs, redirect
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.rounding.taps import last_values_seen
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.failure import failures_in
from grapfuzz.triage.parts import well_formed
from grapfuzz.triage.reduce.cuts import cut_at
from grapfuzz.triage.reduce.loops import has_broken_frames

raw, LIMITS = tf.raw_ops, Limits(cpu_seconds=1.5)


def ones(*shape):
    return np.ones(shape, np.float32)


def gather(given, step):
    return tf.gather(given(ones(4, 3)), given(np.int32([0, 1])) + step)


def reshape(given, _):
    return tf.reshape(given(ones(4, 6)), given(np.int32([5, 5])))


def product(given, _):
    return tf.matmul(tf.reshape(given(ones(12)), given(np.int32([3, 4]))), given(ones(5, 2)))


def assertion(given, _):
    x = given(ones(3))
    with tf.control_dependencies([raw.Assert(condition=tf.reduce_sum(x) < 0, data=["the loss is positive"])]):
        return tf.identity(x)


def abort(given, _):
    x = given(ones(3))
    with tf.control_dependencies([x]):
        stop = raw.Abort(error_msg="out of luck")
    with tf.control_dependencies([stop]):
        return tf.identity(x)


def crop(given, _):
    boxes = given(ones(2, 4) * np.nan)
    return raw.CropAndResizeGradBoxes(
        grads=given(ones(2, 3, 3, 2)),
        image=given(ones(1, 4, 4, 2)),
        boxes=boxes,
        box_ind=given(np.int32([0, 0])),
    )


def pool(given, _):
    return raw.FractionalMaxPoolGrad(
        orig_input=given(ones(1, 2, 2, 1)),
        orig_output=given(2 * ones(1, 1, 1, 1)),
        out_backprop=given(ones(1, 1, 1, 1)),
        row_pooling_sequence=given(np.int64([-(2**30), 1])),
        col_pooling_sequence=given(np.int64([0, 1])),
    )


@dataclass(frozen=True)
class Planted:
    # A function that builds it, or the id of an entry of the catalogue.
    what: object
    place: str
    kind: str
    # A pattern for the result's message and stack, and the most ops that it may have beside its leaves.
    says: str
    ops: int

    @property
    def verdict(self):
        return "optimizer" if isinstance(self.what, str) else "fails-anyway"

    def __str__(self):
        return f"{getattr(self.what, '__name__', self.what)}, {self.place}"


PLANTED = (
    Planted(gather, "top", "error", "is not in", 1),
    Planted(gather, "loop", "error", "is not in", 1),
    Planted(reshape, "function", "error", "Input to reshape", 1),
    Planted(product, "top", "error", "Matrix size-incompatible", 1),
    Planted(assertion, "function", "error", "assertion failed", 1),
    Planted(abort, "top", "crash", "SIGABRT.*Abort_op", 1),
    Planted(abort, "loop", "crash", "SIGABRT.*Abort_op", 1),
    Planted(crop, "top", "crash", "SIGSEGV.*CropAndResize", 1),
    Planted(crop, "loop", "crash", "SIGSEGV.*CropAndResize", 1),
    Planted(pool, "function", "crash", "SIGSEGV.*FractionalMaxPoolGrad", 1),
    Planted("constant-folding-constant-push-down-bias-add", "function", "error", "InvalidArgument", 2),
    Planted("remapper-find-contraction-with-bias-groups", "loop", "error", "", 2),
    Planted("arithmetic-remove-identity-transpose-real", "top", "error", "", 2),
    Planted("remapper-makes-fused-conv3d-dtype", "top", "crash", "SIGABRT.*Remapper", 2),
    Planted("remapper-find-contraction-with-bias-empty-onednn", "function", "crash", "SIGABRT.*MatMul", 2),
    Planted("remapper-find-fused-batch-mat-mul-higher-rank", "loop", "crash", "SIGABRT.*BatchMatMul", 3),
    Planted("arithmetic-replace-mul-with-broadcast-by-tile-empty", "top", "crash", "SIGFPE.*ByTile", 1),
    Planted("constant-folding-fold-graph-later-output", "top", "crash", "SIGSEGV.*MergeConcat", 3),
    Planted("loop-remove-dead-branches-later-output", "top", "crash", "SIGSEGV.*RemoveDeadBranches", 8),
    # In a GraphDef this loop has four nodes for each of its two variables, and four more.
    Planted("constant-folding-simplify-case-control-edge", "top", "hang", "spins", 14),
)


def layers(x, count, rng):
    """About so many nodes, with skip connections. The values stay near 1."""
    graph, recent = tf.compat.v1.get_default_graph(), [x]
    end = graph.version + count
    while graph.version < end:
        a, b = recent[-1], rng.choice(recent[-6:])
        weights = np.float32([[rng.uniform(-0.5, 0.5) for _ in range(4)] for _ in range(4)])
        steps = (
            lambda a=a, weights=weights: tf.tanh(tf.matmul(a, weights)),
            lambda a=a, b=b: tf.sin(a + b),
            lambda a=a, b=b: tf.sigmoid(a * b) - rng.random(),
            lambda a=a, b=b: tf.cos(tf.add_n([a, b, a])),
            lambda a=a, b=b: tf.maximum(tf.reverse(a, [0]), b) * 0.75,
        )
        recent.append(rng.choice(steps)())
    return recent[-1]


def of_the_catalogue(lab, name):
    case = next(each for each in catalogue() if each.id == name).case()
    proto = tf.compat.v1.GraphDef.FromString(lab.graph_def(case, as_text=False))

    def build(given, _):
        inputs = {f"{name}:0": given(value.array()) for name, value in case.feeds[0].items()}
        results = [f"{producer(ref)}:{port(ref)}" for ref in case.graph.results]
        return tf.add_n(
            [tf.reduce_sum(tf.cast(x, tf.float32)) for x in tf.import_graph_def(proto, inputs, results)]
        )

    return build


def write(lab, planted, nodes, folder, seed):
    rng = random.Random(f"{planted}:{seed}")
    build = of_the_catalogue(lab, planted.what) if isinstance(planted.what, str) else planted.what
    inner = 0 if planted.place == "top" else nodes // 4
    before = int((nodes - inner) * rng.uniform(0.1, 0.9))

    def failing(x, step=3):
        x = layers(x, inner // 2, rng)
        is_sane = tf.reduce_max(x) < 100

        def given(value):
            return tf.where(is_sane, value, np.zeros_like(value) if value.size else value)

        total = tf.reduce_sum(tf.cast(build(given, step), tf.float32))
        return layers(x + tf.sin(total), inner // 2, rng)

    with tf.Graph().as_default() as graph:
        x = layers(tf.ensure_shape(tf.compat.v1.placeholder(tf.float32, [2, 4], "x"), [2, 4]), before, rng)
        if planted.place == "loop":
            x = tf.while_loop(lambda i, _: i < 5, lambda i, x: (i + 1, failing(x, i)), (0, x))[1]
        else:
            x = (tf.function(failing, autograph=False) if planted.place == "function" else failing)(x)
        tf.identity(layers(x, nodes - inner - before, rng), name="y")
    tf.io.write_graph(graph, folder, "graph.pb", as_text=False)
    np.savez(Path(folder, "feeds.npz"), x=np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4))


def removable(lab, case, side):
    """The ops without which it fails in the same way, and for the same reason."""

    def failure(each):
        sides = dict.fromkeys((side, BASELINE))
        # A result that is dead, or a loop that lacks a part, would make the optimizer's bug no bug.
        if has_broken_frames(each) or (side == OPTIMIZED and invalidity(Runs(lab, each, limits=LIMITS))):
            return [[]]
        return [failures_in(lab.run(each, one, LIMITS, fresh=True), each)[:1] for one in sides]

    def without(node):
        for ref in node.inputs:
            yield map_graphs(case, lambda graph, ref=ref: redirect(graph, {node.name: ref}))
        if node.op not in ("Placeholder", "Const"):
            yield from (cut_at(case, {node.name}, seen, as_constants=each) for each in (False, True))

    wanted, seen = failure(case), last_values_seen(lab, case, 1 << 16, LIMITS)
    assert wanted[0], "the result does not fail"
    return [
        node.op
        for node in case.walk()
        if any(
            each.size < case.size and failure(each) == wanted
            for each in filter(None, map(well_formed, without(node)))
        )
    ]


def measured(lab, planted, nodes, seed):
    with tempfile.TemporaryDirectory() as folder:
        write(lab, planted, nodes, folder, seed)
        command = [sys.executable, "-m", "grapfuzz", "reduce", "graph.pb", "--feeds", "feeds.npz", "--json"]
        start, before = time.monotonic(), sum(os.times()[2:4])
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        wall, cpu = time.monotonic() - start, sum(os.times()[2:4]) - before
        report = json.loads(done.stdout or sys.exit(done.stderr))
        found = [each for each in report["findings"] if each["serious"]]
        faults = [f"{len(found)} results: {[each['title'] for each in found]} {report['reasons']}"] * (
            len(found) != 1
        )
        for each in found[:1] if not faults else ():
            home, said = Path(folder, each["path"]), " ".join([each["message"], *each["stack"]])
            case = read_case(home / "case.json")
            ops = [
                node.op
                for node in case.walk()
                if node.op not in ("Placeholder", "Const", "Identity", "EnsureShape")
            ]
            is_same = (each["kind"], each["verdict"]) == (planted.kind, planted.verdict) and re.search(
                planted.says, said
            )
            script = subprocess.run([sys.executable, home / "repro.py"], capture_output=True, check=False)
            faults += [f"it is {each['verdict']}, {each['kind']}: {said}"] * (not is_same)
            faults += [f"it has {ops}"] * (len(ops) > planted.ops)
            faults += [
                f"{op} can go"
                for op in removable(lab, case, OPTIMIZED if planted.verdict == "optimizer" else BASELINE)
            ]
            faults += ["its script does not fail"] * (script.returncode != 1)
    size = found[0]["nodes"] if found else 0
    print(
        f"{planted!s:64} {size:3} nodes {report['tests']:4} tests {cpu:6.1f} s CPU {wall:6.1f} s",
        *faults,
        sep="  ",
        flush=True,
    )
    return cpu, not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="which of the failures, from 0")
    parser.add_argument("--nodes", type=int, nargs="+", default=[2000], help="two sizes give their ratio")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chosen = [PLANTED[each] for each in options.numbers] or PLANTED
    with Lab() as lab:
        by_size = [[measured(lab, each, nodes, options.seed) for each in chosen] for nodes in options.nodes]
    for nodes, rows in zip(options.nodes, by_size, strict=True):
        median = statistics.median(cpu for cpu, _ in rows)
        print(
            f"{nodes:,} nodes: {sum(right for _, right in rows)} of {len(rows)} right, median {median:.1f} s"
        )
    if len(by_size) == 2:
        print("Ratios:", *(f"{large / small:.1f}" for (small, _), (large, _) in zip(*by_size, strict=True)))


if __name__ == "__main__":
    main()
