import reference

from grapfuzz.campaign.backlog import Backlog
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import Cause
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.store.folder import Folder
from grapfuzz.triage.sorting import Suspect


def suspect(kind, signature):
    return Suspect(reference.load("zero_minus_uint8"), Divergence(kind, "", ""), Cause.parse(signature))


def test_regressions_go_first_and_minor_kinds_last():
    order = [
        suspect(Kind.PRECISION, "remapper | A | regression"),
        suspect(Kind.ERROR, "remapper | B"),
        suspect(Kind.OOM, "remapper | C"),
        suspect(Kind.SPECIAL_VALUE, "remapper | D"),
    ]
    backlog = Backlog()
    backlog.add(reversed(order))
    assert [backlog.take([]) for _ in range(5)] == [*order, None]


def test_a_flood_of_one_cause_takes_one_job_and_one_triage():
    backlog, common, rare = (
        Backlog(),
        suspect(Kind.ERROR, "remapper | A"),
        suspect(Kind.ERROR, "remapper | B"),
    )
    backlog.add([*[common] * 300, rare])
    assert (backlog.take([]), backlog.take([common.cause]), backlog.take([common.cause])) == (
        common,
        rare,
        None,
    )
    assert list(backlog.take_repeats({"remapper | A": Kind.ERROR})) == [common] * 299
    assert backlog.outlines == []


def test_two_suspects_of_one_case_are_both_left_for_the_next_run(tmp_path):
    both = [suspect(Kind.ERROR, "remapper | A"), suspect(Kind.ERROR, "remapper | B")]
    Folder(tmp_path).add_suspects(both)
    assert sorted(Folder(tmp_path).suspects(), key=lambda each: each.cause) == both
    Folder(tmp_path).remove_suspect(both[0])
    assert Folder(tmp_path).suspects() == both[1:]
