from grapfuzz.oracles.lab.cache import cached


def test_a_cache_that_cannot_be_written_changes_no_answer_and_says_so(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert [cached("numbers", "one", int, lambda each=each: each) for each in (1, 2)] == [1, 2]
    assert "without a cache" in caplog.text
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [cached("numbers", "one", int, lambda each=each: each) for each in (1, 2)] == [1, 1]
