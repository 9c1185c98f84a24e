"""`grapfuzz corpus` and `grapfuzz coverage`, and what a run does to a folder from another TensorFlow."""

import json
import resource
import shutil
import subprocess
import sys

import pytest
import reference
from msgspec.structs import replace

from grapfuzz.corpus.case.file import dumps
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry

pytestmark = pytest.mark.slow

LOG1P, DIVIDE = reference.load("legal_log1p"), reference.load("legal_divide_by_constant")
# They make Grappler do the same, but for a few blocks that depend on the order of its hash tables.
TWINS = [replace(LOG1P, schedule=LOG1P.schedule * times) for times in range(1, 21)]
RUN = ("run", "--jobs", "1", "--engine", "random", "--no-known", "--cases")


def grapfuzz(*arguments, **options):
    command = [sys.executable, "-m", "grapfuzz", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def answer(*arguments):
    done = grapfuzz(*arguments, "--json")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """A folder from an older release, after a run on this one."""
    folder = Folder(tmp_path_factory.mktemp("upgraded"))
    for case in (LOG1P, DIVIDE):
        folder.add_to_corpus(Entry(case, "1.13.1", frozenset({10**9}), build="old"))
    answer(*RUN, 2, "--out", folder.path)
    return folder


@pytest.fixture
def folder(upgraded, tmp_path):
    return Folder(shutil.copytree(upgraded.path, tmp_path / "out"))


def test_entries_of_an_older_tensorflow_are_replaced(upgraded):
    listed = answer("corpus", "list", "--out", upgraded.path)
    assert {each["tensorflow"] for each in listed["entries"]} == {upgraded.progress().version}
    assert DIVIDE in [each.case for each in upgraded.corpus()]


def test_prune_finds_out_what_the_records_do_not_say(folder, tmp_path):
    (tmp_path / "mine.json").write_text(dumps(reference.load("legal_log_softmax")))
    assert answer("corpus", "add", tmp_path / "mine.json", "--out", folder.path) == {"cases": 1}
    progress = folder.progress()
    for block, case in enumerate(TWINS):
        folder.add_to_corpus(Entry(case, progress.version, frozenset({10**9 + block}), build=progress.build))
    assert answer("corpus", "prune", "--quick", "--out", folder.path) == {"before": 22, "cases": 22}
    assert answer("corpus", "prune", "--out", folder.path)["cases"] < 22
    assert {pair for each in folder.corpus() for pair in each.pairs} == progress.pairs
    assert sum(each.is_users for each in folder.corpus()) == 1


def test_a_run_without_room_says_so_and_harms_nothing(folder):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))

    before = folder.progress()
    done = grapfuzz(*RUN, 1, "--replay", "--out", folder.path, preexec_fn=no_room)
    assert done.returncode == 3
    assert done.stderr.splitlines()[-1].startswith(f"grapfuzz: cannot write {folder.path}")
    assert folder.progress() == before


def test_merge_refuses_what_is_no_shard(folder, tmp_path):
    assert grapfuzz("corpus", "merge", tmp_path / "nothing", "--out", folder.path).returncode == 2
    assert grapfuzz("corpus", "merge", folder.path, "--out", folder.path).returncode == 2
    assert answer("corpus", "merge", folder.path, "--out", tmp_path / "new")["corpus"] == folder.corpus_size()


def test_coverage_names_what_was_and_was_not_reached(upgraded):
    if not upgraded.progress().passes:
        pytest.skip("there is no native coverage here")
    shown = answer("coverage", upgraded.path, "--pass", "arithmetic_optimizer")
    assert answer("coverage", "--out", upgraded.path, "--pass", "arithmetic_optimizer") == shown
    arithmetic = shown["passes"]["arithmetic_optimizer"]
    assert 0 < arithmetic["covered"] < arithmetic["total"]
    assert sum(each["covered"] for each in shown["functions"].values()) == arithmetic["covered"]
    assert any("Log1p" in name for name in shown["rewrites"])
    unreached = [each["name"] for each in shown["unreached"]["functions"]]
    assert unreached
    assert not any(shown["functions"][name]["covered"] for name in unreached)
    assert grapfuzz("coverage", upgraded.path, "--pass", "nonsense").returncode == 2
