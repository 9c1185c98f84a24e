"""A graph that is right on its own may have been given another element by its dataset."""

import msgspec
import numpy as np

from grapfuzz.diagnose import doubts
from grapfuzz.diagnose.captured import Examined
from grapfuzz.diagnose.outcome import GraphCall, Journal, Outcome, Result, Value
from grapfuzz.diagnose.shim.folding import folded

START = GraphCall("iter(dataset)", 1, runtime="iterator", graph=0)


def run(call, number, *earlier):
    result = Result(call, outputs=(msgspec.convert(folded(np.float32(number)), Value),))
    return Outcome("", 0, None, Journal(has_datasets=True), "", "", 1.0, (*map(Result, earlier), result))


def test_the_dataset_that_a_function_reads_is_examined_if_the_function_differs():
    step = GraphCall("step", 1, graph=1)
    baseline, near, far = (run(step, number, START) for number in (20, 20.04, 0))
    assert doubts.doubtful(baseline, far) == [step, START]
    assert (doubts.doubtful(baseline, near), doubts.unsuspected(baseline, near, [step])) == ([step], [START])
    assert doubts.unsuspected(baseline, baseline, []) == [step]


def test_in_a_session_it_cannot_be_and_that_is_a_reason():
    step = GraphCall("Session.run(loss)", 1, runtime="session")
    baseline, cleared = run(step, 20), [Examined(step)]
    (reason,) = doubts.reasons(baseline, run(step, 0), cleared, 1)
    assert "perhaps because of its dataset" in reason
    assert not list(doubts.reasons(baseline, run(step, 20.04), cleared, 1))
