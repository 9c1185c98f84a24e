"""The forecast and the transplants, on what real Grappler does."""

from sketch import Sketch

from grapfuzz.corpus.case.validation import validate
from grapfuzz.engines.forecast import Forecast
from grapfuzz.engines.reach import Reach, fired_in, pairs_of, sites_among
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.mutation.transplant import transplant
from grapfuzz.oracles.runs import Runs


def twice(op, dtype="float32"):
    s = Sketch()
    return s.case(s.op(op, s.op(op, s.input([1, 2], dtype))))


def reach_of(lab, case):
    fired = fired_in(Runs(lab, case))
    return Reach((), pairs_of(case, fired), sites_among(case, fired))


def test_a_new_hazard_is_promising_only_where_a_rewrite_fires(lab):
    forecast = Forecast()
    for case in [twice("Neg"), twice("Lgamma")] * 3:
        forecast.learn(case, reach_of(lab, case))
    assert forecast.gain(twice("Neg", "float16")) > 0
    assert forecast.gain(twice("Lgamma", "float16")) == forecast.gain(twice("Neg")) == 0


def test_a_folded_constant_is_no_site(lab):
    s = Sketch()
    reach = reach_of(lab, s.case(s.op("Mul", s.input([1, 2]), s.op("Erf", s.const([3, 4])))))
    assert any(mark.startswith("Unary>") for mark, _ in reach.pairs)
    assert not any(mark.startswith("Unary>") for mark in reach.sites.values())


def test_transplants_fire_the_rewrite_under_new_hazards(lab):
    parent = twice("Neg")
    reach, met = reach_of(lab, parent), set()
    for seed in range(8):
        child = transplant(parent, min(reach.sites), Choices.seeded(seed), lab.target)
        validate(child)
        met |= {pair for pair in reach_of(lab, child).pairs if pair[0] == "Involution>"}
    assert len(met - set(reach.pairs)) >= 4
