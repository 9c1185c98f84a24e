import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from sketch import Sketch

from grapfuzz.campaign.launch import jobs_that_fit
from grapfuzz.campaign.messages import Setup
from grapfuzz.checking.adopting import suited
from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.errors import BadInput, Fault, MachineFault
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import xla
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.corpus.script.script import Bug, environment
from grapfuzz.diagnose.script import Script
from grapfuzz.diagnose.switches import AS_WRITTEN
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import generate
from grapfuzz.oracles.lab import Lab, Limits, machine, processes
from grapfuzz.oracles.lab.lab import plain
from grapfuzz.oracles.lab.switches import proven_switches

GB = 10**9


def control_groups(root, listing, files):
    for name, text in {
        "proc/self/cgroup": listing,
        **{f"sys/fs/cgroup/{n}": t for n, t in files.items()},
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/"


@pytest.mark.parametrize(
    ("listing", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "3000000000"}, 3, 3 * GB),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16, 64 * GB),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": "7"}, 1, 7),
        (V1, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2, 64 * GB),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16, 64 * GB),
        (V1, {"memory/memory.limit_in_bytes": "2000000000"}, 16, 2 * GB),
        (V1, {"memory/docker/abc/memory.limit_in_bytes": "9223372036854771712"}, 16, 64 * GB),
    ],
)
def test_a_containers_limits_hold_on_a_large_host(tmp_path, monkeypatch, listing, files, cores, memory):
    host = machine.psutil.virtual_memory()._replace(available=64 * GB)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: host)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    root = control_groups(tmp_path, listing, files)
    assert (machine.cores(root), machine.memory(root)) == (cores, memory)


def test_a_process_that_is_bound_to_one_core_has_one():
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code += "; from grapfuzz.oracles.lab.machine import cores; print(cores())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


@pytest.mark.parametrize(
    ("cores", "memory", "base", "jobs"),
    [(64, 999, None, 8), (3, 999, None, 3), (64, 6, None, 2), (64, 6, "2.21", 1), (4, 1, None, 1)],
)
def test_the_default_jobs_fit_the_cores_and_the_memory(monkeypatch, cores, memory, base, jobs):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setattr(machine, "memory", lambda: memory * GB)
    assert jobs_that_fit(Setup(0, "guided", (), None, base)) == jobs


def limit_address_space(monkeypatch, size):
    real = resource.getrlimit
    monkeypatch.setattr(
        resource, "getrlimit", lambda of: (size, size) if of == resource.RLIMIT_AS else real(of)
    )


def test_a_death_is_the_machines_fault_only_if_the_machine_explains_it(monkeypatch):
    no_thread = (
        "F0000 env.cc:93] Check failed: ret == 0 Thread tf_Compute creation via pthread_create() failed."
    )
    assert "could not start a thread" in machine.fault_behind(no_thread, room=np.inf)
    assert machine.fault_behind("what():  std::bad_alloc", room=np.inf) == ""
    limit_address_space(monkeypatch, 8 * GB)
    assert "8 GB (`ulimit -v`)" in machine.fault_behind("what():  std::bad_alloc", room=4 * GB)
    assert "ulimit -v" in machine.fault_behind("", room=1000)
    assert machine.fault_behind("Check failed: d < dims()", room=4 * GB) == ""


def test_a_limit_that_leaves_no_room_is_refused_by_name(lab, monkeypatch):
    assert lab.provoke("segfault").signal == "SIGSEGV"
    limit_address_space(monkeypatch, GB)
    with pytest.raises(Fault, match=r"1 GB \(`ulimit -v`\).* too little room"):
        lab.provoke("segfault")


def test_a_self_test_that_the_machine_stops_leaves_nothing_in_the_cache(lab, tmp_path, monkeypatch):
    def run(case, side, stubs):
        if stubs:
            raise MachineFault("no thread")
        return lab.run(case, side)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(MachineFault):
        proven_switches(lab.target, run)
    assert list(tmp_path.rglob("switches/*.msgpack")) == []


def test_an_import_that_sleeps_is_mentioned_and_then_times_out(tmp_path, monkeypatch, caplog):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\nexec sleep 600\n")
    python.chmod(0o755)
    monkeypatch.setattr(processes, "IMPORT_SECONDS", 2)
    monkeypatch.setattr(processes, "_REMINDER_SECONDS", 1)
    with Lab(python) as sleeper, pytest.raises(Fault, match="the import timed out"):
        _ = sleeper.target
    assert "is still importing TensorFlow" in caplog.text


def sum_with_zero(**settings):
    s = Sketch()
    return s.case(s.op("AddV2", s.input([-0.0, -0.0]), s.const([0.0, 0.0])), **settings)


def test_the_users_xla_flags_hold_beside_ours(lab, monkeypatch):
    def keeps_the_sign(case):
        return np.signbit(lab.run(case, OPTIMIZED).calls[0].outputs[0]).all()

    case = sum_with_zero(xla="compile", xla_off=("cse",))
    assert keeps_the_sign(case)
    monkeypatch.setenv("XLA_FLAGS", "--xla_disable_hlo_passes=algsimp")
    assert not keeps_the_sign(case)


def test_a_flag_that_xla_refuses_is_no_crash(lab, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_nonsense=1")
    with pytest.raises(Fault, match=r"refuses your XLA_FLAGS.*xla_nonsense"):
        lab.run(sum_with_zero(xla="compile"), OPTIMIZED)


def test_a_script_has_the_users_xla_flags_but_no_path(monkeypatch, tmp_path):
    flags = "--xla_cpu_enable_fast_math=true --xla_dump_to='/a b'\r\n--xla_gpu_cuda_data_dir=/home/me"
    (tmp_path / "flags").write_text(flags)
    for value in (flags, str(tmp_path / "flags")):
        monkeypatch.setenv("XLA_FLAGS", value)
        before, _ = environment(sum_with_zero(xla="compile"), Bug(Kind.WRONG_VALUE, is_in_either_mode=True))
        assert before == ['os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=true"']
    monkeypatch.setenv("XLA_FLAGS", "xla_cpu_enable_fast_math")
    with pytest.raises(BadInput, match="neither a list of flags nor a readable file"):
        xla.users_flags()


GPU_STATE = """
import os, tensorflow as tf
from tensorflow.python.util import _pywrap_determinism as determinism
is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == "-1"
is_coarse = tf.config.experimental.tensor_float_32_execution_enabled()
print("state", is_hidden, is_coarse, determinism.is_enabled())
"""


@pytest.mark.parametrize(("kinds", "state"), [((), "True True False"), (("GPU",), "False False True")])
def test_only_a_worker_for_a_gpu_sees_one_and_it_is_repeatable(lab, tmp_path, kinds, state):
    (tmp_path / "state.py").write_text(GPU_STATE)
    with contextlib.closing(
        lab._start(Settings(), optimized=False, instrumented=False, kinds=kinds)
    ) as worker:
        worker.ask(Limits(), "script", path=str(tmp_path / "state.py"), names_a_gpu=False)
        assert f"state {state}" in worker.log


def test_cases_go_to_a_gpu_only_under_that_focus_and_leave_the_rest_on_the_cpu(lab):
    def on_a_gpu(target, *focus):
        cases = (generate(Choices.seeded(seed), target, size=8, focus=Focus.on(focus)) for seed in range(40))
        return [each for each in cases if each.uses_a_gpu]

    kernels = {
        op: (*each, *(replace(one, device="GPU") for one in each if one.device == "CPU"))
        for op, each in lab.target.kernels.items()
    }
    with_a_gpu = replace(lab.target, devices=(*lab.target.devices, "GPU:0"), kernels=kernels)
    assert on_a_gpu(with_a_gpu, "devices") == []
    assert {plain(each)["settings"]["device"] for each in on_a_gpu(with_a_gpu, "gpu")} == {"CPU:0", "GPU:0"}
    with pytest.raises(BadInput, match="sees no GPU"):
        on_a_gpu(lab.target, "gpu")


def test_a_model_that_was_saved_on_a_gpu_stays_on_the_cpu(lab):
    s = Sketch()
    saved = s.case(s.op("Neg", s.input([1.0]), device="GPU:0"), s.op("Abs", s.input([1.0]), device="CPU:1"))
    assert suited(saved, replace(lab.target, devices=(*lab.target.devices, "GPU:0"))).devices == {"CPU:1"}


ASKS_FOR_A_GPU = """
import ctypes, os
os.environ["CUDA_VISIBLE_DEVICES"] = "0"
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(getenv(b"CUDA_VISIBLE_DEVICES"), getenv(b"NVIDIA_TF32_OVERRIDE"))
"""


def printed_by(text, folder, **options):
    (folder / "train.py").write_text(text)
    outcome = Script(Path(sys.executable), folder / "train.py", **options).run(AS_WRITTEN, 600)
    assert outcome.succeeded, outcome.log
    return outcome.printed.splitlines()


def test_a_diagnosed_script_gets_no_gpu_unless_its_user_asks(tmp_path):
    assert printed_by(ASKS_FOR_A_GPU, tmp_path) == ["b'-1' None"]


@pytest.mark.tensorflow
def test_a_diagnosed_script_on_a_gpu_is_deterministic_and_needs_no_seed(tmp_path):
    text = ASKS_FOR_A_GPU + "import tensorflow as tf\nfrom tensorflow.python.framework import config\n"
    text += "print(config.is_op_determinism_enabled(), tf.random.normal([2]).shape)"
    assert printed_by(text, tmp_path, uses_a_gpu=True) == ["b'0' b'0'", "True (2,)"]
