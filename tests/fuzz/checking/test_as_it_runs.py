"""A model is judged as it really runs: with its shapes, its random numbers, its datasets and its tables."""

import inspect

import numpy as np
import pytest
import tensorflow as tf
from loading import cases_from
from sketch import with_settings

import grapfuzz
from grapfuzz.checking.chance import pinned
from grapfuzz.checking.datasets import iterated
from grapfuzz.checking.verdict import Verdict, answer
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.loading.feeds import Feeds
from grapfuzz.triage.budget import Budget

keras = tf.keras
X = np.float32([[1, 2], [3, 4]])
STACKS = "arithmetic_optimizer | ReplacePackWithTileReshape | later output"


def second_row_twice(x):
    _, second = tf.unstack(x, 2)
    return tf.stack([second, second]) + 1.0


STACKING_LINE = f"{__file__}:{inspect.getsourcelines(second_row_twice)[1] + 2}"


def test_a_keras_file_is_tried_with_the_batch_size_that_predict_would_trace(lab, tmp_path):
    x = keras.Input((2, 3), name="x")
    _, second = keras.ops.unstack(keras.layers.Rescaling(2.0, name="doubled")(x), axis=1)
    stacked = keras.ops.stack([second, second], axis=1)
    model = keras.Model(x, keras.layers.Dense(1, kernel_initializer="ones")(stacked), name="net")
    model.save(tmp_path / "model.keras")
    batch = np.arange(6, dtype="f4").reshape(1, 2, 3)
    ((_, case),) = cases_from(lab, str(tmp_path / "model.keras"), Feeds({"x": batch}))
    (finding,) = answer(lab, case, Budget(cpu_seconds=20)).findings
    assert finding.signature == STACKS
    assert (finding.where.nodes, finding.where.layers) == (("net/stack",), ("after net/doubled",))
    (output,) = finding.where.outputs
    assert (output.name, output.extent) == ("output", "2 of 2 values differ, by up to 18")
    assert not any(node.origin for node in finding.case.walk())


def test_what_follows_dropout_is_compared_and_located(verdict):
    (finding,) = verdict(lambda x: {"sound": -x, "v": second_row_twice(tf.nn.dropout(x, 0.1))}, X).findings
    assert (finding.signature, finding.where.lines) == (STACKS, (STACKING_LINE,))
    assert [each.name for each in finding.where.outputs] == ["output['v']"]


@pytest.mark.slow
def test_a_function_is_in_the_layer_that_calls_it(verdict):
    layer = keras.layers.Lambda(tf.function(second_row_twice), output_shape=(2,), name="mine")
    assert [each.where.layers for each in verdict(layer, X).findings] == [("mine",)]


def test_fixed_random_numbers_keep_their_ranges_and_differ_from_op_to_op(lab, traced):
    generator = tf.random.Generator.from_seed(1)

    def draws(x):
        shape = tf.shape(x) * 8
        in_loop = tf.map_fn(lambda row: row + tf.random.normal([2]), x)
        uniform = [tf.random.uniform(shape), tf.random.uniform(shape), generator.uniform(shape)]
        chosen = tf.random.shuffle(x), tf.random.categorical(x, 3)
        return *uniform, tf.random.uniform(shape, 3, 6, tf.int64), in_loop, *chosen

    case = pinned(traced(draws, X))
    ours, theirs = (lab.run(case, side).calls[0].outputs for side in (BASELINE, OPTIMIZED))
    assert all(map(np.array_equal, ours, theirs))
    assert all(each.shape == (16, 16) and 0 < each.min() < 0.1 < 0.9 < each.max() < 1 for each in ours[:3])
    assert len({each.tobytes() for each in ours[:3]}) == 3
    assert set(ours[3].flat) == {3, 4, 5}


def test_an_output_that_was_not_compared_is_inconclusive(verdict):
    noisy = verdict(lambda x: {"noise": tf.random.gamma([4], x), "plain": -x}, X)
    assert noisy.verdict is Verdict.INCONCLUSIVE
    assert noisy.reasons == ("output['noise'] may vary from run to run, and could not be compared",)
    opaque = verdict(lambda x: (-x, tf.experimental.Optional.from_value(x)), X)
    assert opaque.verdict is Verdict.INCONCLUSIVE
    with pytest.raises(grapfuzz.Inconclusive, match="may vary"):
        grapfuzz.check(lambda x: tf.random.gamma([4], x), X)


def test_a_returned_dataset_is_iterated(verdict):
    def dataset(x):
        return tf.data.Dataset.from_tensors(x).map(lambda x: {"u": x, "v": second_row_twice(x)})

    (finding,) = verdict(dataset, X).findings
    assert (finding.signature, finding.where.lines) == (STACKS, (STACKING_LINE,))
    assert [each.name for each in finding.where.outputs] == ["output.element['v']"]


def test_a_given_dataset_keeps_its_tables_variables_options_and_ragged_parts(lab, traced, verdict, tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)
    scale, options = tf.Variable(10), tf.data.Options()
    options.experimental_optimization.map_fusion = True
    dataset = (
        tf.data.Dataset.from_tensor_slices(["a", "b", "c"])
        .shuffle(3)
        .repeat(2)
        .map(lambda word: (table[word] * scale, tf.ragged.range([table[word]])), 2, deterministic=False)
        .cache(str(tmp_path / "cache"))
        .with_options(options)
    )
    (case,) = iterated(traced(dataset))
    calls = lab.run(pinned(case), BASELINE).calls
    assert sorted(int(call.outputs[0]) for call in calls[:6]) == [0, 0, 10, 10, 20, 20]
    assert case.settings.data == {"map_fusion": True}
    given = verdict(dataset)
    assert given.verdict is Verdict.NO_DIVERGENCE
    assert (given.compared[0].outputs, given.compared[0].elements) == (3, 6)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_dataset_that_a_function_iterates_is_judged_under_its_own_rewrites(verdict):
    def total(count):
        return tf.data.Dataset.range(3).shuffle(3).repeat(count).reduce(np.int64(0), lambda a, b: a + b)

    assert verdict(total, np.int64(2)).verdict is Verdict.NO_DIVERGENCE
    assert [each.guilty for each in verdict(total, np.int64(0)).findings] == ["shuffle_and_repeat_fusion"]


@pytest.mark.slow
def test_a_vocabulary_loads_from_every_kind_of_file(lab, tmp_path, outputs):
    lookup = keras.layers.StringLookup()
    lookup.adapt(["a", "é", "é"])
    words = keras.Input((1,), dtype="string", name="words")
    model = keras.Model(words, lookup(words))
    model.export(tmp_path / "exported", verbose=False)
    model.save(tmp_path / "lookup.keras")
    for name in ("exported", "lookup.keras"):
        ((_, case),) = cases_from(
            lab, str(tmp_path / name), Feeds({"words": np.array([["a"], ["é"], ["z"]])})
        )
        assert outputs(case) == [[[2], [1], [0]]]
        assert answer(lab, case, Budget(), as_given=True).verdict is Verdict.NO_DIVERGENCE
    ((_, case),) = cases_from(lab, str(tmp_path / "exported"))
    assert any(call.outputs[0].any() for call in lab.run(case, BASELINE).calls)


def test_a_session_model_finds_its_asset_after_the_original_is_gone(lab, tmp_path, outputs):
    v1, vocabulary = tf.compat.v1, tmp_path / "vocabulary.txt"
    vocabulary.write_text("a\nb\n")
    with tf.Graph().as_default(), v1.Session() as session:
        initializer = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        words = v1.placeholder(tf.string, [2], name="words")
        ids = tf.lookup.StaticHashTable(initializer, -1).lookup(words) + 1
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": v1.saved_model.predict_signature_def({"words": words}, {"ids": ids})},
            main_op=v1.tables_initializer(),
            assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
        )
        builder.save()
    vocabulary.unlink()
    ((_, case),) = cases_from(lab, str(tmp_path / "model"), Feeds({"words": np.array(["b", "z"])}))
    assert outputs(case) == [[2, 0]]


def test_the_switch_reaches_each_place_in_a_saved_model(lab, tmp_path):
    """log(softmax([0, 200])) starts with -inf, unless it is optimized."""

    def canary(x):
        return tf.identity(tf.math.log(tf.nn.softmax(x)))

    inner = tf.function(canary)
    apart = tf.function(canary, experimental_attributes={"_noinline": True})

    @tf.function(input_signature=[tf.TensorSpec([2])])
    def places(x):
        return {
            "signature": canary(x),
            "call": inner(x),
            "noinline call": apart(x),
            "call in a loop": tf.while_loop(lambda i, _: i < 1, lambda i, s: (i + 1, inner(s)), (0, x))[1],
            "call in a branch": tf.cond(x[1] > 0, lambda: inner(x), lambda: x),
            "dataset": tf.data.Dataset.from_tensors(x).map(inner).get_single_element(),
        }

    tf.saved_model.save(tf.Module(), str(tmp_path), places)
    ((_, case),) = cases_from(lab, str(tmp_path), Feeds({"x": np.float32([0, 200])}))
    for each in (case, with_settings(case, runtime="session")):
        firsts = [[out[0] for out in lab.run(each, side).calls[0].outputs] for side in (BASELINE, OPTIMIZED)]
        assert firsts == [[-np.inf] * 6, [-200] * 6]
