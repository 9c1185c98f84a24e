import json
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from loading import cases_from
from msgspec.structs import replace

from grapfuzz.checking.adopting import case_from
from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.loading.feeds import Feeds, read_feeds
from grapfuzz.oracles.worker.models.concrete import case_of
from grapfuzz.oracles.worker.protos.decode import Unreadable

v1 = tf.compat.v1
X = np.array([1, 2], np.float32)


def doubling():
    tf.multiply(v1.placeholder(tf.float32, [None], name="x") + 1, 2, name="twice")


def only(lab, path, feeds=None, fetches=()):
    ((_, case),) = cases_from(lab, str(path), Feeds(feeds) if feeds else None, fetches)
    return case


def in_both_runtimes(case):
    return [replace(case, settings=replace(case.settings, runtime=each)) for each in ("function", "session")]


@pytest.mark.parametrize(("name", "key"), [("graph.pb", "x"), ("graph.pbtxt", "x:0")])
def test_a_graph_def_gives_its_outputs(lab, graph_file, outputs, name, key):
    assert outputs(only(lab, graph_file(doubling, name), {key: X})) == [[4, 6]]


def test_any_node_can_be_fed_and_fetched(lab, graph_file, outputs):
    case = only(lab, graph_file(doubling), {"add": X}, ["twice:0", "add"])
    assert [outputs(each) for each in in_both_runtimes(case)] == [[[2, 4], [1, 2]]] * 2


def test_both_kinds_of_control_flow_and_unusual_constants(lab, graph_file, outputs):
    def build():
        x = v1.placeholder(tf.float32, [2], name="x")
        with tf.device("/job:worker/gpu:3"):
            looped = tf.while_loop(lambda i, _: i < 3, lambda i, s: (i + 1, s * 2), (0, x))[1]
        tf.identity(tf.cond(x[0] > 0, lambda: looped, lambda: -x), name="y")
        tf.strings.length(tf.constant([b"\xff\x00", b"abc"]), name="length")
        tf.reduce_max(tf.constant(-np.inf, shape=[3, 3]), name="least")

    functional = graph_file(build)
    v1.disable_control_flow_v2()
    try:
        lowered = graph_file(build, "lowered.pb")
    finally:
        v1.enable_control_flow_v2()
    for path, op in ((functional, "StatelessWhile"), (lowered, "NextIteration")):
        case = only(lab, path, {"x": X}, ["y", "length", "least"])
        assert op in {node.op for node in case.walk()}
        assert [outputs(each) for each in in_both_runtimes(case)] == [[[8, 16], [2, 3], -np.inf]] * 2


def test_made_up_inputs_are_ones_that_the_model_accepts(lab, graph_file):
    def build():
        tf.gather([1.0, 2.0, 3.0], v1.placeholder(tf.int32, [None, 50], name="ids"))

    case = only(lab, graph_file(build))
    assert len({feeds["ids"].shape for feeds in case.feeds}) == 3
    assert [call.error for call in lab.run(case, BASELINE).calls] == [None] * 3


def test_a_saved_model_has_its_variables_tables_and_all_its_signatures(lab, tmp_path, outputs):
    words = tmp_path / "words.txt"
    words.write_text("a\t7\nb\t8\n")
    module = tf.Module()
    module.scale = tf.Variable([3.0, 4.0])
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(words), tf.string, 0, tf.int64, 1), -1
    )
    signatures = {
        "scale": tf.function(lambda x: x * module.scale, input_signature=[tf.TensorSpec([2])]),
        "look_up": tf.function(
            lambda word: module.table[word], input_signature=[tf.TensorSpec([None], tf.string)]
        ),
    }
    tf.saved_model.save(module, str(tmp_path), signatures)
    words.unlink()
    labels = [label for label, _ in cases_from(lab, str(tmp_path))]
    assert labels == [f"{tmp_path}:look_up", f"{tmp_path}:scale"]
    for each in in_both_runtimes(only(lab, f"{tmp_path}:scale", {"x": X})):
        assert outputs(each) == [[3, 8]]
    for each in in_both_runtimes(only(lab, tmp_path, {"word": np.array(["b", "z"])})):
        assert outputs(each) == outputs(each) == [[8, -1]]


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_meta_graph_takes_its_checkpoint_or_else_its_initializers(lab, tmp_path, outputs, use_resource):
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.Variable([1.0, 1.0], name="weight", use_resource=use_resource)
        tf.multiply(v1.placeholder(tf.float32, [2], name="x"), weight, name="y")
        weight.load([5.0, 6.0], session)
        v1.global_variables_initializer()
        v1.train.Saver().save(session, str(tmp_path / "model"), write_state=False)
    case = only(lab, tmp_path / "model.meta", {"x": X})
    assert outputs(case) == [[5, 12]]
    assert case.settings.runtime == ("function" if use_resource else "session")
    (tmp_path / "model.index").unlink()
    assert outputs(only(lab, tmp_path / "model.meta", {"x": X})) == [[1, 2]]


def test_a_keras_model_computes_what_keras_does(lab, tmp_path, outputs):
    tf.keras.utils.set_random_seed(0)
    model = tf.keras.Sequential([tf.keras.Input((2,), name="features"), tf.keras.layers.Dense(3, "tanh")])
    model.save(tmp_path / "model.keras")
    (result,) = outputs(only(lab, tmp_path / "model.keras", {"features": X[None]}))
    np.testing.assert_allclose(result, model(X[None]), rtol=1e-5)


def test_a_keras_file_cannot_bring_code(lab, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Lambda(lambda x: x * 2)])
    model.save(tmp_path / "model.keras")
    with pytest.raises(BadInput, match="Lambda"):
        only(lab, tmp_path / "model.keras")


def test_a_function_in_a_file(lab, tmp_path, outputs):
    script = tmp_path / "model.py"
    script.write_text(
        "import tensorflow as tf\n"
        "total = tf.Variable(10.0)\n"
        "def step(Batch, twice=True):\n"
        "    return total.assign_add(tf.reduce_sum(Batch) * (2 if twice else 1))\n"
    )
    assert outputs(only(lab, f"{script}:step", {"Batch": X})) == [16]
    for spec, cause in (
        (":step", "shape of 'Batch' are unknown"),
        (":leap", "no function 'leap'"),
        ("", "name a"),
    ):
        with pytest.raises(BadInput, match=cause):
            only(lab, f"{script}{spec}")


def test_a_script_that_fails_as_it_is_imported_gives_the_cause(lab, tmp_path):
    script = tmp_path / "model.py"
    script.write_text("import tensorflow as tf\ntf.function(lambda x: tf.gather(x, 7))(tf.constant([1.0]))")
    with pytest.raises(BadInput, match="7 is not in"):
        only(lab, f"{script}:step")


def test_a_concrete_function_with_its_arguments(lab, outputs):
    captured, passed, constant = (
        tf.Variable(2.0),
        tf.Variable(3.0),
        tf.constant(np.arange(500, dtype=np.float32)),
    )

    @tf.function
    def function(pair, variable, *, power, z):
        return (pair["b"] - pair["a"]) * captured * variable + constant[499] + z**power

    args, kwargs = ({"b": X, "a": tf.constant(1.0)}, passed), {"z": tf.constant(3.0), "power": 2}
    case = case_from(case_of(function.get_concrete_function(*args, **kwargs), args, kwargs), lab.target)
    assert len(case.variables) == 2
    assert [outputs(each) for each in in_both_runtimes(case)] == [[[508, 514]]] * 2


def test_a_captured_iterator_is_refused():
    iterator = iter(tf.data.Dataset.range(3))
    with pytest.raises(Unreadable, match="iterator"):
        case_of(tf.function(lambda: next(iterator)).get_concrete_function(), ())


def test_a_folder_pairs_graphs_with_their_feeds(lab, graph_file, tmp_path, outputs):
    case = only(lab, graph_file(doubling), {"x": X})
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "kept.json").write_text(dumps(case))
    (tmp_path / "graph.json").write_text(
        '{"feeds": {"x:0": {"dtype": "float32", "shape": [1], "values": ["inf"]}}}'
    )
    found = {
        label.removeprefix(f"{tmp_path}/"): outputs(each) for label, each in cases_from(lab, str(tmp_path))
    }
    assert found == {"graph.pb": [[np.inf]], "inner/kept.json": [[4, 6]]}


def test_a_chain_deeper_than_the_stack(lab, tmp_path, outputs):
    length = sys.getrecursionlimit() * 2
    attr = 'attr {key: "%s" value {type: DT_FLOAT}}'
    nodes = [
        f'node {{name: "n{n + 1}" op: "Neg" input: "n{n}" {attr % "T"}}}' for n in reversed(range(length))
    ]
    (tmp_path / "chain.pbtxt").write_text(
        "\n".join([*nodes, f'node {{name: "n0" op: "Placeholder" {attr % "dtype"}}}'])
    )
    assert outputs(only(lab, tmp_path / "chain.pbtxt", {"n0": X})) == [[1, 2]]


NEG = 'node {name: "%s" op: "Neg" input: "%s" attr {key: "T" value {type: DT_FLOAT}}}'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.pb", "", "it is empty"),
        ("comment.pbtxt", "# nothing\n", "holds no node"),
        ("cut.pb", "\n\x40\n\x01x\x12\x0bPlace", "cut short"),
        ("cut.pbtxt", 'node { name: "x', "cut short"),
        ("prose.pb", "Dear reader", "not a GraphDef"),
        ("lacking.pbtxt", 'node {name: "a" op: "Frobnicate"}', "has no op 'Frobnicate'"),
        ("cycle.pbtxt", NEG % ("a", "b") + NEG % ("b", "a"), "cycle"),
        ("dangling.pbtxt", NEG % ("a", "gone"), "gone"),
        ("cut.json", '{"format": 1, "graph": {', "not valid JSON"),
        ("prose.keras", "Dear reader", "zip"),
        ("prose.h5", "Dear reader", "damaged"),
        ("saved_model.pb", "\x08\x01", "holds no graph"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_in_one_line(lab, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(BadInput, match=cause) as raised:
        only(lab, tmp_path / name)
    assert name in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("feeds", "fetches", "cause"),
    [
        ({"z": X}, (), "'z' is not an input of the graph, which takes 'x'"),
        ({"x": X[None]}, (), r"is float32\[1,2\], and the graph takes float32\[\?\]"),
        ({"x": X.astype(np.float64)}, (), "is float64"),
        ({"x": X, "x:0": X}, (), "fed twice"),
        ({"x": X}, ["addd"], "'addd' is not in the graph; there is 'add'"),
    ],
)
def test_bad_feeds_and_fetches(lab, graph_file, feeds, fetches, cause):
    with pytest.raises(BadInput, match=cause):
        only(lab, graph_file(doubling), feeds, fetches)


def test_feeds_hold_no_pickles(tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([{}], object))
    with pytest.raises(BadInput, match="allow_pickle=False"):
        read_feeds(tmp_path / "objects.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "objects.npz").read_bytes()[:40])
    with pytest.raises(BadInput, match="not a zip"):
        read_feeds(tmp_path / "cut.npz")


def json_feed(tmp_path, dtype, values, shape=(1,)):
    feeds = {"feeds": {"mine": {"dtype": dtype, "shape": shape, "values": values}}}
    (tmp_path / "feeds.json").write_text(json.dumps(feeds, ensure_ascii=False), "utf-8")
    return read_feeds(tmp_path / "feeds.json").values["mine"].tolist()


def test_json_feeds_are_read_as_they_are_meant(tmp_path):
    assert json_feed(tmp_path, "string", ["é€"]) == ["é€".encode()]
    assert json_feed(tmp_path, "Int64", [2.0, 2**62 + 1], [2]) == [2, 2**62 + 1]
    assert json_feed(tmp_path, "complex64", [[1, "inf"]]) == [complex(1, np.inf)]
    assert json_feed(tmp_path, "float32", [0.5], [2.0]) == [0.5, 0.5]


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("int32", [1.5]),
        ("int32", ["nan"]),
        ("uint8", [-1]),
        ("bool", [2]),
        ("bool", ["false"]),
        ("float16", [1e9]),
        ("float32", [[1, 2]]),
        ("float32", [1, 2]),
        ("float32", [None]),
        ("string", [1]),
        ("float", [1]),
    ],
)
def test_a_json_feed_that_would_be_changed_is_refused_by_name(tmp_path, dtype, values):
    with pytest.raises(BadInput, match=r"feeds\.json: the feed 'mine'"):
        json_feed(tmp_path, dtype, values)


@pytest.mark.parametrize("dtype", ["datetime64[s]", "longdouble", "i4,f4"])
def test_a_saved_feed_that_no_tensor_can_hold_is_refused_by_name(tmp_path, dtype):
    np.savez(tmp_path / "feeds.npz", mine=np.zeros(2, dtype))
    with pytest.raises(BadInput, match=r"the feed 'mine' .* no tensor has the dtype"):
        read_feeds(tmp_path / "feeds.npz")


def test_nothing_in_a_folder_is_passed_over_for_its_case_or_its_encoding(lab, graph_file, tmp_path, outputs):
    graph = Path(graph_file(doubling, "graph.pbtxt")).rename(tmp_path / "GRAPH.PBTXT")
    with (tmp_path / "GRAPH.NPZ").open("wb") as file:
        np.savez(file, x=X)
    (tmp_path / "kept.json").write_text(dumps(only(lab, graph, {"x": X})), "utf-16")
    assert [outputs(each) for _, each in cases_from(lab, str(tmp_path))] == [[[4, 6]]] * 2
    graph.write_text(graph.read_text(), "utf-16")
    with pytest.raises(BadInput, match=r"GRAPH\.PBTXT: it is UTF-16"):
        cases_from(lab, str(tmp_path))


def test_an_h5_file_loads_and_half_of_a_file_is_damaged(lab, tmp_path, outputs):
    model = tf.keras.Sequential([tf.keras.Input((2,), name="features"), tf.keras.layers.Dense(3, "tanh")])
    for name in ("model.h5", "model.keras"):
        model.save(tmp_path / name)
        path = (tmp_path / name).rename(tmp_path / name.upper())
        np.testing.assert_allclose(
            *outputs(only(lab, path, {"features": X[None]})), model(X[None]), rtol=1e-5
        )
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(BadInput, match="it is damaged"):
            only(lab, path)


@pytest.mark.parametrize(("depth", "calls", "limit"), [(30, 2, "1,000,000 nodes"), (300, 1, "32 deep")])
def test_calls_that_nest_past_a_limit_are_refused(lab, tmp_path, depth, calls, limit):
    def function(level):
        op = f"f{level + 1}" if level < depth else "Neg"
        typed = "" if level < depth else 'attr {key: "T" value {type: DT_FLOAT}}'
        inputs = ["x", *(f"c{index}:y:0" for index in range(calls))]
        nodes = " ".join(
            f'node_def {{name: "c{index}" op: "{op}" input: "{inputs[index]}" {typed}}}'
            for index in range(calls)
        )
        arguments = 'input_arg {name: "x" type: DT_FLOAT} output_arg {name: "y" type: DT_FLOAT}'
        returned = f'ret {{key: "y" value: "{inputs[-1]}"}}'
        return f'function {{signature {{name: "f{level}" {arguments}}} {nodes} {returned}}}'

    (tmp_path / "nest.pbtxt").write_text(
        'node {name: "x" op: "Placeholder" attr {key: "dtype" value {type: DT_FLOAT}}}'
        f'node {{name: "y" op: "f1" input: "x"}} library {{{" ".join(map(function, range(1, depth + 1)))}}}'
    )
    with pytest.raises(BadInput, match=limit):
        only(lab, tmp_path / "nest.pbtxt")
