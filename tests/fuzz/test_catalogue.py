"""The shipped bugs, replayed on the TensorFlow that is installed."""

import subprocess
import sys
from pathlib import Path

import pytest

from grapfuzz.catalogue import CASES, STARTING_CORPUS, catalogue, starting_corpus
from grapfuzz.corpus.validate import missing_from
from grapfuzz.finding import Profile
from grapfuzz.known import SHIPPED, read_known
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.reports.bugs import bugs_page
from grapfuzz.triage.pipeline import triage

ENTRIES = catalogue()
SIGNATURES = [each for bug in read_known(SHIPPED) for each in (bug.signature, *bug.also)]
TRIES_OF_A_RACE = 30


def signatures(lab, case):
    for _ in range(TRIES_OF_A_RACE):
        divergences = judge(Runs(lab, case)).divergences
        outcomes = [
            triage(lab, case, each, seconds=0, named=SIGNATURES, hunting=True) for each in divergences
        ]
        if found := {each.signature for each in outcomes if hasattr(each, "signature")}:
            assert all(isinstance(each, Profile) for each in outcomes if hasattr(each, "signature")), found
            return found
    return set()


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.id)
def test_each_case_gives_its_own_entry_and_no_other(lab, entry):
    found = signatures(lab, entry.case())
    assert entry.bug.signature in found
    assert found <= {entry.bug.signature, *entry.bug.also}


def test_each_signature_has_one_entry_and_each_entry_one_case():
    assert len(SIGNATURES) == len(set(SIGNATURES))
    assert {path.stem for path in CASES.iterdir()} == {entry.id for entry in ENTRIES}
    assert all(each.bug.title and each.bug.function and each.bug.lacks for each in ENTRIES)


def test_the_page_is_the_catalogues():
    assert (Path(__file__).parents[2] / "docs" / "bugs.md").read_text() == bugs_page(ENTRIES)


def test_the_starting_corpus_is_small_and_suits_this_tensorflow(lab):
    cases = starting_corpus()
    assert cases
    assert STARTING_CORPUS.stat().st_size < 2_000_000
    assert not any(missing_from(lab.target, each) for each in cases)


def bugs(*arguments, cwd):
    command = [sys.executable, "-m", "grapfuzz", "bugs", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_one_command_drafts_an_entrys_issue(tmp_path):
    (entry,) = (each for each in ENTRIES if "wrong-value-arithmetic-pack" in each.id)
    done = bugs(entry.id[:-3].upper(), cwd=tmp_path)
    assert done.returncode == 0
    assert entry.bug.function in done.stdout
    assert (
        done.stdout.strip()
        == (tmp_path / "grapfuzz-out/findings" / entry.id / "issue.md").read_text().strip()
    )


@pytest.mark.parametrize(("part", "cause"), [("remapper", "ids hold 'remapper'"), ("?", "no entry's id")])
def test_a_part_of_no_id_or_of_several_is_refused(tmp_path, part, cause):
    done = bugs(part, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert cause in done.stderr
