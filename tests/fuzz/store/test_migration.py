"""Folders that released versions wrote open whole."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from grapfuzz.corpus.errors import Fault
from grapfuzz.findings.format_1 import is_old
from grapfuzz.store.folder import FORMAT, Folder, locate
from grapfuzz.store.merging import merge

TESTS = Path(__file__).parents[2]
STORED = ["format-1", "format-1-of-435e230", "format-2"]
AGGREGATION = "arithmetic_optimizer | SimplifyAggregation | later output"


def copied(name, path):
    return Path(shutil.copytree(TESTS / name, path))


def contents(path):
    """All that a folder says of its findings, but their names."""
    records = (json.loads(each.read_text()) for each in path.glob("findings/*/finding.json"))
    return sorted((each["first_seen"], each["count"], each["script"], str(each["kind"])) for each in records)


def files(path):
    return {each.relative_to(path): each.read_bytes() for each in path.rglob("[!.]*") if each.is_file()}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_under_todays_names(name, tmp_path):
    folder, stored = Folder(copied(name, tmp_path / "out")), TESTS / name
    findings = folder.findings()
    assert contents(folder.path) == contents(stored) != []
    assert len({each.signature for each in findings}) == len(findings)
    assert not any(is_old(each.signature) for each in findings)
    assert all((folder.path_of(each) / "repro.py").read_text() == each.script for each in findings)
    counts = [len(list(stored.glob(f"{part}/*.json"))) for part in ("corpus", "suspects")]
    assert [len(list(folder.corpus())), len(folder.suspects())] == counts
    assert (folder.account().damaged, json.loads((folder.path / "grapfuzz.json").read_text())) == (
        (),
        {"format": FORMAT},
    )


def test_progress_with_one_build_for_both_optimizers_is_read_whole(folder):
    old = {
        "version": "2.22.0",
        "build": "b",
        "cases": 50,
        "blocks": [1, 2, 1 << 17],
        "pairs": [["Add>", ""], ["Add>", "empty"], ["Abs>HLO", ""], ["Abs>HLO", "empty"]],
        "passes": {"remapper": [2, 9], "xla/algsimp": [1, 5]},
        "timeline": [{"seconds": 1, "cases": 50, "blocks": 3, "pairs": 4, "findings": 0}],
    }
    (folder.path / "progress.json").write_text(json.dumps(old))
    for _ in range(2):
        progress = folder.progress()
        assert [(each.blocks, each.pairs) for each in folder.totals().covered] == [(2, 1), (1, 1)]
        assert (progress.of("xla").passes, progress.of("xla").build) == ({"xla/algsimp": (1, 5)}, "b")
        assert (progress.version, progress.cases, progress.timeline[0].pairs) == ("2.22.0", 50, 2)
        folder.update_progress(lambda stored: stored)


@pytest.fixture
def with_a_twin(tmp_path):
    """Release 6c7e054 could store one cause twice."""
    path = copied("format-1", tmp_path / "twins")
    (first,) = path.glob("findings/wrong-value-arithmetic-add-mul-*")
    record = Path(shutil.copytree(first, first.with_name("twin")), "finding.json")
    names = {"id": "twin", "signature": "error | arithmetic_optimizer | Twin", "measured": AGGREGATION}
    record.write_text(json.dumps(json.loads(record.read_text()) | names))
    return path


def test_two_findings_of_one_cause_both_stay(with_a_twin):
    signatures = [each.signature for each in Folder(with_a_twin).findings()]
    assert len({each for each in signatures if each.startswith(AGGREGATION)}) == 2


def test_a_migration_that_is_killed_at_any_step_goes_on(with_a_twin, tmp_path, monkeypatch):
    whole = files(Folder(Path(shutil.copytree(with_a_twin, tmp_path / "whole"))).path)
    for step in itertools.count():
        path, steps = Path(shutil.copytree(with_a_twin, tmp_path / str(step))), itertools.count()

        def dying(move, step=step, steps=steps):
            return lambda *paths: exit() if next(steps) == step else move(*paths)

        with monkeypatch.context() as patch:
            for name in ("rename", "replace"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            try:
                Folder(path)
                break
            except SystemExit:
                pass
        assert files(Folder(path).path) == whole
    assert step > 8


def test_the_counts_of_old_shards_still_add_up(tmp_path):
    folder, shard = (Folder(copied("format-1", tmp_path / each)) for each in ("out", "shard"))
    share = max((folder.path / "shares").iterdir(), key=lambda each: each.stat().st_size)
    share.unlink()
    before = {each.signature: each.count for each in folder.findings()}[AGGREGATION]
    merge(folder, shard)
    assert {each.signature: each.count for each in folder.findings()}[AGGREGATION] == before + 5


def test_a_finding_is_followed_to_its_new_folder(tmp_path):
    (old,) = copied("format-1", tmp_path / "out").glob("findings/wrong-value-arithmetic-add-mul-*")
    folder, finding = locate(old)
    assert (finding.signature, folder.path_of(finding).is_dir()) == (AGGREGATION, True)


def test_a_folder_that_cannot_be_written_is_read_as_it_is(tmp_path, monkeypatch):
    def read_only(_):
        raise Fault("read-only")

    path = copied("format-1", tmp_path / "out")
    monkeypatch.setattr(Folder, "locked", read_only)
    assert AGGREGATION in [each.signature for each in Folder(path, create=False).findings()]
    assert files(path) == files(TESTS / "format-1")
