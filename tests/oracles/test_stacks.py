import sys

import pytest
from sketch import Sketch, loop

from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.oracles.lab import Limits
from grapfuzz.oracles.lab.stacks import GENERATED, received_signal, stack_in
from grapfuzz.oracles.runs import Runs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stacks are glibc's")


@pytest.mark.parametrize(
    ("entry", "signal", "innermost"),
    [
        ("constant-folding-fold-graph-later-output", "SIGSEGV", "IsConstant"),
        ("arithmetic-remove-identity-transpose", "SIGABRT", "AddCopyNode"),
        (
            "arithmetic-replace-mul-with-broadcast-by-tile-empty",
            "SIGFPE",
            "ReplaceMulWithBroadcastByTile::TrySimplify",
        ),
    ],
)
def test_a_crash_keeps_its_signal_and_names_its_function(lab, entry, signal, innermost):
    death = lab.run(next(each for each in catalogue() if each.id == entry).case(), OPTIMIZED).death
    assert (death.signal, death.stack[0], "MetaOptimizer::RunOptimizer" in death.stack) == (
        signal,
        innermost,
        True,
    )
    assert "STACK TRACE" not in death.log


def test_a_hang_has_the_stack_of_a_thread_at_work(lab):
    s = Sketch()
    case = s.case(loop(s, 1 << 30, lambda inner, x: inner.op("Neg", x), s.input(1)))
    # A signal may strike where no frame can be unwound.
    deaths = (lab.run(case, BASELINE, Limits(cpu_seconds=0.4)).death for _ in range(5))
    assert any("Executor" in " ".join(each.stack) and not each.is_asleep for each in deaths)


def test_frames_without_a_symbol_table():
    frames = (
        "/no/handler.so(+0x1)[0x1]",
        "/no/libc.so.6(+0x2)[0x2]",
        "[0x7f00]",
        "/no (such)/libours.so(+0x30)[0x3]",
        "/no/libours.so(_ZN4ours3RunEv+0x4)[0x4]",
    )
    log = "\n".join(["*** Received signal 11 ***", *frames])
    assert (received_signal(log), stack_in(log)) == (11, (GENERATED, "libours.so", "ours::Run"))
    assert (received_signal("all is well"), stack_in("all is well")) == (0, ())


def test_the_time_that_a_hang_has_taken_lengthens_no_later_limit(lab):
    entry = next(each for each in catalogue() if each.id == "constant-folding-simplify-case-control-edge")
    runs = Runs(lab, entry.case(), limits=Limits(cpu_seconds=1))
    assert (runs.optimized.death.cpu_seconds > 0, runs.optimized.cpu_seconds) == (True, 0)
