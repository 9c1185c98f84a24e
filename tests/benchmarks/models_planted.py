"""Are the catalogue's serious bugs found when each lies inside a large model?

python tests/benchmarks/models_planted.py [--way WAY] [--others] [PART_OF_AN_ID...]

The host is a tf.function of Keras layers with dropout, of over 500 nodes and 250,000 weights. The first
dimension of each input is unknown, and for a bug of XLA's the whole host is compiled. The entry's graph is
the layer "suspect". It waits for the first layers, and its results are summed up in one number:

plain    the number is added to what the later layers read
scaled   the model returns 0.5 beside values in the thousands, and 0.505 or 0.495 if the number is wrong
argmax   as plain, but the model returns only the argmax of logits in which one class leads by far

The bugs are the first 30 that ordinary code can meet and that strike in the host, wrong values first.
--others takes the rest of those. Whether one strikes is told by numpy, from a pair of runs of the plain host.
It is found if a serious finding has its pass and rewrite, or under XLA's lowering its op. The benchmark exits
1 unless all but one are found each way.
"""

import argparse
import sys

import keras
import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from msgspec.structs import replace

from grapfuzz.checking.adopting import case_from
from grapfuzz.checking.chance import pinned
from grapfuzz.checking.variants import variants
from grapfuzz.checking.verdict import answer
from grapfuzz.corpus.case import Graph, Step, producer
from grapfuzz.corpus.case.edits import map_nodes
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.script.exact import SCOPE
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.cause import Cause
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.worker.models.concrete import case_of_call
from grapfuzz.triage.budget import Budget

WAYS = ("plain", "scaled", "argmax")
BUGS, BLOCKS, WIDTH = 30, 10, 128
LEAST_NODES, LEAST_WEIGHTS = 500, 250_000
AMPLE = Limits(cpu_seconds=60, idle_seconds=20)


def imported(lab, case, graph, inputs):
    """The graph's results, with `inputs` in the place of the nodes that they name."""
    bare = replace(case, graph=graph, variables={}, datasets={})
    lines = lab.protos(replace(bare, settings=replace(case.settings, runtime="session"))).lines
    proto = text_format.Parse("\n".join(lines), tf.compat.v1.GraphDef())
    proto.versions.producer = tf.version.GRAPH_DEF_VERSION
    for node in proto.node:
        node.device = ""
        if node.name.removeprefix(SCOPE) in inputs:  # Identities, as control edges may leave them.
            source = f"{node.name}_given"
            dtype = tf.compat.v1.AttrValue(type=inputs[node.name.removeprefix(SCOPE)].dtype.as_datatype_enum)
            proto.node.add(name=source, op="Placeholder", attr={"dtype": dtype})
            node.CopyFrom(type(node)(name=node.name, op="Identity", input=[source], attr={"T": dtype}))
    wanted = [*(ref if ":" in ref else f"{ref}:0" for ref in graph.results), *graph.effects]
    mapped = {f"{SCOPE}{name}_given": value for name, value in inputs.items()}
    made = tf.graph_util.import_graph_def(proto, mapped, [SCOPE + each for each in wanted], name="graph")
    with tf.control_dependencies(made[len(graph.results) :]):
        return [tf.identity(each) for each in made[: len(graph.results)]] or [tf.constant(0.0)]


class Suspect(keras.layers.Layer):
    def __init__(self, lab, case):
        super().__init__(name="suspect", autocast=False)
        self.planted = lambda given: self._run(lab, case, given)
        self._convert_input_args, self.is_compiled = False, bool(case.settings.xla)
        state = {name: tf.Variable(value.array()) for name, value in case.variables.items()}
        self.handles = lambda: {name: each.handle for name, each in state.items()}

    def _run(self, lab, case, given):
        given |= {name: tf.convert_to_tensor(each) for name, each in self.handles().items()}
        for name, pipeline in case.datasets.items():
            last = pipeline.by_name()[producer(pipeline.results[0])]
            element = {key: last.attrs[key] for key in ("output_types", "output_shapes")}
            given[name] = tf.raw_ops.AnonymousIteratorV3(**element)
            (dataset,) = imported(lab, case, Graph(pipeline.nodes, pipeline.results), {})
            with tf.control_dependencies([tf.raw_ops.MakeIterator(dataset=dataset, iterator=given[name])]):
                given[name] = tf.identity(given[name])
        return imported(lab, case, case.graph, given)

    def call(self, hidden, own):
        is_sane = tf.reduce_max(tf.abs(hidden)) < 1e9
        given = {name: tf.where(is_sane, value, tf.zeros_like(value)) for name, value in own.items()}
        return self.summed(self.planted(given))

    def summed(self, results):
        total = 0.0
        for result in results:
            flat = tf.cast(tf.reshape(tf.abs(result) if result.dtype.is_complex else result, [-1]), "float32")
            places = tf.cast(tf.range(tf.size(flat)), tf.float32)
            total += tf.math.asinh(tf.reduce_sum(flat * (2 + tf.sin(places))))
            # A wrong shape must matter too. Grappler would fold `tf.shape`, and XLA has no strings.
            size = tf.rank(result) if self.is_compiled else tf.strings.length(tf.io.serialize_tensor(result))
            total += tf.sin(tf.cast(size, tf.float32))
        return total


def without_automatic_edges(case):
    nodes = (node if "/graph/" in node.name else replace(node, after=()) for node in case.graph.nodes)
    effects = (name for name in case.graph.effects if "/graph/" not in name)
    return replace(case, graph=Graph(tuple(nodes), case.graph.results, tuple(effects)))


def host(lab, case, way):
    keras.utils.set_random_seed(0)

    def stack():
        layers = keras.layers
        return [each for _ in range(BLOCKS) for each in (layers.Dense(WIDTH, "elu"), layers.Dropout(0.1))]

    before, suspect, after = stack(), Suspect(lab, case), stack()
    own = {name: value.array() for name, value in case.feeds[0].items()}
    specs = {
        name: tf.TensorSpec((None, *each.shape[1:])[: each.ndim], each.dtype) for name, each in own.items()
    }

    right = float(suspect.summed(map(tf.constant, lab.run(case, BASELINE).calls[0].outputs)))

    def model(x, own):
        for layer in before:
            x = layer(x, training=True)
        number = suspect(x, own=own)
        x = x if way == "scaled" else x + number
        for layer in after:
            x = layer(x, training=True)
        if way == "scaled":
            error = 0.01 * tf.clip_by_value(100 * (number - right), -1.0, 1.0)
            return tf.concat([tf.reshape(x, [-1]) * 1000, [0.5 * (1 + error)]], 0)
        return tf.argmax(x + tf.one_hot(0, WIDTH, 1000.0), 1) if way == "argmax" else x

    signature = [tf.TensorSpec([None, WIDTH]), specs]
    model = tf.function(model, signature, autograph=False, jit_compile=suspect.is_compiled)
    batch = np.random.default_rng(0).normal(size=(4, WIDTH)).astype("f")
    plain = case_of_call(model.get_concrete_function(), tf.nest.flatten([batch, own]))
    whole = case_from(plain, lab.target)
    if (
        case.settings.runtime == "session"
    ):  # A Session's graph lacks the edges by which a function runs each effect.
        whole = without_automatic_edges(whole)

    def placed(node):
        return replace(node, device=case.settings.device) if "/graph/" in node.name else node

    return replace(map_nodes(whole, placed), schedule=(Step("call"),) * 2)


def strikes(lab, entry):
    """Some bugs of XLA's need an operand that is an argument, and the host computes each.

    Dropout is pinned, as XLA draws its own random numbers.
    """
    for variant in variants(pinned(host(lab, entry.case(), "plain")), lab.target):
        runs = Runs(lab, variant.case, limits=AMPLE)
        right, seen = runs.baseline.calls[0], runs.optimized
        if refusal(runs):
            break
        if (
            seen.death
            or seen.calls[0].error
            or not np.allclose(seen.calls[0].outputs, right.outputs, atol=1e-3)
        ):
            return True
    print(f"It does not strike in the host: {entry.id}", flush=True)
    return False


def is_found(lab, entry, way):
    start, case = lab.cpu_seconds(), host(lab, entry.case(), way)
    assert case.size > LEAST_NODES and sum(each.size for each in case.variables.values()) > LEAST_WEIGHTS
    given = answer(lab, case, Budget(cpu_seconds=45))
    own = [
        each
        for each in given.findings
        if each.is_serious and Cause.parse(each.signature).under(()) == entry.cause.under(())
    ]
    is_located = any("suspect" in each.where.layers for each in own)
    outcome = "located" if is_located else "found" if own else "MISSED"
    seconds = lab.cpu_seconds() - start
    print(f"{way:<8}{outcome:<9}{entry.id}: {case.size} nodes, {seconds:.0f} CPU s", flush=True)
    others = [f"{each.kind}: {each.signature}" for each in given.findings if each not in own]
    for line in (*others, *given.reasons, *(() if own else (given.verdict, *given.notes, *given.failure))):
        print(f"    {line}")
    return bool(own)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[""])
    parser.add_argument("--way", choices=WAYS)
    parser.add_argument("--others", action="store_true")
    options = parser.parse_args()
    with Lab() as lab:
        live = (each for each in catalogue() if lab.target.version in each.bug.releases)
        ordinary = [each for each in live if each.kind.serious and each.bug.ordinary]
        ordinary = [each for each in sorted(ordinary, key=lambda each: each.kind.rank) if strikes(lab, each)]
        chosen = ordinary[BUGS:] if options.others else ordinary[:BUGS]
        entries = [each for each in chosen if any(part in each.id for part in options.parts)]
        ways = [options.way] if options.way else WAYS
        found = {way: sum(is_found(lab, each, way) for each in entries) for way in ways}
    for way, count in found.items():
        print(f"{way}: {count} of {len(entries)} found")
    sys.exit(min(found.values()) < len(entries) - 1)
