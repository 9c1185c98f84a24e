import os
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.diagnose.script import Script
from grapfuzz.diagnose.switches import AS_WRITTEN, BASELINE, Switches, Workaround, uses_xla, without

pytestmark = pytest.mark.slow


@pytest.fixture
def script(tmp_path):
    def write(text, *arguments):
        (tmp_path / "my script.py").write_text(textwrap.dedent(text))
        return Script(Path(sys.executable), tmp_path / "my script.py", arguments)

    return write


def test_it_runs_as_python_would_run_it(script, tmp_path):
    (tmp_path / "calls.py").write_text("WORD = 'mine'")
    program = script(
        """
        import pickle, sys, calls
        class Ours: pass
        pickle.dumps(Ours())
        print(__name__, __file__, sys.argv, calls.WORD, "tensorflow" in sys.modules)
        """,
        "--flag",
        "a b",
    )
    plainly = subprocess.run(
        [sys.executable, program.path, *program.arguments], capture_output=True, text=True
    )
    outcome = program.run(BASELINE, 60)
    assert outcome.succeeded
    assert outcome.printed == plainly.stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("raise KeyError('k')", "KeyError: 'k'"),
        ("raise SystemExit(4)", "it ends with exit status 4"),
        ("import os; os.abort()", "the process dies of SIGABRT"),
        ("def", "SyntaxError: invalid syntax (my script.py, line 1)"),
    ],
)
def test_endings(script, text, words):
    assert str(script(text).run(BASELINE, 60)) == words


def test_a_hang_is_an_outcome(script):
    assert script("import signal; signal.pause()").run(BASELINE, 0.5).death.cause == "hang"


@pytest.mark.parametrize(
    "is_daemon",
    [False, pytest.param(True, marks=pytest.mark.skipif(sys.platform != "linux", reason="prctl"))],
)
def test_no_process_is_left_behind(script, is_daemon):
    text = f"import subprocess; print(subprocess.Popen(['sleep', '100'], start_new_session={is_daemon}).pid)"
    assert not psutil.pid_exists(int(script(text).run(BASELINE, 60).printed))


def test_the_script_ends_when_grapfuzz_is_killed(script, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    program = script(
        f"import time; pipe = open({str(pipe)!r}, 'w'); time.sleep(60); pipe.write('alive'); pipe.close()"
    )
    code = "import sys; from grapfuzz.diagnose.script import *; Script(*sys.argv[1:]).run(AS_WRITTEN, 600)"
    with (
        subprocess.Popen([sys.executable, "-c", code, program.python, program.path]) as driver,
        pipe.open() as written,
    ):
        driver.kill()
        assert written.read() == ""


CANARIES = """
    import sys
    import tensorflow as tf
    tf.config.optimizer.set_experimental_options({"min_graph_nodes": -1})
    canary = lambda x: tf.identity(tf.math.log(tf.nn.softmax(x)))[0]
    logits = tf.constant([0.0, 200.0])
    print("function", float(tf.function(canary)(logits)))
    print("dataset", float(next(iter(tf.data.Dataset.from_tensors(logits).map(canary)))))
    print("loaded", float(tf.saved_model.load(sys.argv[1]).signatures["serving_default"](logits)["output_0"]))
    with tf.compat.v1.Session(graph=tf.Graph(), config=tf.compat.v1.ConfigProto()) as session:
        fed = tf.compat.v1.placeholder(tf.float32)
        print("session", session.run(canary(fed), {fed: [0, 200]}))
        tf.compat.v1.saved_model.loader.load(session, ["serve"], sys.argv[1])
        print("served", session.run("PartitionedCall:0", {"serving_default_x:0": [0, 200]}))
    try:
        print("fusion", list(tf.data.Dataset.range(3).shuffle(2).repeat(0)))
    except tf.errors.InvalidArgumentError:
        print("fusion fused")
"""
SAVES = """
    import sys
    import tensorflow as tf
    tf.config.optimizer.set_experimental_options({"min_graph_nodes": -1})
    canary = lambda x: tf.identity(tf.math.log(tf.nn.softmax(x)))[0]
    module = tf.Module()
    module.inner = tf.function(canary, experimental_attributes={"_noinline": True})
    module.outer = tf.function(lambda x: module.inner(x), input_signature=[tf.TensorSpec([2], name="x")])
    tf.saved_model.save(module, sys.argv[1], signatures=module.outer)
"""


def test_the_switches_reach_functions_datasets_sessions_and_saved_calls(script, tmp_path):
    """The model is saved without the optimizer, and must not keep that."""
    model = str(tmp_path / "model")
    assert script(SAVES, model).run(BASELINE, 300).succeeded

    def canaries(switches):
        return dict(map(str.split, script(CANARIES, model).run(switches, 300).printed.splitlines()))

    places = ("function", "dataset", "loaded", "session", "served")
    assert canaries(BASELINE) == dict.fromkeys(places, "-inf") | {"fusion": "[]"}
    assert canaries(AS_WRITTEN) == dict.fromkeys(places, "-200.0") | {"fusion": "fused"}
    some_off = without(GRAPPLER, ["shuffle_and_repeat_fusion", "arithmetic_optimizer"])
    assert canaries(some_off) == dict.fromkeys(places, "-inf") | {"fusion": "[]"}


COMPILED = """
    import os, sys
    os.environ["TF_XLA_FLAGS"] = "--tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1"
    import tensorflow as tf

    def canary(x):
        # Only XLA clamps an index.
        return tf.gather(x * 2, tf.size(x) + tf.cast(x[0], tf.int32)) + 1

    def scoped(x):
        with tf.xla.experimental.jit_scope():
            return canary(x)

    def tried(function):
        try:
            return function(tf.ones(2)) is not None
        except tf.errors.InvalidArgumentError:
            return False

    compiled = tf.function(canary, jit_compile=True, input_signature=[tf.TensorSpec([2])])
    if not os.path.exists(sys.argv[1]):
        module = tf.Module()
        module.compiled = compiled
        tf.saved_model.save(module, sys.argv[1])
    loaded = tf.saved_model.load(sys.argv[1])
    print(tried(compiled), tried(tf.function(lambda x: compiled(x))), tried(loaded.compiled))
    print(tried(tf.function(scoped)))
    tf.config.optimizer.set_jit(True)
    print(tried(tf.function(canary)))
"""


def test_xla_is_switched_off_on_every_way_in(script, tmp_path):
    program = script(COMPILED, str(tmp_path / "model"))
    written = program.run(AS_WRITTEN, 300)
    assert written.printed.split() == ["True"] * 5
    assert uses_xla(written.journal)
    assert program.run(without(XLA), 300).printed.split() == ["False"] * 5


RANDOM = """
    import random
    import numpy as np
    import tensorflow as tf
    draw = lambda: tf.random.uniform([])
    print(random.random(), np.random.rand(), np.random.default_rng().random(), float(draw()))
    print(float(tf.function(draw)()), float(tf.function(lambda: draw())()))
    print(float(tf.random.get_global_generator().uniform([])))
    print(int(next(iter(tf.data.Dataset.range(9999).shuffle(9999)))))
"""


def test_a_draw_fixes_every_source_of_chance_and_keeps_them_apart(script):
    first, again, other = (
        script(RANDOM).run(switches, 300, draw).printed.split()
        for switches, draw in ((BASELINE, 0), (AS_WRITTEN, 0), (AS_WRITTEN, 1))
    )
    assert first == again
    assert len({*first, *other}) == 16


def test_a_workaround_runs_where_its_comments_say(script):
    lines = Workaround(
        start="print(tf.__name__)",
        session="print(type(config).__name__)",
        dataset="dataset = dataset.take(1)",
    )
    text = """
        import tensorflow as tf
        print(len(list(tf.data.Dataset.range(5))))
        tf.compat.v1.Session()
    """
    assert script(text).run(Switches(workaround=lines), 300).printed.split() == [
        "tensorflow",
        "1",
        "ConfigProto",
    ]


def test_a_silenced_log_is_heard_and_another_program_is_noticed(script):
    text = """
        import os, subprocess, sys
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        child = "import os, tensorflow; print(os.environ['TF_CPP_MIN_LOG_LEVEL'])"
        subprocess.run([sys.executable, "-c", child])
        print(os.environ["TF_CPP_MIN_LOG_LEVEL"])
    """
    outcome = script(text).run(AS_WRITTEN, 300)
    assert outcome.printed.split() == ["0", "3"]
    assert len(outcome.programs) == (sys.platform == "linux")
