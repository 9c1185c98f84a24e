"""The shipped bugs, replayed on the TensorFlow that is installed."""

import contextlib
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from grapfuzz.cli import app, options
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import OPTIMIZERS, optimizer_of
from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.catalogue import (
    catalogue,
    entry_named,
    entry_of,
    relatives,
)
from grapfuzz.findings.census import LATEST, Census, census
from grapfuzz.findings.facts import Facts
from grapfuzz.findings.known import CASES, shipped_families
from grapfuzz.findings.shipped_cases import comparing_corpus, pack_file, starting_corpus, write_ups
from grapfuzz.reports.bugs import bugs_page
from grapfuzz.triage import ownership
from grapfuzz.triage.write_up import reproduce

ENTRIES = catalogue()
ROOT = Path(__file__).parents[2]
PLAIN = sorted(ROOT.glob("tests/plain/*.py"))


def test_each_entry_is_whole_and_each_case_has_one_entry():
    assert len({each.id for each in ENTRIES}) == len(ENTRIES)
    assert sorted(path.stem for path in CASES.iterdir()) == sorted(
        name for each in ENTRIES for name in each.bug.cases
    )
    assert all(each.bug.title and each.bug.function and each.bug.file and each.bug.lacks for each in ENTRIES)
    assert all(each.cause.signature == each.bug.name for each in ENTRIES)


def test_what_is_intended_has_a_source_and_still_shows():
    assert all(bool(each.bug.intended) == bool(each.bug.intended_source) for each in ENTRIES)
    assert not any(each.bug.intended and "nightly" in each.bug.absent for each in ENTRIES)


def test_the_readme_has_the_catalogues_counts():
    readme = " ".join((ROOT / "README.md").read_text().split())
    count = census(ENTRIES)
    grappler, xla = (census([e for e in ENTRIES if e.cause.optimizer == each]) for each in OPTIMIZERS)
    for words in (
        f"{count.fuzzed} distinct serious bugs that are live",
        f"{grappler.fuzzed} in Grappler and {xla.fuzzed} in XLA",
        f"nightly still has {count.on_nightly}.",
        f"Ordinary code meets {count.ordinary}",
        f"{count.needing_onednn} only with oneDNN on and {count.needing_no_onednn} only with it off",
    ):
        assert words in readme


def test_each_entry_whose_script_is_a_graph_def_has_a_python_program_or_is_an_artefact():
    spelled_out = {each.id for each in write_ups().values() if "a hand-written GraphDef" in each.needs}
    assert spelled_out <= {each.stem for each in PLAIN} | {each.id for each in ENTRIES if each.bug.artefact}
    assert {each.stem for each in PLAIN} <= {each.id for each in ENTRIES if not each.bug.artefact}


@pytest.mark.slow
@pytest.mark.parametrize("program", PLAIN, ids=lambda each: each.stem)
def test_a_python_program_fails_with_the_optimizer_alone(program):
    runs = (subprocess.run([sys.executable, program, each], capture_output=True) for each in ("off", "on"))
    assert [each.returncode != 0 for each in runs] == [False, True]


def test_no_bug_is_openxlas_whose_cause_lies_in_tensorflows_tree():
    """The owner is measured and the file is a label, so each checks the other."""
    for entry, finding in ((entry_of(name), each) for name, each in write_ups().items()):
        if finding.owner == "openxla":
            assert not entry.bug.file.startswith("tensorflow/"), entry.id


def test_the_first_entry_of_a_name_is_serious_if_any_is():
    first = {each.cause: each for each in ENTRIES if not each.bug.variant}
    assert all(first[each.cause.general].kind.serious >= each.kind.serious for each in ENTRIES)


def test_each_family_has_several_members_and_none_is_intended():
    members = [each for each in ENTRIES if each.family]
    assert {each.bug.family for each in members} == shipped_families().keys()
    assert all(relatives(each) and not each.bug.intended for each in members)


def test_a_family_counts_once_and_only_for_what_one_member_has():
    model = next(each for each in ENTRIES if each.kind.serious and not each.family and each.is_a_bug)

    def entry(name, **changes):
        fields = {"releases": ("2.22.0",), "fuzzed": True, "ordinary": True} | changes
        return dataclasses.replace(
            model, cause=replace(model.cause, variant=name), bug=replace(model.bug, **fields)
        )

    entries = [
        entry("counted", releases=("nightly",)),
        entry("closed", intended="It is documented."),
        entry("hand-made", artefact="Python builds no such graph."),
        entry("fixed", releases=("2.14.1",)),
        entry("sister", family="f", ordinary=False),
        entry("brother", family="f", fuzzed=False),
        dataclasses.replace(entry("minor"), kind=Kind.PRECISION),
    ]
    assert census(entries) == Census(
        entries=7,
        intended=1,
        artefacts=1,
        causes=4,
        serious=3,
        live=2,
        fuzzed=2,
        ordinary=1,
        needing_onednn=0,
        needing_no_onednn=0,
        on_nightly=1,
    )


def test_each_case_has_its_entrys_trigger():
    cases = ((entry, Facts(case)) for entry in ENTRIES for case in entry.bug.all_cases())
    for entry, facts in cases:
        assert any(map(facts.sites, entry.bug.trigger)), entry.id


def test_nearly_each_live_entry_has_a_write_up_of_its_own_case():
    live = [each for each in ENTRIES if LATEST in each.bug.releases]
    assert sum(each.bug.name in write_ups() for each in live) >= 0.97 * len(live)
    for signature, finding in write_ups().items():
        entry = entry_of(signature)
        assert (finding.id, finding.case.graph) == (entry.id, entry.case().graph)
        assert finding.script and not finding.caveat


@pytest.mark.parametrize("name", ["pack-with-tile-reshape-later", "xla-lowering-op-conjugate-transpose"])
def test_the_write_ups_are_those_that_todays_code_makes(lab, name):
    """If not, run tools/write_ups.py."""
    made = reproduce(lab, entry := entry_named(name))
    shipped = write_ups()[entry.bug.name]
    assert (shipped.title, shipped.script, shipped.tests) == (made.title, made.script, made.tests)


def test_nearly_every_entry_has_a_rewrite_or_the_op_that_stands_for_one():
    causes = [each.cause for each in ENTRIES]
    assert all(
        OPTIMIZERS[each.optimizer].pass_of[each.rewrite] == each.guilty for each in causes if each.rewrite
    )
    assert sum(bool(each.rewrite or each.makes or each.op) for each in causes) >= 0.95 * len(ENTRIES)


def test_the_page_is_the_catalogues():
    assert (ROOT / "docs" / "bugs.md").read_text() == bugs_page(ENTRIES)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_comparison_replays_each_case_of_the_catalogue(optimizer):
    cases = {digest(each) for each in comparing_corpus(optimizer)}
    entries = [each for each in ENTRIES if each.cause.optimizer == optimizer]
    assert cases > {digest(case) for each in entries for case in each.bug.all_cases()}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_starting_corpus_is_small_and_suits_this_tensorflow(lab, optimizer):
    cases = starting_corpus(optimizer)
    assert {optimizer_of(each).name for each in cases} == {optimizer}
    assert pack_file(optimizer).stat().st_size < 2_000_000
    assert not any(missing_from(lab.target, each) for each in cases)


@pytest.fixture
def bugs(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "open_lab", lambda _: contextlib.nullcontext(lab))
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, ["bugs", *arguments], catch_exceptions=False)


@pytest.mark.parametrize("name", ["PACK-WITH-TILE-RESHAPE-LATER", "wrong-value-arithmetic-pack"])
def test_one_command_drafts_an_entrys_issue_by_a_part_of_its_id_or_of_its_cases_name(bugs, tmp_path, name):
    (entry,) = (each for each in ENTRIES if each.id.endswith("pack-with-tile-reshape-later-output"))
    done = bugs(name)
    assert done.exit_code == 0
    assert entry.bug.function in done.stdout
    assert (
        done.stdout.strip()
        == (tmp_path / "grapfuzz-out/findings" / entry.id / "issue.md").read_text().strip()
    )


def test_without_a_compiler_an_entry_keeps_the_owner_that_ships_with_it(bugs, monkeypatch):
    monkeypatch.setattr(ownership, "runner_of", lambda _: Unknown("no compiler"))
    answer = json.loads(bugs("xla-algsimp-handle-bitcast-convert", "--json").stdout)
    assert [each["owner"] for each in answer["bugs"]] == ["openxla"] and "run_hlo_module" in answer["draft"]
    assert Path(answer["path"], "issue.md").read_text() == answer["draft"]


def test_a_rewrite_lists_its_bugs_or_says_that_it_has_none(bugs):
    listed = bugs("removeinvolution").stdout
    assert {each.id for each in ENTRIES if f"{each.id} " in listed} == {
        each.id for each in ENTRIES if each.cause.rewrite == "RemoveInvolution"
    }
    assert "run --focus InjectPrefetch" in bugs("InjectPrefetch").stdout


def test_an_op_lists_the_bugs_whose_cases_hold_it(bugs):
    listed = bugs("SPACETOBATCHND").stdout
    assert "arithmetic-remove-involution " in listed
    assert "remapper" not in listed
    assert bugs("ConcatV2").stdout == bugs("concat").stdout


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ("remapper", "ids contain 'remapper'"),
        ("?", "no known bug's id"),
        ("RemoveInvolutoin", "did you mean RemoveInvolution"),
    ],
)
def test_a_part_of_no_id_or_of_several_is_refused(bugs, tmp_path, part, cause):
    with pytest.raises(BadInput, match=cause):
        bugs(part)
    assert list(tmp_path.iterdir()) == []
