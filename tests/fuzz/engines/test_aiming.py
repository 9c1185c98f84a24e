"""The table, and the cases that are aimed by it."""

import random
from collections import Counter

from grapfuzz.corpus.case.validation import validate
from grapfuzz.engines.aiming import Aimer
from grapfuzz.engines.reach import Reach, Sighting
from grapfuzz.engines.table import Outcome, Row, Table
from grapfuzz.findings.cause import Cause
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.patterns import PATTERNS

OPTIONS = [("usual", 97), ("rare", 3), ("impossible", 0)]


def shares(outcome_of):
    row, rng, drawn = Row(), random.Random(0), Counter()
    for _ in range(2000):
        ((option, _),) = rng.choices(OPTIONS, row.odds("which", OPTIONS))
        row.learn([("which", option)], outcome_of(option), nodes=5)
        drawn[option] += 1
    return {option: drawn[option] / drawn.total() for option, _ in OPTIONS}


def test_a_rare_answer_gets_more_than_its_odds_and_an_impossible_one_nothing():
    got = shares(lambda option: Outcome.FIRED)
    assert 0.055 < got["rare"] < 0.1
    assert got["impossible"] == 0


def test_an_answer_that_repeats_a_bug_is_avoided_but_not_for_good():
    got = shares(lambda option: Outcome.WASTED if option == "usual" else Outcome.FIRED)
    assert 0 < got["usual"] < 0.1


def test_a_pattern_is_drawn_less_once_it_brings_no_news_and_less_after_one_that_has_fed_it():
    table, (stale, lively, feeder) = Table(), PATTERNS[:3]
    for _ in range(40):
        table.rows[stale].learn([], Outcome.FIRED, news=0)
        table.rows[lively].learn([], Outcome.FIRED, news=3)
    table.chains[feeder, lively] += 1
    of_stale, of_lively = table.odds({stale: 1, lively: 1}, None)
    assert of_stale < of_lively / 3
    assert table.odds({stale: 1, lively: 1}, feeder) == [of_stale, of_lively / 2]


def test_aimed_cases_are_valid_and_follow_from_the_seed(lab):
    def cases():
        aimer = Aimer(lab.target, random.Random(1))
        for _ in range(150):
            yield (case := aimer.aim(Focus()))
            aimer.learn(Reach(fired=[node.name for node in case.walk()]), wasted=False)

    first = list(cases())
    for case in first:
        validate(case)
    assert first == list(cases())


def test_a_repeated_bug_turns_the_aim_from_what_it_needs(lab):
    focus, bug = Focus.on(["RemoveInvolution"]), Sighting(Cause("arithmetic_optimizer", "RemoveInvolution"))

    def cases_with_it(sightings):
        aimer, count = Aimer(lab.target, random.Random(2)), 0
        for index in range(200):
            case = aimer.aim(focus)
            has_it = any(node.op == "Invert" for node in case.walk())
            count += has_it and index >= 100
            fired = [node.name for node in case.walk()]
            aimer.learn(Reach(fired=fired, sightings=sightings if has_it else ()), wasted=False)
        return count

    assert cases_with_it([bug]) < cases_with_it([]) * 0.7
