"""Pairs, sites and transplants, on what real Grappler does."""

from sketch import Sketch

from grapfuzz.corpus.case.validation import validate
from grapfuzz.engines.reach import fired_in, pairs_of, sites_among
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.mutation.transplant import transplant
from grapfuzz.oracles.runs import Runs


def twice(op):
    s = Sketch()
    return s.case(s.op(op, s.op(op, s.input([1, 2]))))


def reach_of(lab, case):
    """Its pairs and its sites."""
    fired = fired_in(Runs(lab, case))
    return set(pairs_of(case, fired)), sites_among(case, fired)


def test_a_folded_constant_is_no_site(lab):
    s = Sketch()
    pairs, sites = reach_of(lab, s.case(s.op("Mul", s.input([1, 2]), s.op("Erf", s.const([3, 4])))))
    assert any(mark.startswith("Unary>") for mark, _ in pairs)
    assert not any(mark.startswith("Unary>") for mark in sites.values())


def test_transplants_fire_the_rewrite_under_new_hazards(lab):
    parent = twice("Neg")
    (pairs, sites), met = reach_of(lab, parent), set()
    for seed in range(8):
        child = transplant(parent, min(sites), Choices.seeded(seed), lab.target)
        validate(child)
        met |= {pair for pair in reach_of(lab, child)[0] if pair[0] == "Involution>"}
    assert len(met - pairs) >= 4
