import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from sketch import Sketch, with_settings

from grapfuzz.corpus.case import DTYPES, Type
from grapfuzz.corpus.case.file import dumps, loads
from grapfuzz.corpus.errors import Fault
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.self_tests import SELF_TESTS


def negation():
    s = Sketch()
    return s.case(s.op("Neg", s.input([1, 2])))


@pytest.mark.parametrize("drill", SELF_TESTS)
def test_each_failure_is_detected_and_the_lab_goes_on(lab, drill):
    assert SELF_TESTS[drill](lab) is True
    assert lab.run(negation(), OPTIMIZED).calls[0].outputs[0].tolist() == [-1, -2]


def test_a_worker_that_is_kept_from_running_has_not_hung(lab):
    """Stopped, it is as one that waits for a core: longer than both limits, and it still answers."""
    lab.run(negation(), BASELINE)
    worker = psutil.Process(next(reversed(lab._pool.values())).pid)
    worker.suspend()
    threading.Timer(1.5, worker.resume).start()
    assert lab.run(negation(), BASELINE, Limits(cpu_seconds=1, idle_seconds=0.5)).calls


def test_an_abort_comes_with_its_last_log_lines(lab):
    assert "self-test" in lab.provoke("abort").log


def test_a_worker_that_grows_too_large_is_ended(lab):
    s, size = Sketch(), 1 << 28
    large = s.op("Fill", s.const([size], "int32"), s.input(1), out=Type("float32", (size,)))
    case = s.case(
        s.op("Sum", s.op("Sin", large), s.const(0, "int32"), out=Type("float32")), steps=["call"] * 20
    )
    assert lab.run(case, BASELINE, Limits(60, resident_bytes=1 << 30), fresh=True).death.cause == "memory"


@pytest.mark.parametrize("runtime", ["function", "session"])
def test_every_dtype_comes_back_as_it_went_in(lab, runtime):
    s = Sketch()
    case = s.case(*(s.input([[1, 0, 1]], dtype) for dtype in DTYPES), runtime=runtime)
    outputs = lab.run(case, BASELINE).calls[0].outputs
    assert [(each.dtype.name, each.tolist()) for each in outputs] == [
        (dtype, [[1, 0, 1]]) for dtype in DTYPES
    ]


@pytest.mark.parametrize("runtime", ["function", "session"])
def test_a_restart_resets_variables_and_iterators(lab, runtime):
    source, s = Sketch(), Sketch()
    element = s.op("Cast", s.next_of(source.graph(source.range(3))), out=Type("float32"))
    update = s.op("AssignAddVariableOp", s.variable(10), element, out=())
    case = s.case(
        s.op("Identity", element, after=[update]), steps=("drain", "restart", "call"), runtime=runtime
    )
    calls = lab.run(case, OPTIMIZED).calls
    seen = [call.error.code if call.error else float(*call.variables.values()) for call in calls]
    assert seen == [10, 11, 13, "OutOfRange", 10]


def test_gradients_are_ordinary_nodes(lab):
    s = Sketch()
    case = lab.differentiate(s.case(s.op("Square", s.input([1, 3]))))
    assert [each.tolist() for each in lab.run(case, BASELINE).calls[0].outputs] == [[1, 9], [2, 6]]


def test_an_interpreter_without_tensorflow_is_named(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with (
        Lab(tmp_path / "bin" / "python") as lab,
        pytest.raises(Fault, match="cannot import TensorFlow: ModuleNotFound"),
    ):
        lab.run(negation(), BASELINE)


@pytest.mark.tensorflow
def test_no_process_outlives_a_killed_driver():
    code = "from grapfuzz.oracles.lab.lab import *; a = Lab(); a.target; print(flush=True)"
    code += "; a.ask('provoke', Limits(idle_seconds=99), failure='hang')"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as driver:
        driver.stdout.readline()
        while len(family := psutil.Process(driver.pid).children(recursive=True)) < 2:
            assert driver.poll() is None
        os.kill(driver.pid, signal.SIGKILL)
    _, alive = psutil.wait_procs(family, timeout=60)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def test_a_nested_option_of_a_case_file_reaches_grappler(lab):
    s = Sketch()
    x, y = (s.op("Abs", s.op("Sin", s.input([each, -each]))) for each in (1, 2))
    plain = s.case(
        s.op("Sub", x, y),
        rewriter={
            "scoped_allocator_optimization": "ON",
            "remapping": "OFF",
            "arithmetic_optimization": "OFF",
        },
    )
    nested = with_settings(
        plain, rewriter=plain.settings.rewriter | {"scoped_allocator_opts.enable_op": ("Abs",)}
    )

    def is_merged(case):
        return any(node.op == "_ScopedAllocator" for node in lab.run(loads(dumps(case)), OPTIMIZED).graph)

    assert is_merged(nested)
    assert not is_merged(plain)


def test_an_option_with_a_bad_value_is_refused_by_name(lab):
    case = with_settings(negation(), rewriter={"remapping": "PERHAPS"})
    assert "'remapping' cannot be 'PERHAPS'" in lab.run(case, OPTIMIZED, fresh=True).rejected


def test_a_damaged_snapshot_gives_no_arguments_and_a_whole_one_does(lab):
    assert lab.ask("arguments", Limits(), snapshot=b"\x12\x7f cut short") is None
    assert lab.ask("arguments", Limits(), snapshot=b"\x12\x03\x12\x01\x01") == ["preds: true"]
