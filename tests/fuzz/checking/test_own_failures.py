"""A model is taken as it is, and only a failure of its own is put down to it."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from loading import cases_from, loaded_from
from msgspec.structs import replace

from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.corpus.case.edits import map_nodes
from grapfuzz.corpus.errors import BadInput
from grapfuzz.loading.feeds import Feeds, read_feeds
from grapfuzz.triage.budget import Budget

v1 = tf.compat.v1
Fixed, Sequence = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature


@pytest.fixture
def checked(lab):
    def check(path, feeds=None, edit=lambda case: case):
        (loaded,) = loaded_from(lab, str(path), feeds and Feeds(feeds))
        provenance = dataclasses.replace(loaded.provenance, more_inputs=tuple)
        return answer(lab, edit(loaded.case), Budget(), provenance=provenance, as_given=True)

    return check


def parses_a_batch(serialized):
    features = {
        "age": Fixed([2], tf.float32),
        "clicks": Fixed([], tf.int64),
        "tags": tf.io.VarLenFeature(tf.string),
        "scores": tf.io.RaggedFeature(tf.float32),
    }
    parsed = tf.io.parse_example(serialized, features)
    return parsed["age"] * 0.5, parsed["clicks"], parsed["tags"].values, parsed["scores"].values


def parses_one_by_one(serialized):
    def age(record):
        return tf.io.parse_single_example(record, {"âge": Fixed([], tf.float32)})["âge"]

    return tf.map_fn(age, serialized, fn_output_signature=tf.float32)


def parses_a_sequence(serialized):
    context, lists = tf.io.parse_single_sequence_example(
        serialized[0], {"id": Fixed([], tf.int64)}, {"steps": Sequence([3], tf.float32)}
    )
    return context["id"], lists["steps"]


@pytest.mark.parametrize("parse", [parses_a_batch, parses_one_by_one, parses_a_sequence])
def test_examples_are_made_up_from_the_parsers_features(lab, graph_file, checked, outputs, parse):
    path = graph_file(lambda: tf.identity_n(tf.nest.flatten(parse(v1.placeholder(tf.string, [None])))))
    assert checked(path).verdict is Verdict.NO_DIVERGENCE
    ((_, case),) = cases_from(lab, path)
    assert all(np.size(each) for each in outputs(case))


def test_a_placeholder_with_a_default_of_any_rank(graph_file, checked):
    path = graph_file(lambda: v1.placeholder(tf.float32, [3]) * v1.placeholder_with_default(2.0, shape=None))
    assert checked(path).verdict is Verdict.NO_DIVERGENCE


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0]),
        lambda: tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0.0, 0.0], -1, -2, 8),
    ],
    ids=["mutable", "dense"],
)
def test_a_mutable_table_of_vectors(lab, traced, outputs, make):
    table = make()
    table.insert(np.int64([3, 4]), [[1.0, 2.0], [3.0, 4.0]])
    case = traced(lambda keys: table.lookup(keys) * 2.0, np.int64([4, 9]))
    assert outputs(case) == [[[6, 8], [0, 0]]]
    given = answer(lab, case, Budget())
    assert (given.verdict, given.notes) == (Verdict.NO_DIVERGENCE, ())


def test_bytes_that_end_in_zeros_keep_them(traced, outputs):
    raw = np.int32([7, 1]).tobytes()
    case = traced(lambda fed: tf.io.decode_raw(tf.stack([fed, tf.constant(raw)]), tf.int32), tf.constant(raw))
    assert outputs(case) == [[[7, 1], [7, 1]]]


@pytest.mark.parametrize(
    ("strings", "read", "expected"),
    [
        ([b"\7\0\0\0"], tf.strings.length, [4]),
        ([b"\7\0\0\0", b"\1\1\1\1"], lambda raw: tf.io.decode_raw(raw, tf.int32)[:, 0], [7, 0x01010101]),
        ([b"a", b"abc"], tf.strings.length, [1, 3]),
        (np.array([b"a", b"abc"], "S8"), tf.strings.length, [1, 3]),
    ],
    ids=["all end in zeros", "the model tells", "padded", "padded text"],
)
def test_numpys_padding_is_told_from_zeros_that_are_data(lab, graph_file, outputs, strings, read, expected):
    path = graph_file(lambda: read(v1.placeholder(tf.string, [None], name="raw")))
    ((_, case),) = cases_from(lab, path, Feeds({"raw": np.array(strings)}))
    assert outputs(case) == [expected]


def test_a_keras_model_that_was_never_compiled_runs_under_grappler(lab, tmp_path):
    text = "import keras\nmodel = keras.Sequential([keras.Input([3]), keras.layers.Dense(2)])\n"
    (tmp_path / "net.py").write_text(text)
    ((_, case),) = cases_from(lab, f"{tmp_path / 'net.py'}:model")
    assert case.settings.xla == ""


def test_a_feed_past_the_limit_is_refused_by_its_size(tmp_path):
    feed = '{"feeds": {"x": {"dtype": "float32", "shape": [2, 100000, 100000], "values": [1]}}}'
    (tmp_path / "huge.json").write_text(feed)
    with pytest.raises(BadInput, match=r"huge\.json: the feed 'x' has 80\.0 GB, and the limit is 2 GiB"):
        read_feeds(tmp_path / "huge.json")


GATHERS = """
import tensorflow as tf
table = tf.Variable([1.0, 2.0])
@tf.function(input_signature=[tf.TensorSpec([1], tf.int32, name="ids")])
def model(ids):
    return tf.gather(table, ids + 0, name="lookup")
"""


@pytest.fixture(params=["graph", "function"])
def gathering(request, graph_file, tmp_path):
    if request.param == "function":
        (tmp_path / "gathers.py").write_text(GATHERS)
        return f"{tmp_path / 'gathers.py'}:model"
    return graph_file(lambda: tf.gather([1.0, 2.0], v1.placeholder(tf.int32, [1], name="ids") + 0))


def test_a_model_fails_anyway_only_if_it_does_as_tensorflow_loads_it(checked, gathering):
    def spoiled(case):
        return map_nodes(
            case, lambda node: replace(node, attrs={"T": "float32"}) if node.op == "AddV2" else node
        )

    assert checked(gathering, {"ids": np.int32([7])}).verdict is Verdict.FAILS_ANYWAY
    ours = checked(gathering, {"ids": np.int32([1])}, spoiled)
    assert (ours.verdict, ours.failure) == (Verdict.INCONCLUSIVE, ())
    assert ours.reasons[0].startswith("TensorFlow runs the model, but grapfuzz's copy of it fails")


def test_inputs_that_could_not_be_made_up_are_no_failure_of_the_models(graph_file, checked):
    given = checked(graph_file(lambda: tf.io.decode_png(v1.placeholder(tf.string, [], name="image"))))
    assert (given.verdict, given.failure) == (Verdict.INCONCLUSIVE, ())
    assert given.reasons[0].startswith(
        "the model rejects all the values that grapfuzz made up for 'image', so pass --feeds"
    )
