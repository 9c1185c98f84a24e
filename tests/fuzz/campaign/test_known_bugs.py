"""The short cut for known bugs: what it settles, what it costs, and what it must leave."""

import random

import numpy as np
import pytest
import reference
from burying import joined
from judging import divergences
from sketch import Sketch, with_settings
from triaging import LISTED, cause_of

from grapfuzz.campaign.known_bugs import KnownBugs
from grapfuzz.campaign.stages import Stage, Stopwatch
from grapfuzz.corpus.case import Type
from grapfuzz.corpus.kinds import Kind
from grapfuzz.engines.reach import Sighting
from grapfuzz.findings.catalogue import entry_named
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import first_look

STACKING, BITCAST = entry_named("pack-with-tile-reshape-later"), "RemoveRedundantBitcastStage"


def short_cut(lab, case):
    """The names that it settles, what is left, and how many more runs that took."""
    runs = Runs(lab, case)
    signs, before = first_look(runs), lab.runs
    sightings, rest = KnownBugs(lab, random.Random(0)).short_cut(runs, signs, LISTED)
    return [each.cause for each in sightings], rest, lab.runs - before


def test_one_run_settles_a_repeat(lab):
    causes, rest, cost = short_cut(lab, reference.load("stack_of_second_output"))
    assert (causes, divergences(rest), cost) == ([STACKING.cause], (), 1)


@pytest.mark.parametrize("name", ["stage-large-tensors", "fold-graph-later-output"])
def test_a_peak_or_a_crash_is_not_run_again_and_again(lab, name, monkeypatch):
    entry, asked, run = entry_named(name), [], lab.run
    monkeypatch.setattr(lab, "run", lambda *given, **more: asked.append(given) or run(*given, **more))
    # A peak is the scheduler's doing too: now and then the run without the rewrite also peaks high.
    for _ in range(20):
        runs = Runs(lab, with_settings(entry.case(), memory_cap_mib=None))
        signs = first_look(runs)
        asked.clear()
        sightings, _ = KnownBugs(lab, random.Random(0)).short_cut(runs, signs, LISTED)
        assert len(asked) <= 1
        if sightings:
            break
    assert ([each.cause for each in sightings], len(asked)) == ([entry.cause], 1)


def test_a_bug_that_has_no_trigger_is_left_behind_one_that_has(lab, monkeypatch):
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", lambda: [STACKING])
    case = joined(reference.load("stack_of_second_output"), reference.load("bitcast_narrow_twice"))
    causes, rest, _ = short_cut(lab, case)
    assert (causes, [each.kind for each in divergences(rest)]) == ([STACKING.cause], [Kind.WRONG_VALUE])
    assert divergences(rest.without([BITCAST])) == ()


def test_a_trigger_that_does_no_harm_settles_nothing(lab, monkeypatch):
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", lambda: [STACKING])
    s = Sketch()
    second = s.op("Unpack", s.input([[1, 2], [1, 2]]), out=[Type("float32", (2,))] * 2) + ":1"
    alike = s.op(
        "Bitcast", s.op("Pack", second, second, out=Type("float32", (2, 2))), out=Type("int32", (2, 2))
    )
    halves = s.op("Bitcast", alike, out=Type("int16", (2, 2, 2)))
    causes, rest, _ = short_cut(lab, s.case(s.op("Bitcast", halves, out=Type("int8", (2, 2, 2, 2)))))
    assert (causes, len(divergences(rest))) == ([], 1)


def test_a_bug_of_xlas_lowering_is_taken_out_with_its_op(lab):
    entry, other = entry_named("xla-lowering-op-conjugate-transpose"), entry_named("handle-reshape-fused")
    causes, _, _ = short_cut(lab, joined(entry.case(), other.case()))
    assert set(causes) == {entry.cause, other.cause}


def test_two_entries_of_one_signature_are_told_apart(lab):
    s, product = Sketch(), Type("float32", (3, 5))
    dense = s.op("MatMul", s.input(np.ones((3, 0))), s.input(np.ones((0, 5))), out=product)
    case = s.case(s.op("Relu", s.op("BiasAdd", dense, s.input(np.zeros(5)))), onednn=True)
    assert cause_of(Runs(lab, case), Kind.CRASH) == entry_named("with-bias-empty-onednn").cause


def test_only_a_bug_that_keeps_striking_is_avoided():
    known, case = KnownBugs(None, random.Random(0)), STACKING.case()
    known.learn([Sighting(STACKING.cause)])
    assert known.avoids(case) is None
    known.learn([Sighting(STACKING.cause)])
    assert known.avoids(case).cause == STACKING.cause
    assert known.avoids(reference.load("legal_log1p")) is None
    # Those that are let through do no harm here, and so its trigger comes to be tested again.
    assert [bool(known.avoids(case)) for _ in range(300)][-50:] == [False] * 50


def test_each_second_counts_for_the_innermost_stage():
    stopwatch = Stopwatch(iter([1, 3, 7, 15, 31]).__next__)
    with stopwatch.at(Stage.JUDGING), stopwatch.at(Stage.NAMING):
        pass
    assert stopwatch.take() == {Stage.STARTING: 17, Stage.JUDGING: 10, Stage.NAMING: 4}
