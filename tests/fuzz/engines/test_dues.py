"""A default campaign owes the rare oracles a share of its cases, until they have fired."""

import random

from grapfuzz.corpus.kinds import Kind
from grapfuzz.engines.dues import Dues
from grapfuzz.engines.reach import Reach, Sighting
from grapfuzz.findings.cause import Cause
from grapfuzz.generators.focus import Focus


def on_xlas_device(lab, focus, sightings=()):
    dues = Dues(lab.target, random.Random(0), lambda: focus)
    dues.learn(Reach(sightings=sightings), wasted=False)
    return sum(any("XLA" in each for each in dues.aim().devices) for _ in range(200))


def test_a_kind_gets_its_cases_until_it_has_shown(lab):
    gap = Sighting(Cause("memory_optimizer"), kind=Kind.KERNEL_GAP)
    assert on_xlas_device(lab, Focus()) >= 10
    assert on_xlas_device(lab, Focus(), [gap]) <= 3


def test_a_users_focus_owes_nothing(lab):
    assert on_xlas_device(lab, Focus.on(["loops"])) == 0


def test_a_share_shrinks_where_the_kind_never_shows(lab):
    dues = Dues(lab.target, random.Random(0), Focus)
    first = dues.share(Kind.LEAK)
    for _ in range(300):
        dues.aim()
    assert dues.share(Kind.LEAK) < 0.85 * first
