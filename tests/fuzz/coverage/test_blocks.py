import importlib.util
import pickle
import platform
import shutil
import signal
import subprocess
import sys

import pytest
from instrumenting import instrumenting
from judging import succeeding
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, Settings, Step, Tensor, Type
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.coverage.blocks import block_map
from grapfuzz.oracles.lab.symbols import Unsupported, readable

pytestmark = pytest.mark.skipif(importlib.util.find_spec("iced_x86") is None, reason="needs x86-64 Linux")


@pytest.fixture(scope="module")
def blocks(lab):
    return block_map(lab.target)


@pytest.fixture
def armed(lab):
    with instrumenting(lab) as arm:
        yield arm


def chain(*ops, **settings):
    types = (Type("float32", (3,)),)
    nodes = [Node("n0", "Placeholder", (), types, {"shape": (3,)})]
    nodes += [Node(f"n{i + 1}", op, (f"n{i}",), types) for i, op in enumerate((*ops, "Identity"))]
    return Case(
        Graph(tuple(nodes), (nodes[-1].name,)),
        feeds=({"n0": Tensor("float32", (3,), (0.3, 200.0, -1.7))},),
        schedule=(Step("race"), Step("call")),
        settings=Settings(**settings),
    )


def outputs(observation):
    return [[array.tobytes() for array in call.outputs] for call in observation.calls]


def test_every_pass_has_blocks_and_the_tallies_agree(blocks):
    passes = blocks.by_pass(range(0, len(blocks), 2))
    assert set(PASSES) - set(passes) <= {"tfg_optimizer"}  # It is MLIR, outside Grappler's namespace.
    assert sum(total for _, total in passes.values()) == len(blocks) < 1 << 17
    assert all(passes[name][1] > 3000 for name in ("arithmetic_optimizer", "constant_folding", "remapper"))
    functions = blocks.by_function(range(0, len(blocks), 2), "constant_folding")
    assert tuple(map(sum, zip(*functions.values(), strict=True))) == passes["constant_folding"]
    assert "ConstantFolding::SimplifyPad" in functions


@pytest.mark.parametrize("runtime", ["function", "session"])
def test_breakpoints_change_no_result(lab, armed, blocks, runtime):
    """A fresh worker has none."""
    case = chain("Tanh", "Neg", "Neg", "Softmax", "Log", runtime=runtime, threads=4)
    seen = armed(blocks.plan()).run(case, OPTIMIZED)
    assert blocks.by_pass(seen.blocks)["arithmetic_optimizer"][0] > 100
    assert outputs(seen) == outputs(succeeding(lab, case, OPTIMIZED, fresh=True))


def test_a_rewrite_is_covered_only_when_it_fires_and_only_once(armed, blocks):
    def reached(case):
        hits = succeeding(instrumented, case, OPTIMIZED).blocks
        return blocks.by_function(hits, "arithmetic_optimizer")["LogSoftmaxStage::TrySimplify"][0]

    instrumented = armed(blocks.plan())
    assert reached(chain("Softmax", "Tanh")) == 0
    assert reached(chain("Softmax", "Log")) > 0
    assert reached(chain("Softmax", "Log")) == 0


def test_xla_has_blocks_of_its_own_for_each_pass(lab, blocks):
    compiler = block_map(lab.target, XLA)
    assert compiler.key == blocks.key
    assert blocks.numbers.stop <= compiler.numbers.start and len(compiler) < 1 << 17
    passes = compiler.by_pass(blocks.numbers)
    assert {f"xla/{name}" for name in XLA.passes} - set(passes) == {"xla/code_generation"}
    assert not any(covered for covered, _ in passes.values())


def test_a_handler_of_xla_is_covered_only_when_its_instruction_is_compiled(lab, armed):
    def reached(*ops):
        case = chain(*ops, xla="compile")
        seen = succeeding(instrumented, case, OPTIMIZED)
        assert outputs(seen) == outputs(succeeding(lab, case, OPTIMIZED, fresh=True))
        return compiler.by_function(seen.blocks, "xla/algsimp")["AlgebraicSimplifierVisitor::HandleLog"][0]

    compiler = block_map(lab.target, XLA)
    instrumented = armed(compiler.plan())
    assert reached("Tanh") == 0
    assert reached("Exp", "Log") > 0


def test_skipped_blocks_are_not_armed(armed, blocks):
    first = armed(blocks.plan()).run(chain("Tanh"), OPTIMIZED).blocks
    second = armed(blocks.plan(skip=set(first))).run(chain("Softmax", "Log"), OPTIMIZED).blocks
    assert first and second and not set(first) & set(second)
    everything = armed(blocks.plan(skip=range(len(blocks)))).run(chain("Tanh"), OPTIMIZED)
    assert everything.calls and not everything.blocks


def test_changed_code_is_left_alone(armed, blocks):
    plan = blocks.plan()
    plan["libraries"][-1]["first_bytes"] = plan["libraries"][-1]["first_bytes"][::-1]
    instrumented = armed(plan)
    seen = instrumented.run(chain("Tanh"), OPTIMIZED)
    assert seen.calls and not seen.blocks
    assert "has changed" in instrumented.uninstrumented


# Each forked child arms the blocks and then meets its end; the last line is their exit codes.
DEATHS = """
import ctypes, os, pickle, resource, signal, sys
from grapfuzz.oracles.worker.breakpoints import Breakpoints

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
plan = pickle.load(sys.stdin.buffer)
import tensorflow

for end in (lambda: ctypes.string_at(8), os.abort, lambda: signal.raise_signal(signal.SIGTRAP), lambda: None):
    if not os.fork():
        Breakpoints(plan)
        end()
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), end=" ", flush=True)
"""


def test_real_crashes_still_kill(blocks):
    done = subprocess.run(
        [sys.executable, "-c", DEATHS], input=pickle.dumps(blocks.plan()), capture_output=True
    )
    assert list(map(int, done.stdout.split())) == [-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGTRAP, 0]


def test_block_starts():
    from grapfuzz.coverage.scan import block_starts

    # test edi, edi; je +3; call rax; ret; xor eax, eax; jmp far away; nop; int3; push rax
    code = bytes.fromhex("85ff 7403 ffd0 c3 31c0 eb70 90 cc 50")
    assert block_starts(code, 100) == {100: 0x85, 104: 0xFF, 107: 0x31, 113: 0x50}


@pytest.mark.parametrize(
    ("mangled", "name"),
    [
        ("_ZN10tensorflow8grappler12_GLOBAL__N_15Stage3TryEPNS_7NodeDefE", "Stage::Try"),
        ("_ZN10tensorflow8grappler3GetIiEEbT_", "Get"),
        ("_ZZN10tensorflow8grappler4FindEiENK3$_0clEv", "Find"),
        ("_ZZN10tensorflow8grappler4FindEiENKUlvE_clEv.cold", "Find"),
    ],
)
def test_readable_names(mangled, name):
    assert readable(mangled) == name


def test_reasons_for_no_coverage(lab, tmp_path, monkeypatch):
    def reason():
        with pytest.raises(Unsupported) as caught:
            block_map(replace(lab.target, package=str(library.parent)))
        return str(caught.value)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    library = tmp_path / "tensorflow" / "libtensorflow_framework.so.2"
    assert "has no libtensorflow_framework" in reason()
    library.parent.mkdir()
    library.write_text("not a library")
    assert "not installed from a wheel" in reason()
    record = tmp_path / "tensorflow-2.0.dist-info" / "RECORD"
    record.parent.mkdir()
    record.write_text(f"tensorflow/{library.name},sha256=x,1\n")
    assert "cannot map the code" in reason()
    shutil.copy(shutil.which("true"), library)
    assert "stripped" in reason()
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert "aarch64" in reason()
