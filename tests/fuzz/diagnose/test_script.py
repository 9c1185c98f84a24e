import os
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from grapfuzz.diagnose.script import BASELINE, Script, without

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
    code = "import sys; from grapfuzz.diagnose.script import *; Script(*sys.argv[1:]).run(BASELINE, 600)"
    with (
        subprocess.Popen([sys.executable, "-c", code, program.python, program.path]) as driver,
        pipe.open() as written,
    ):
        driver.kill()
        assert written.read() == ""


CANARIES = """
    import tensorflow as tf
    tf.config.optimizer.set_experimental_options({"arithmetic_optimization": True, "min_graph_nodes": -1})
    canary = lambda x: tf.identity(tf.math.log(tf.nn.softmax(x)))[0]
    logits = tf.constant([0.0, 200.0])
    print(float(tf.function(canary)(logits)))
    print(float(next(iter(tf.data.Dataset.from_tensors(logits).map(canary)))))
    with tf.compat.v1.Session(graph=tf.Graph(), config=tf.compat.v1.ConfigProto()) as session:
        fed = tf.compat.v1.placeholder(tf.float32)
        print(session.run(canary(fed), {fed: [0, 200]}))
    try:
        print(list(tf.data.Dataset.range(3).shuffle(2).repeat(0)))
    except tf.errors.InvalidArgumentError:
        print("fused")
"""


@pytest.mark.parametrize(
    ("switches", "printed"),
    [
        (BASELINE, "-inf -inf -inf []"),
        (without(["shuffle_and_repeat_fusion"]), "-200.0 -200.0 -200.0 []"),
    ],
)
def test_the_switches_reach_functions_datasets_and_sessions(script, switches, printed):
    assert script(CANARIES).run(switches, 300).printed.split() == printed.split()
