"""The optimizer's switch reaches every place: log(softmax([0, 200])) starts with -inf, or else -200."""

import numpy as np
import pytest
from sketch import INT64, Sketch, body, loop

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED

PAIR = Type("float32", (2,))


def canary(s, x):
    return s.op("Identity", s.op("Log", s.op("Softmax", x)))


def call(noinline):
    return lambda s, x: s.op("PartitionedCall", x, f=body(canary, PAIR, noinline=noinline))


def branch(lowered):
    def build(s, x):
        branches = {"then_branch": body(canary, PAIR), "else_branch": body(lambda s, x: s.op("Neg", x), PAIR)}
        return s.op("If", s.input(True, "bool"), x, out=PAIR, _lower_using_switch_merge=lowered, **branches)

    return build


def dataset_function(s, _):
    def element(inner, index):
        return canary(
            inner, inner.op("AddV2", inner.const([0, 200]), inner.op("Cast", index, out=Type("float32")))
        )

    source = Sketch()
    mapped = source.stage("MapDataset", source.range(1), element=PAIR, f=body(element, INT64))
    return s.next_of(source.graph(mapped), PAIR)


PLACES = {
    "top level": canary,
    "call": call(noinline=False),
    "noinline call": call(noinline=True),
    "lowered loop": lambda s, x: loop(s, 1, canary, x),
    "functional loop": lambda s, x: loop(s, 1, canary, x, lowered=False),
    "lowered branch": branch(lowered=True),
    "functional branch": branch(lowered=False),
    "dataset function": dataset_function,
}
# Under tf.function TensorFlow itself never optimizes these bodies. docs/judging.md lists them.
NEVER_OPTIMIZED = {("functional loop", "function"), ("functional branch", "function")}


@pytest.mark.parametrize("runtime", ["function", "session"])
@pytest.mark.parametrize("place", PLACES)
def test_only_the_optimized_side_is_rewritten(lab, place, runtime):
    s = Sketch()
    case = s.case(PLACES[place](s, s.input([0, 200])), runtime=runtime)
    first = [lab.run(case, side).calls[0].outputs[0][0] for side in (BASELINE, OPTIMIZED)]
    assert first == [-np.inf, -np.inf if (place, runtime) in NEVER_OPTIMIZED else -200]
