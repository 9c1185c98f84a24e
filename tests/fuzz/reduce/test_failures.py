"""Which failure a reduction keeps, and what it gives back."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graph_files import FEEDS, aborted, bad_lookup, fused_wrongly, opaque, stacked_wrongly, write
from sketch import Sketch

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab import Limits


def texts(result):
    return {path.name: path.read_text() for path in Path(result["path"]).iterdir()}


def test_an_error_without_the_optimizer_is_reduced_to_its_op(grapfuzz, lab):
    status, report = grapfuzz("reduce", write(bad_lookup), *FEEDS)
    (result,) = report["findings"]
    assert (status, report["verdict"], result["verdict"]) == (1, "fails-anyway", "fails-anyway")
    assert (result["kind"], result["nodes"], result["minimal"], result["pass"]) == ("error", 4, True, None)
    assert "secret_lookup" in result["where"]["nodes"]
    files, home = texts(result), Path(result["path"])
    assert not any("secret" in each or "1.37" in each for each in files.values())
    assert not any(Path("grapfuzz-out/private").iterdir())
    assert files["issue.md"].startswith("# GatherV2 raises InvalidArgument, without the optimizer too")
    status, output = lab.run_script(files["repro.py"])
    assert (status, "is not in [0, 1)" in output, "tf.function" in files["repro.py"]) == (1, True, False)
    _, again = grapfuzz("check", home / "graph.pbtxt", "--feeds", home / "feeds.json")
    assert again["sources"][0]["failure"][0] == result["message"]


def test_a_sound_graph_has_no_result(grapfuzz):
    status, report = grapfuzz("reduce", write(lambda x: bad_lookup(x, row=3)), *FEEDS)
    assert (status, report["verdict"], report["findings"]) == (0, "no-divergence", [])


def test_an_error_that_made_up_inputs_may_cause_is_no_result(grapfuzz):
    write(lambda x: tf.gather(x, tf.compat.v1.placeholder(tf.int32, [2]) - 500))
    status, report = grapfuzz("reduce", "graph.pb")
    assert (status, report["verdict"], report["findings"]) == (3, "inconclusive", [])
    assert grapfuzz("reduce", "graph.pb", "--keep-message", "is not in")[0] == 1


def test_an_error_does_not_slip_into_one_that_a_cut_would_cause(grapfuzz):
    def reshaped(x):
        rows = tf.gather(x, opaque(x, np.int32([0, 3])))
        return tf.reshape(rows, opaque(x, np.int32([5, 5])))

    (result,) = grapfuzz("reduce", write(reshaped), *FEEDS)[1]["findings"]
    assert (result["ops"], "Input to reshape" in result["message"]) == (["Placeholder", "Reshape"], True)


def test_an_error_in_a_late_round_leaves_its_loop(grapfuzz):
    def looped(x):
        return tf.while_loop(lambda i, _: i < 9, lambda i, x: (i + 1, x + tf.gather(x, i)), (0, x))[1]

    (result,) = grapfuzz("reduce", write(looped), *FEEDS)[1]["findings"]
    assert set(result["ops"]) <= {"Placeholder", "Const", "GatherV2"}


def test_a_kernels_abort_has_its_stack_and_a_script_that_dies(grapfuzz, lab):
    (result,) = grapfuzz("reduce", write(aborted), *FEEDS)[1]["findings"]
    files = texts(result)
    assert (result["kind"], result["verdict"], result["ops"]) == ("crash", "fails-anyway", ["Abort"])
    assert not any("secret" in each for each in files.values())
    assert "Killed by" in lab.run_script(files["repro.py"])[1]
    if sys.platform == "linux":
        assert (result["stack"][0], "AbortOp::Compute" in files["issue.md"]) == (
            "tensorflow::AbortOp::Compute",
            True,
        )


def test_a_crash_is_not_lost_behind_a_wrong_value(grapfuzz, lab):
    if not lab.target.has_onednn:
        pytest.skip("the crash is oneDNN's")
    write(lambda x: tf.reduce_sum(fused_wrongly(x)) + stacked_wrongly(x), layers=2)
    status, report = grapfuzz("reduce", "graph.pb", *FEEDS)
    blamed = [(each["kind"], each["pass"]) for each in report["findings"]]
    assert (status, blamed) == (1, [("wrong-value", "arithmetic_optimizer"), ("crash", "remapper")])
    assert len(list(Path("grapfuzz-out/findings").iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "ops"),
    [
        ((), ["CheckNumerics", "GatherV2"]),
        (("--keep-message", "IS NOT IN"), ["GatherV2"]),
        (("--keep-message", "had Inf"), ["CheckNumerics"]),
        (("--keep-kind", "Crash"), []),
    ],
)
def test_each_failure_that_is_asked_for_gets_its_result(grapfuzz, options, ops):
    write(lambda x: tf.reduce_sum(bad_lookup(x)) + tf.debugging.check_numerics(x / 0, "secret"), layers=2)
    status, report = grapfuzz("reduce", "graph.pb", *FEEDS, *options)
    assert sorted(each["title"].split()[0] for each in report["findings"]) == ops
    assert (status, report["reasons"]) == ((1, []) if ops else (3, ["it has no failure of the kind crash"]))


def test_an_allocation_that_is_refused_is_no_hang(lab):
    s = Sketch()
    case = s.case(s.op("Fill", s.input([1 << 28] * 2, "int32"), s.input(1), out=Type("float32", (-1, -1))))
    (call,) = lab.run(case, BASELINE, Limits(idle_seconds=0.2)).calls
    assert call.error.code == "ResourceExhausted"


def test_names_are_kept_on_request(grapfuzz):
    (result,) = grapfuzz("reduce", write(bad_lookup), *FEEDS, "--keep-names")[1]["findings"]
    files = texts(result)
    assert all("secret_lookup" in files[name] for name in ("graph.pbtxt", "case.json", "repro.py"))


def test_a_failure_that_needs_the_users_text_stays_private(grapfuzz):
    write(lambda x: tf.debugging.check_numerics(x / 0, "secret"))
    (result,) = grapfuzz("reduce", "graph.pb", *FEEDS, "--keep-message", "secret")[1]["findings"]
    assert (result["private"], Path(result["path"]).parent.name) == (True, "private")
    assert not Path("grapfuzz-out/reduced").exists()
    assert read_case(Path(result["path"], "case.json")).size == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--keep-kind", "crahs"), "did you mean crash"),
        (("--test", "true", "--keep-kind", "crash"), "cannot be combined with"),
        (("--test", "'unclosed"), "No closing quotation"),
        (("--test", "./no-such-program"), "cannot run"),
        (("--test", "false"), "does not find the whole graph interesting"),
    ],
)
def test_bad_options(grapfuzz, options, cause):
    with pytest.raises(BadInput, match=cause):
        grapfuzz("reduce", write(bad_lookup), *options)


@pytest.mark.slow
def test_a_script_is_reduced_to_the_op_that_fails_in_it(tmp_path):
    lines = (
        "import tensorflow as tf",
        "tf.function(lambda i: tf.gather([1.5, 2.5], i * 2) + 1)(tf.constant(3))",
    )
    (tmp_path / "train.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "grapfuzz", "reduce", "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "GatherV2 raises InvalidArgument" in done.stdout) == (1, True)
