import pytest
import reference

from grapfuzz.campaign.backlog import Backlog
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.triage.recognize import Suspect


def suspect(kind, *marks):
    return Suspect(reference.load("zero_minus_uint8"), Divergence(kind, "", ""), frozenset(marks))


def test_a_flood_of_one_bug_starves_neither_another_rewrite_nor_a_slow_kind():
    backlog, rare, slow = Backlog(), suspect(Kind.WRONG_VALUE, "Pack>Tile"), suspect(Kind.OOM)
    backlog.add([suspect(Kind.WRONG_VALUE, "Add>Mul")] * 300 + [slow, rare])
    first = [backlog.take()]
    backlog.found[Kind.WRONG_VALUE] += 1
    first += [backlog.take() for _ in range(6)]
    assert first[0] is not slow
    assert rare in first
    assert slow in first


def test_a_rewrite_that_many_share_goes_before_the_rare_bystanders():
    backlog = Backlog()
    backlog.add(suspect(Kind.SPECIAL_VALUE, "Add>", f"bystander {index}") for index in range(100))
    for _ in range(6):
        backlog.take()
    backlog.add([suspect(Kind.SPECIAL_VALUE, "Add>", "Sub>Neg")] * 4)
    assert "Sub>Neg" in backlog.take().marks


def test_a_kind_that_takes_long_and_finds_nothing_falls_behind():
    backlog = Backlog()
    backlog.found.update([Kind.ERROR, Kind.WRONG_VALUE])
    backlog.add(suspect(kind, f"mark {index}") for index in range(9) for kind in backlog.found)
    slow = backlog.take()
    backlog.settle(slow, 100, was_recognized=False)
    assert slow.divergence.kind not in {backlog.take().divergence.kind for _ in range(8)}


@pytest.mark.parametrize("is_found", [True, False])
def test_a_slow_kind_stays_in_front_until_it_has_a_finding(is_found):
    backlog = Backlog()
    backlog.found[Kind.ERROR] += 1
    backlog.add([suspect(Kind.ERROR, f"mark {index}") for index in range(6)])
    for _ in range(6):
        backlog.take()
    backlog.add([suspect(Kind.OOM), suspect(Kind.OOM), suspect(Kind.ERROR, "rare")])
    slow = backlog.take()
    assert slow.divergence.kind is Kind.OOM
    assert backlog.best(1)[0].divergence.kind is Kind.ERROR
    backlog.settle(slow, 60, was_recognized=False)
    backlog.found.update([Kind.OOM] * is_found)
    assert backlog.take().divergence.kind is (Kind.ERROR if is_found else Kind.OOM)


def test_the_backlog_is_bounded_and_counts_what_it_drops():
    backlog = Backlog()
    backlog.add([suspect(Kind.ERROR)] * 2000)
    assert len(backlog) <= 500
    assert len(backlog) + backlog.dropped == 2000
