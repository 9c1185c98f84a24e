"""The shipped bugs, replayed on the TensorFlow that is installed."""

import contextlib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from grapfuzz.cli import app, options
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.catalogue import CASES, STARTING_CORPUS, catalogue, entry_named, starting_corpus
from grapfuzz.reports.bugs import bugs_page

ENTRIES = catalogue()


def test_each_cause_has_one_entry_and_each_case_one_cause():
    assert len({each.id for each in ENTRIES}) == len(ENTRIES)
    assert sorted(path.stem for path in CASES.iterdir()) == sorted(
        name for each in ENTRIES for name in each.bug.cases
    )
    assert all(each.bug.title and each.bug.function and each.bug.lacks for each in ENTRIES)
    assert all(each.cause.signature == each.bug.signature for each in ENTRIES)


def test_nearly_every_entry_has_a_rewrite_or_the_op_that_stands_for_one():
    causes = [each.cause for each in ENTRIES]
    assert all(
        OPTIMIZERS[each.optimizer].pass_of[each.rewrite] == each.guilty for each in causes if each.rewrite
    )
    assert sum(bool(each.rewrite or each.makes or each.op) for each in causes) >= 0.95 * len(ENTRIES)


def test_the_page_is_the_catalogues():
    assert (Path(__file__).parents[2] / "docs" / "bugs.md").read_text() == bugs_page(ENTRIES)


def test_the_starting_corpus_is_small_and_suits_this_tensorflow(lab):
    cases = starting_corpus()
    assert cases
    assert STARTING_CORPUS.stat().st_size < 2_000_000
    assert not any(missing_from(lab.target, each) for each in cases)


@pytest.fixture
def bugs(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "open_lab", lambda _: contextlib.nullcontext(lab))
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, ["bugs", *arguments], catch_exceptions=False)


@pytest.mark.parametrize("name", ["PACK-WITH-TILE-RESHAPE-LATER", "wrong-value-arithmetic-pack"])
def test_one_command_drafts_an_entrys_issue_by_its_id_or_its_old_one(bugs, tmp_path, name):
    (entry,) = (each for each in ENTRIES if each.id.endswith("pack-with-tile-reshape-later-output"))
    done = bugs(name)
    assert done.exit_code == 0
    assert entry.bug.function in done.stdout
    assert (
        done.stdout.strip()
        == (tmp_path / "grapfuzz-out/findings" / entry.id / "issue.md").read_text().strip()
    )


def test_every_old_id_names_an_entry():
    for entry in ENTRIES:
        assert all(name in entry_named(name).old_ids for name in entry.old_ids)


def test_a_rewrite_lists_its_bugs_or_says_that_it_has_none(bugs):
    listed = bugs("removeinvolution").stdout
    assert {each.id for each in ENTRIES if f"{each.id} " in listed} == {
        each.id for each in ENTRIES if each.cause.rewrite == "RemoveInvolution"
    }
    assert "run --focus InjectPrefetch" in bugs("InjectPrefetch").stdout


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ("remapper", "ids hold 'remapper'"),
        ("?", "no entry's id"),
        ("RemoveInvolutoin", "did you mean RemoveInvolution"),
    ],
)
def test_a_part_of_no_id_or_of_several_is_refused(bugs, tmp_path, part, cause):
    with pytest.raises(BadInput, match=cause):
        bugs(part)
    assert list(tmp_path.iterdir()) == []
