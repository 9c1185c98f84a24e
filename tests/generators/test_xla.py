"""XLA's cases run on the baseline, are seldom refused, and reach the code of the passes that they aim at."""

import itertools

import pytest
from generating import builder, complaint, misfits
from msgspec.structs import replace

from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.coverage.blocks import block_map
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.features import control, dynamic
from grapfuzz.generators.features.counting import Counting, odd_counting
from grapfuzz.generators.finish import finish
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import case_at, planted
from grapfuzz.generators.mutation import crossover, mutate
from grapfuzz.generators.patterns import XLA_PATTERNS
from grapfuzz.generators.patterns.xla.terms import Terms
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs

FOR_XLA = Focus(XLA.name)


def cases(lab, pattern, count):
    drawn = (planted(Choices.seeded(seed), lab.target, pattern) for seed in range(2 * count))
    return list(itertools.islice(filter(None, drawn), count))


def first_result(lab, b, value):
    return lab.run(finish(b, [value]), BASELINE).calls[0].outputs[0].tolist()


@pytest.mark.parametrize("pattern", XLA_PATTERNS, ids=lambda each: each.name)
def test_a_pattern_mostly_fits_and_runs_on_the_baseline(lab, pattern):
    assert pattern.pass_name in XLA.passes and pattern.rewrite in ("", *XLA.pass_of)
    assert [complaint(lab, case) for case in cases(lab, pattern, 4)] == [None] * 4


def test_every_term_can_be_built(lab):
    def fits(term):
        builders = (builder(lab, seed) for seed in range(12))
        return any(b.attempt(lambda b=b: Terms([term])(b)) for b in builders)

    builds = [each.build for each in XLA_PATTERNS if isinstance(each.build, Terms)]
    written = [term for each in builds for term in each.written]
    assert len(written) > 200
    assert [term for term in written if not fits(term)] == []


def test_cases_and_their_children_are_xlas(lab):
    choices = Choices.seeded(0)
    drawn = [case_at(0, index, lab.target, focus=FOR_XLA) for index in range(40)]
    assert {case.settings.xla for case in drawn} == {"compile", "cluster"}
    children = [
        *(
            mutate(case, choices, lab.target, focus=FOR_XLA, rewritten=case.graph.nodes[-2].name)
            for case in drawn
        ),
        *(mutate(case, choices, lab.target, focus=FOR_XLA) for case in (*drawn, case_at(0, 0, lab.target))),
        *(crossover(a, b, choices, lab.target) for a, b in itertools.pairwise(drawn)),
    ]
    assert all(case.settings.xla for case in children)
    assert all(case.settings.runtime == "function" for case in children if case.settings.xla == "compile")
    assert not any(map(misfits, (*drawn, *children)))
    complaints = list(filter(None, (complaint(lab, case, may_raise=True) for case in (*drawn, *children))))
    assert len(complaints) <= 2, complaints


def test_a_tensor_is_captured_once_under_any_bounds(lab):
    b = builder(lab, 0)
    x = b.fed([1, 2])
    (total,) = control.call(b, lambda inner: inner.op("Add", x, replace(x, span=spans.ANY)))
    assert not misfits(finish(b, [total]))
    assert first_result(lab, b, total) == [2, 4]


def test_a_masked_value_is_the_value(lab):
    rows = [[1, 2, 3], [4, 5, 6]]
    for seed in range(16):
        b = builder(lab, seed)
        assert first_result(lab, b, dynamic.masked(b, [b.fed(rows)], seed % 2)[0]) == rows


def test_a_counting_knows_its_rounds(lab):
    assert Counting(250, 254, "NotEqual", step=126, dtype="uint8").counts() == [254, 124, 250]
    assert Counting(127, 126, "LessEqual", dtype="int8").counts() == []
    for seed in range(30):
        b = builder(lab, seed)
        counting = odd_counting(b)
        (rounds,) = control.loop(b, lambda b, _, n: b.op("Add", n, b.const(1)), [b.const(0)], trips=counting)
        assert first_result(lab, b, rounds) == len(counting.counts()) - 1, counting


@pytest.mark.slow
def test_few_cases_are_refused(lab):
    drawn = [Runs(lab, case_at(0, index, lab.target, focus=FOR_XLA)) for index in range(60)]
    assert sum(any(pair.has_values for pair in runs.pairs) for runs in drawn) >= 50
    refusals = list(filter(None, map(refusal, drawn)))
    assert len(refusals) <= 4, refusals


@pytest.mark.slow
def test_the_terms_reach_the_handlers_that_they_aim_at(lab):
    pytest.importorskip("iced_x86")
    blocks, covered = block_map(lab.target, XLA), set()

    def reaches(pattern):
        handler = f"AlgebraicSimplifierVisitor::{pattern.rewrite}"
        for case in cases(lab, pattern, 6):
            covered.update(instrumented.run(case, OPTIMIZED).blocks)
            if handler in map(blocks.function_of, covered):
                return True
        return False

    with Lab(breakpoints=blocks.plan()) as instrumented:
        missed = [each.name for each in XLA_PATTERNS if each.pass_name == "algsimp" and not reaches(each)]
    assert missed == []
