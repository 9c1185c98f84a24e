"""Is each serious, ordinary bug of the catalogue found and located when it lies inside a larger model?

python tests/benchmarks/models_planted.py [--blocks N] [PART_OF_AN_ID...]

The host is a tf.function of Keras layers, with dropout and with the first dimension of each input unknown.
The entry's graph is its layer "suspect": it waits for the first blocks, and feeds the later ones. A bug
counts if its own cause is found as serious, and `where` names that layer. It exits 1 if one does not.
"""

import argparse
import sys

import keras
import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from msgspec.structs import replace

from grapfuzz.corpus.case import Graph, Step, producer
from grapfuzz.corpus.case.edits import map_nodes
from grapfuzz.corpus.script.exact import SCOPE
from grapfuzz.examination.adopting import case_from
from grapfuzz.examination.verdict import answer
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.worker.models.concrete import case_of_call
from grapfuzz.triage.reduce.reducer import Budget

WIDTH = 16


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
        self._convert_input_args = False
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
        for result in self.planted(given):
            flat = tf.cast(tf.reshape(result, [-1]), tf.float32)
            places = tf.cast(tf.range(tf.size(flat)), tf.float32)
            hidden += tf.math.asinh(tf.reduce_sum(flat * (2 + tf.sin(places))))
            # A wrong shape must matter too, and Grappler would fold `tf.shape`.
            hidden += tf.sin(tf.cast(tf.strings.length(tf.io.serialize_tensor(result)), tf.float32))
        return hidden


def without_automatic_edges(case):
    nodes = (node if "/graph/" in node.name else replace(node, after=()) for node in case.graph.nodes)
    effects = (name for name in case.graph.effects if "/graph/" not in name)
    return replace(case, graph=Graph(tuple(nodes), case.graph.results, tuple(effects)))


def host(lab, case, blocks):
    keras.utils.set_random_seed(0)

    def stack():
        layers = keras.layers
        return [each for _ in range(blocks) for each in (layers.Dense(WIDTH, "elu"), layers.Dropout(0.1))]

    before, suspect, after = stack(), Suspect(lab, case), stack()
    own = {name: value.array() for name, value in case.feeds[0].items()}
    specs = {
        name: tf.TensorSpec((None, *each.shape[1:])[: each.ndim], each.dtype) for name, each in own.items()
    }

    @tf.function(input_signature=[tf.TensorSpec([None, WIDTH]), specs], autograph=False)
    def model(x, own):
        for layer in before:
            x = layer(x, training=True)
        x = suspect(x, own=own)
        for layer in after:
            x = layer(x, training=True)
        return x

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


def is_found(lab, entry, blocks):
    start, case = lab.cpu_seconds(), host(lab, entry.case(), blocks)
    given = answer(lab, case, Budget(cpu_seconds=45))
    own = [each for each in given.findings if each.signature == entry.cause.signature and each.kind.serious]
    is_located = any("suspect" in each.where.layers for each in own)
    outcome = "located" if is_located else "found" if own else "MISSED"
    print(f"{outcome:<9}{entry.id}: {case.size} nodes, {lab.cpu_seconds() - start:.0f} CPU s", flush=True)
    if not is_located:
        others = (f"{each.kind}: {each.signature} {each.where}" for each in given.findings)
        print(
            "\n".join(
                f"    {each}"
                for each in (given.verdict, *others, *given.reasons, *given.notes, *given.failure[:1])
            )
        )
    return is_located


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[""])
    parser.add_argument("--blocks", type=int, default=10)
    options = parser.parse_args()
    with Lab() as lab:
        entries = [
            each
            for each in catalogue()
            if each.kind.serious and each.bug.ordinary and not each.case().settings.xla
            if lab.target.version in each.bug.releases and any(part in each.id for part in options.parts)
        ]
        found = sum(is_found(lab, each, options.blocks) for each in entries)
    print(f"{found} of {len(entries)} found and located")
    sys.exit(found < len(entries))
