"""The branch in which the nightly folder lives."""

import os
import subprocess
from pathlib import Path

import pytest

from grapfuzz.store.folder import Folder

SCRIPT = Path(__file__).parents[2] / "ci/store.sh"


@pytest.fixture
def store(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "store"], check=True)

    def store(verb, out, place="store", optimizer="grappler"):
        variables = {"GRAPFUZZ_STORE": place, "GRAPFUZZ_OUT": out, "GRAPFUZZ_OPTIMIZER": optimizer}
        return subprocess.run([SCRIPT, verb], cwd=tmp_path, env=os.environ | variables).returncode

    return store


def files_in(folder):
    return {str(each.relative_to(folder)): each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def test_a_folder_comes_back_as_it_was_last_saved_without_private_values(store, tmp_path):
    assert (store("restore", "-one night"), files_in(tmp_path / "-one night")) == (0, {})
    first = Folder(tmp_path / "-one night").path
    for name in ("corpus/old.json", "corpus/kept.json", "private/weights.json"):
        (first / name).parent.mkdir(exist_ok=True)
        (first / name).write_bytes(b"a\r\nb\n")
    assert store("save", "-one night") == 0
    (first / "corpus/old.json").unlink()
    assert (
        store("save", "-one night"),
        store("restore", "next"),
        store("restore", "xla", optimizer="xla"),
    ) == (0, 0, 0)
    assert files_in(tmp_path / "next") == {
        name: files_in(first)[name] for name in ("grapfuzz.json", "corpus/kept.json")
    }
    assert files_in(tmp_path / "xla") == {}


def test_nothing_takes_the_place_of_a_stored_folder_by_mistake(store, tmp_path):
    assert store("restore", "out", place=str(tmp_path / "unreachable")) != 0
    (tmp_path / "empty").mkdir()
    assert store("save", "empty") == 2
