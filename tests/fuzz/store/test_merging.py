import shutil

import pytest
from msgspec.structs import replace

from grapfuzz.reports.account import Run
from grapfuzz.store import contributions as shares
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.merging import merge, merge_all
from grapfuzz.store.progress import Reached
from grapfuzz.store.records import Entry


def work(folder, finding, sightings, version="2.22.0"):
    """A run with ten cases for each sighting."""
    ledger = Ledger(folder, {}, version)
    ledger.add(finding)
    ledger.count(finding.signature, sightings - 1)
    ledger.save()
    folder.update_progress(lambda stored: replace(stored, cases=stored.cases + 10 * sightings))
    return folder


def copy(folder, name):
    return Folder(shutil.copytree(folder.path, folder.path.with_name(name)))


def merged(folder, *shards):
    for shard in shards:
        merge(folder, shard)
    return folder


def counts(folder):
    return [each.count for each in folder.findings()], folder.progress().cases


def test_strangers_add_up_and_the_smaller_case_wins(folder, finding, cases, tmp_path):
    small = replace(finding, case=cases[0], script="the small one", releases={})
    shard = work(Folder(tmp_path / "shard"), small, 3, "2.23.0")
    shard.keep_kernel_bug(cases[1], "it crashes")
    merged(work(folder, finding, 2), shard, shard)
    (stored,) = folder.findings()
    assert counts(folder) == ([5], 50)
    assert (stored.case, set(stored.releases)) == (cases[0], {"2.22.0", "2.23.0"})
    assert (folder.path_of(stored) / "repro.py").read_text() == "the small one"
    assert list(folder.kernel_bugs()) == [(cases[1], "it crashes")]


def test_a_common_past_counts_once_night_after_night(folder, finding, tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "_MOST_KEPT", 5)
    work(folder, finding, 100)
    for night in range(6):
        shards = [work(copy(folder, f"shard-{night}-{number}"), finding, number) for number in (1, 2, 3)]
        folder = merged(Folder(tmp_path / f"merged-{night}"), *shards)
    assert counts(folder) == ([136], 1360)
    assert len(list((Folder(folder.path).path / "shares").iterdir())) == 5


@pytest.mark.parametrize("order", [1, -1])
def test_a_fix_stands_unless_the_bug_was_seen_since(folder, finding, tmp_path, order):
    fixed = copy(work(folder, finding, 1), "fixed")
    Ledger(fixed, {}, "2.23.0").mark_fixed(finding)
    back = work(copy(fixed, "back"), finding, 1, "2.24.0")
    assert merged(Folder(tmp_path / "a"), *[folder, fixed][::order]).findings()[0].fixed
    assert not merged(Folder(tmp_path / "b"), *[back, fixed][::order]).findings()[0].fixed


def fuzzed(folder, optimizer, build, *blocks, time=1):
    reached = Reached(f"2.{build}", build, frozenset(blocks), spans=((0, optimizer), (9, "")), time=time)
    folder.update_progress(lambda stored: stored.after_run(optimizer, reached, ()))
    return folder


def test_coverage_is_united(folder, cases, tmp_path):
    shard = Folder(tmp_path / "shard")
    for block, each in enumerate((folder, shard)):
        each.add_to_corpus(Entry(cases[0], "2.22.0", frozenset({block}), build="b"))
        fuzzed(each, "grappler", "b", block)
    merge(folder, shard)
    assert [each.blocks for each in folder.corpus()] == [folder.progress().blocks] == [{0, 1}]
    assert folder.progress().passes == {"grappler": (2, 9)}


@pytest.mark.parametrize("order", [1, -1])
def test_each_optimizer_keeps_the_blocks_of_its_own_last_build(folder, tmp_path, order):
    shards = [
        fuzzed(Folder(tmp_path / "stale"), "grappler", "20", 0, time=1),
        fuzzed(Folder(tmp_path / "grappler"), "grappler", "21", 1, 2, time=2),
        fuzzed(Folder(tmp_path / "xla"), "xla", "22", 7, time=3),
    ]
    progress = merged(folder, *shards[::order]).progress()
    kept = {name: (each.build, each.blocks) for name, each in progress.reached.items()}
    assert (kept, progress.version) == ({"grappler": ("21", {1, 2}), "xla": ("22", {7})}, "2.22")
    assert merged(folder, *shards).progress() == progress
    assert fuzzed(folder, "xla", "23", 8).progress().blocks == {1, 2, 8}


def test_a_shard_that_failed_or_is_only_last_nights_folder_shows(folder, tmp_path):
    good = Run(seed=1, cases=5, valid=5, failure="")
    folder.record_runs(good)
    merge_all(last_night := Folder(tmp_path / "last-night"), [folder], expected=1)
    assert last_night.account().problems == []
    shards = {name: copy(last_night, name) for name in ("good", "idle", "killed", "stopped")}
    shards["good"].record_runs(good)
    shards["killed"].record_runs(Run(seed=2))
    shards["stopped"].record_runs(replace(good, stopped=True))
    merge_all(tonight := Folder(tmp_path / "tonight"), list(shards.values()), expected=5)
    failed = [problem.partition(":")[0] for problem in tonight.account().problems]
    assert failed == ["idle", "killed", "stopped", "a shard"]
    assert tonight.account().trouble == "4 of 5 shards failed"
