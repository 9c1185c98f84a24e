from types import SimpleNamespace

import pytest

from grapfuzz.compare.imprints import Imprint, KeptImprints

IMPRINT = Imprint("graph", "outcome")


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def build(name, code):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "libtensorflow_framework.so.2").write_text(code)
        return SimpleNamespace(package=str(tmp_path / name), version="2.23.0")

    return build


def test_imprints_follow_a_builds_code_and_not_its_place(build):
    KeptImprints(build("here", "one")).keep("case", IMPRINT)
    assert KeptImprints(build("there", "one")).get("case") == IMPRINT
    assert KeptImprints(build("here", "another")).get("case") is None


def test_only_the_latest_builds_are_kept(build, tmp_path):
    for number in range(20):
        KeptImprints(build("here", "x" * number))
    assert len(list(tmp_path.glob("cache/grapfuzz/graphs/*"))) == 16


def test_a_cache_that_cannot_be_written_is_done_without(build, tmp_path, caplog):
    (tmp_path / "cache").touch()
    kept = KeptImprints(build("here", "one"))
    kept.keep("case", IMPRINT)
    assert kept.get("case") == IMPRINT
    assert "not cached" in caplog.text
