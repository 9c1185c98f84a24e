"""The search among builds, on a made-up history."""

import contextlib
from types import SimpleNamespace

import pytest
from packaging.version import Version

from grapfuzz.bisecting import narrowing
from grapfuzz.corpus.errors import Fault, Inconclusive

RELEASES = ["2.19.0", "2.20.0", "2.21.0", "2.22.0"]
NIGHTLIES = [f"2.22.0.dev{day}" for day in range(1, 41)] + [f"2.23.0.dev{day}" for day in range(41, 81)]


@pytest.fixture
def search(monkeypatch):
    def search(first, second, shows, broken=()):
        """`shows` takes a release's version, or a nightly's day."""

        def install(target, *_, is_passing):
            if target in broken:
                raise Fault("it does not import")
            return target

        def lab(version):
            return contextlib.nullcontext(
                SimpleNamespace(target=SimpleNamespace(version=version, commit=f"c{version}"))
            )

        def presence(lab, _):
            return "shows" if shows(Version(lab.target.version).dev or lab.target.version) else "absent"

        for name, stand_in in (("interpreter", install), ("Lab", lab), ("presence", presence)):
            monkeypatch.setattr(narrowing, name, stand_in)
        monkeypatch.setattr(narrowing.index, "nightlies", lambda: list(map(Version, NIGHTLIES)))
        monkeypatch.setattr(narrowing.index, "releases_between", lambda *_: list(map(Version, RELEASES)))
        searching = narrowing.Narrowing(None, lambda _: None)
        turn = searching.between(first, second)
        assert len(searching.tried) <= len(NIGHTLIES) / 4
        return turn

    return search


@pytest.mark.parametrize("day", [2, 17, 38, 41, 42, 44, 66, 80])
@pytest.mark.parametrize("is_in_the_release", [False, True])
def test_a_fix_is_narrowed_to_its_night_whether_or_not_the_release_got_it(search, day, is_in_the_release):
    def shows(build):
        return build < day if isinstance(build, int) else not (is_in_the_release and build == "2.22.0")

    turn = search(NIGHTLIES[-1], "2.19.0", shows)
    assert (turn.before.version, turn.after.version) == (NIGHTLIES[day - 2], NIGHTLIES[day - 1])
    assert str(turn).startswith("Fixed after")
    assert turn.commits.endswith(f"/compare/c{NIGHTLIES[day - 2]}...c{NIGHTLIES[day - 1]}")


def test_a_bug_older_than_any_nightly_is_narrowed_to_two_releases(search):
    turn = search("2.19.0", "2.22.0", lambda build: build not in ("2.19.0", "2.20.0"))
    assert str(turn) == "Introduced after 2.20.0, by 2.21.0."


def test_a_build_that_gives_no_answer_is_passed_over_and_named(search):
    turn = search(NIGHTLIES[0], NIGHTLIES[30], lambda day: day >= 20, broken=[NIGHTLIES[15], NIGHTLIES[19]])
    assert (turn.before.version, turn.untried, turn.after.version) == (
        NIGHTLIES[18],
        (NIGHTLIES[19],),
        NIGHTLIES[20],
    )


def test_two_ends_that_answer_alike_are_refused(search):
    with pytest.raises(Inconclusive, match="both show the bug"):
        search("2.19.0", "2.22.0", lambda _: True)
