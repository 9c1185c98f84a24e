import numpy as np
import pytest
import tensorflow as tf
from graph_files import FEEDS, write
from sketch import RESOURCE, Sketch, loop

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.runs import Runs
from grapfuzz.reduce.failure import Failure
from grapfuzz.reduce.patience import Patience
from grapfuzz.reduce.sighting import Sighting


def spinning(lab, case):
    return Sighting(Runs(lab, case, side=BASELINE), Failure(Kind.HANG, "spins", ""), Patience(np.inf), 0)


def test_a_deadlock_is_not_taken_for_an_endless_loop(lab):
    s = Sketch()
    endless = s.case(loop(s, 1 << 30, lambda inner, x: inner.op("Neg", x), s.input(1)))
    queue = s.op("FIFOQueueV2", out=RESOURCE, component_types=("float32",))
    waiting = s.case(s.op("QueueDequeueV2", queue, out=Type("float32")))
    sighting = spinning(lab, endless)
    assert [sighting.shows(sighting.runs.of(each)) for each in (endless, waiting)] == [True, False]


def test_a_loop_that_ends_at_last_is_no_hang(lab):
    s = Sketch()
    slow = s.case(loop(s, 300_000, lambda inner, x: inner.op("Neg", x), s.input(1)))
    assert spinning(lab, slow).hang_at_length(slow) is None


@pytest.mark.slow
def test_a_hang_has_a_result_when_the_time_is_up(grapfuzz):
    write(lambda x: x + tf.compat.v1.FIFOQueue(1, tf.float32, shapes=[[]]).dequeue())
    status, report = grapfuzz("reduce", "graph.pb", *FEEDS, "--time", "15s")
    assert (status, report["verdict"], report["findings"][0]["kind"]) == (1, "fails-anyway", "hang")
